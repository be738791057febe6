"""The options that several commands share, and the device that they choose."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

import isof
from isof._device.dialing import ProtocolName
from isof._device.direct import PathName
from isof._sizes import parse_size

NodeOption = Annotated[
    str | None,
    typer.Option(
        "--node",
        metavar="ADDRESS",
        help="Use this node instead of the pool: HOST:PORT, or INTERFACE/MAC for raw Ethernet.",
    ),
]
KeyFileOption = Annotated[
    Path | None,
    typer.Option("--key-file", metavar="FILE", help="A copy of that node's key file."),
]
PlainOption = Annotated[
    bool,
    typer.Option("--plain", help="Don't encrypt the data. The node must allow it too."),
]
ProtocolOption = Annotated[
    ProtocolName | None,
    typer.Option("--protocol", help="Default: irdma, or idma for an INTERFACE/MAC address."),
]
PathOption = Annotated[
    PathName | None,
    typer.Option("--path", help="A local path is shared memory, with a node on this host."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Report as JSON.")]


def size_option(text: str) -> int:
    """Parse a size so that a bad one is a usage error that names its option."""
    try:
        size_bytes = parse_size(text)
    except isof.IsofError as error:
        raise typer.BadParameter(str(error)) from error
    if size_bytes < 1:
        raise typer.BadParameter(f"expected at least one byte, got {text}")
    return size_bytes


SlotsOption = Annotated[
    int, typer.Option("--slots", metavar="N", min=1, help="How many slots a node has.")
]
SlotMemoryOption = Annotated[
    int | None,
    typer.Option(
        "--memory", metavar="SIZE", parser=size_option, help="Memory per slot, such as 2GiB."
    ),
]
AllowPlainOption = Annotated[
    bool, typer.Option("--plain", help="Let hosts that ask for it leave data unencrypted.")
]
AdvertiseOption = Annotated[
    str | None,
    typer.Option(
        "--advertise",
        metavar="IP",
        help="Where the pool reaches this host, if not where it listens.",
    ),
]
LabelsOption = Annotated[
    list[str] | None,
    typer.Option("--label", metavar="KEY=VALUE", help="A node's label; repeat it for more."),
]


def parse_labels(texts: list[str] | None) -> dict[str, str]:
    labels: dict[str, str] = {}
    for text in texts or ():
        key, _, value = text.partition("=")
        if not (key and value):
            raise typer.BadParameter(f"expected KEY=VALUE, got {text!r}", param_hint="--label")
        if labels.setdefault(key, value) != value:
            raise typer.BadParameter(f"{key} is given two values", param_hint="--label")
    return labels


def check_node_options(node: str | None, key_file: Path | None, plain: bool) -> None:
    """Refuse options that would otherwise be ignored while the work went to the pool."""
    if node is None and (key_file is not None or plain):
        option = "--plain" if plain else "--key-file"
        raise typer.BadParameter("it needs --node ADDRESS", param_hint=option)


@dataclass(frozen=True)
class DeviceChoice:
    node: str | None
    key_file: Path | None
    plain: bool
    protocol: ProtocolName | None
    path: PathName | None

    def __post_init__(self) -> None:
        check_node_options(self.node, self.key_file, self.plain)

    @contextmanager
    def open(self) -> Iterator[isof.Device]:
        """Lease a device from the pool, or open the one that `--node` names."""
        if self.node is None:
            with (
                isof.connect() as pool,
                pool.lease(path=self.path, protocol=self.protocol or "irdma") as device,
            ):
                yield device
        elif self.key_file is None:
            raise typer.BadParameter("it needs --key-file FILE", param_hint="--node")
        else:
            with isof.open(
                self.node,
                key_file=self.key_file,
                plain=self.plain,
                protocol=self.protocol,
                path=self.path or "network",
            ) as device:
                yield device


def describe_device(device: isof.Device) -> dict[str, object]:
    """Say where a result came from, for a JSON report."""
    fields = ("node", "address", "slot", "kind", "path", "protocol", "sealed", "mtu")
    return {field: getattr(device, field) for field in fields}


def describe_path(device: isof.Device) -> str:
    return f"{device.path} path, {device.protocol}"
