"""`isof mount`: show devices as the files of AMD's XDMA driver."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import isof
from isof._cli.options import (
    DeviceChoice,
    KeyFileOption,
    LabelsOption,
    NodeOption,
    PathOption,
    PlainOption,
    PoolOption,
    ProtocolOption,
    describe_path,
    refuse_given,
)
from isof._cli.output import counted, print_error, print_line
from isof._cli.pool_access import connect_to_leases, is_embedded, is_under_exec
from isof._cli.requirements import (
    KindOption,
    LeastMemoryOption,
    SubnetOption,
    TimeoutOption,
    requirements,
)
from isof._cli.signals import blocked
from isof._sizes import format_size
from isof._terminal import progress

if TYPE_CHECKING:
    from isof._pool.pool import Requirements


def mount(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="An empty folder. A missing one is created.")
    ],
    image: Annotated[
        str | None,
        typer.Option("--image", metavar="IMAGE", help="Load this into each: a name or a file."),
    ] = None,
    kernel_name: Annotated[
        str | None, typer.Option("--kernel", metavar="NAME", help="One of the image's several.")
    ] = None,
    count: Annotated[
        int | None,
        typer.Option(
            "--count",
            metavar="N",
            min=1,
            help="How many devices. Default: 1, or under `isof exec` all of them.",
        ),
    ] = None,
    node: NodeOption = None,
    kind: KindOption = None,
    labels: LabelsOption = None,
    subnet: SubnetOption = None,
    memory: LeastMemoryOption = None,
    timeout: TimeoutOption = 60,
    leases: Annotated[
        list[str] | None,
        typer.Option(
            "--lease", metavar="ID", help="Use a lease of yours, and keep it; repeat it for more."
        ),
    ] = None,
    pool: PoolOption = None,
    key_file: KeyFileOption = None,
    plain: PlainOption = False,
    protocol: ProtocolOption = None,
    path: PathOption = None,
) -> None:
    """Show devices as XDMA's files, until Ctrl-C, SIGTERM or `fusermount3 -u DIR`.

    \b
        xdma0_user      registers; writing 1 at 0x800000 resets the slot
        xdma0_h2c_0     writes memory, at the file's offset
        xdma0_c2h_0     reads memory
        xdma0_events_0  waits for an interrupt

    They take read, write and poll, but not mmap. Only you have access.
    """
    from isof._mount.libfuse import Libfuse
    from isof._mount.mounting import Mount, check_folder

    choice = DeviceChoice(
        node, key_file, plain, protocol, path, pool, leases[0] if leases else None
    )
    choosing = {"--kind": kind, "--label": labels, "--subnet": subnet, "--memory": memory}
    if leases:
        refuse_given({"--count": count, **choosing}, "it can't be combined with --lease")
    elif choice.direct_address:
        refuse_given(choosing, "it can't be combined with --node ADDRESS")
    if image is None:
        refuse_given({"--kernel": kernel_name}, "it needs --image")
    wanted = requirements(node, kind, labels, subnet, memory)
    check_folder(folder)
    libfuse = Libfuse()

    with ExitStack() as stack:
        if leases:
            devices = stack.enter_context(_attached(choice, leases))
        elif choice.direct_address:
            devices = [stack.enter_context(choice.open()) for _ in range(count or 1)]
        else:
            devices = stack.enter_context(_leased(choice, count, timeout, wanted))
        if image is not None:
            for device in devices:
                device.load(image, kernel_name)
        # SIGINT is set too, because a shell starts its background jobs with it ignored.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        with blocked():
            mounted = Mount(folder, devices, libfuse, print_error)
            stack.callback(blocked()(mounted.close))
        with suppress(KeyboardInterrupt):
            for name, device in zip(mounted.names, devices, strict=True):
                print_line(f"{name}: {_describe(device)}")
            print_line(f"{counted(len(devices), 'device')} mounted on {folder}")
            mounted.wait()
    if mounted.has_lost_a_device:
        raise typer.Exit(1)


@contextmanager
def _attached(choice: DeviceChoice, leases: Sequence[str]) -> Iterator[list[isof.Device]]:
    with connect_to_leases(choice.pool, plain=choice.plain) as pool:
        yield [
            pool.attach(lease, path=choice.path, protocol=choice.protocol)
            for lease in dict.fromkeys(leases)
        ]


@contextmanager
def _leased(
    choice: DeviceChoice, count: int | None, timeout_s: float, wanted: "Requirements"
) -> Iterator[list[isof.Device]]:
    if is_embedded(choice.pool):
        pool = isof.embedded(count or 1, memory=wanted["memory"])
    else:
        pool = isof.connect(choice.pool, plain=choice.plain)
    with pool:
        count = count or (len(pool.devices()) if is_under_exec(choice.pool) else 1)
        with progress("waiting for the pool"):
            devices = pool.lease_many(
                count, timeout=timeout_s, path=choice.path, protocol=choice.protocol, **wanted
            )
        yield devices


def _describe(device: isof.Device) -> str:
    return (
        f"{format_size(device.memory_bytes)} in slot {device.slot} of {device.kind} node "
        f"{device.node} ({describe_path(device)})"
    )
