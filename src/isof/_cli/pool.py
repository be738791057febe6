"""`isof pool`: serve and administer a pool."""

import typer

from isof._cli.links import topology
from isof._cli.mapping import nodes
from isof._cli.members import issue, members, revoke
from isof._cli.node_admin import drain, enrol, remove, rotate_key, set_node, undrain
from isof._cli.serve import serve

pool = typer.Typer(help="Serve and administer a pool.", rich_markup_mode=None)
for command in (serve, issue, revoke, members, nodes, enrol):
    pool.command()(command)
pool.command("set")(set_node)
for change in (drain, undrain, rotate_key, remove, topology):
    pool.command()(change)


@pool.callback()
def _group() -> None:
    """Serve and administer a pool."""
