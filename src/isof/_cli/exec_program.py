"""`isof exec`: run a program with leased devices."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

import isof
from isof._cli.child import run_child
from isof._cli.exec_environment import leases_file, opencl_variables
from isof._cli.keeper import kept
from isof._cli.options import LabelsOption, PoolOption, refuse_given
from isof._cli.output import print_error
from isof._cli.pool_access import connect_to_leases, is_embedded
from isof._cli.requirements import (
    CountOption,
    KindOption,
    LeastMemoryOption,
    OnNodeOption,
    SubnetOption,
    TimeoutOption,
    requirements,
)
from isof._cli.signals import blocked
from isof._terminal import progress

if TYPE_CHECKING:
    from isof._pool.model import Ticket

# As shells have them.
_CANNOT_RUN = 126
_NOT_FOUND = 127


def exec_program(
    command: Annotated[
        list[str], typer.Argument(metavar="PROGRAM", help="The program and its arguments.")
    ],
    count: CountOption = 1,
    node: OnNodeOption = None,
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
    platform: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The OpenCL platform's name. `xilinx` and `intel` give those that their hosts "
            "look for. Default: ISOF.",
        ),
    ] = None,
    keeps_platforms: Annotated[
        bool, typer.Option("--keep-platforms", help="Show this host's own OpenCL platforms too.")
    ] = False,
    is_network: Annotated[
        bool,
        typer.Option("--network", help="Keep C and OpenCL programs off the local path."),
    ] = False,
    pool: PoolOption = None,
) -> None:
    """Run a program with leased devices.

    The leases last as long as the program, which gets only their keys. It finds them with
    isof.connect(), the C API, OpenCL or the MMD. Signals are passed on, and the exit status is the
    program's.
    """
    wanted = requirements(node, kind, labels, subnet, memory)
    if leases:
        choosing = {"--count": count > 1, "--node": node, "--kind": kind, "--label": labels}
        refuse_given(
            {**choosing, "--subnet": subnet, "--memory": memory},
            "it can't be combined with --lease",
        )
    _check_runnable(command[0])
    with ExitStack() as stack:
        if leases:
            source = stack.enter_context(connect_to_leases(pool))
            tickets = [source._ready().ticket(lease) for lease in dict.fromkeys(leases)]
        else:
            source = stack.enter_context(_connect(pool, count, memory))
            with progress("waiting for the pool"):
                tickets = source._acquire(count, timeout, None, wanted)
            stack.enter_context(_kept_alive(source, tickets))
        file = stack.enter_context(leases_file(tickets, "network" if is_network else None))
        opencl = stack.enter_context(opencl_variables(platform, keeps_platforms))
        environment = os.environ | {"ISOF_LEASES": file} | opencl
        environment.pop("ISOF_POOL", None)
        try:
            status = run_child(command, environment)
        except OSError as error:
            _give_up(command[0], error.strerror or "it failed", _CANNOT_RUN)
    # Not typer.Exit, whose status 130 would be reported as an interruption of this command.
    raise SystemExit(status)


def _connect(pool: Path | None, count: int, memory_bytes: int | None) -> isof.Pool:
    if not is_embedded(pool):
        return isof.connect(pool)
    with blocked():
        return isof.embedded(count, memory=memory_bytes)


def _check_runnable(program: str) -> None:
    """A misspelt name shouldn't wait in the queue first."""
    if shutil.which(program):
        return
    if "/" in program and Path(program).exists():
        _give_up(program, "it is not an executable file", _CANNOT_RUN)
    _give_up(program, "there is no such program", _NOT_FOUND)


def _give_up(program: str, reason: str, status: int) -> NoReturn:
    print_error(f"can't run {program}: {reason}")
    raise SystemExit(status)


@contextmanager
def _kept_alive(pool: isof.Pool, tickets: "Sequence[Ticket]") -> Iterator[None]:
    try:
        with ExitStack() as visitors:
            for ticket in tickets:
                visitors.enter_context(kept(pool, ticket))
            yield
    finally:
        # This also shuts out any process that the program has left behind.
        for ticket in tickets:
            with suppress(isof.IsofError):
                pool.release(ticket.lease)
