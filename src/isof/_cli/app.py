"""The table of commands."""

from typing import Annotated

import typer

from isof._cli.bench import bench
from isof._cli.box import box
from isof._cli.build import build
from isof._cli.c_libraries import paths
from isof._cli.capacity import capacity
from isof._cli.devices import devices
from isof._cli.dissector import dissector
from isof._cli.doctor import doctor
from isof._cli.exec_program import exec_program
from isof._cli.flash import flash
from isof._cli.gateware import gateware
from isof._cli.infer import infer
from isof._cli.inspect import inspect
from isof._cli.interconnect import interconnect
from isof._cli.leases import lease, leases, release
from isof._cli.mount import mount
from isof._cli.new import new
from isof._cli.node import node
from isof._cli.output import print_line
from isof._cli.partition import partition
from isof._cli.peek_poke import peek, poke
from isof._cli.pool import pool
from isof._cli.run import run
from isof._cli.topology import topology

app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    # Rich's tracebacks can show local variables, and some of those are keys.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for kernel_command in (run, infer, build, inspect, new):
    app.command()(kernel_command)
# Options after the program's name are the program's.
app.command("exec", context_settings={"allow_interspersed_args": False})(exec_program)
for command in (devices, leases, lease, release, peek, poke, node, box, bench, doctor, dissector):
    app.command()(command)
app.command()(flash)
app.command()(paths)
app.command()(mount)
for planning_command in (partition, topology, interconnect, capacity):
    app.command()(planning_command)
app.add_typer(pool, name="pool")
app.add_typer(gateware, name="gateware")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print_line(f"isof {version('isof')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """FPGAs on the network: lease one and use it as if it were plugged in."""
