"""`isof pool`: serve and administer a pool."""

import typer

from isof._cli.serve import serve

pool = typer.Typer(help="Serve and administer a pool.", rich_markup_mode=None)
pool.command()(serve)


@pool.callback()
def _group() -> None:
    """Serve and administer a pool."""
