"""`isof pool topology`: set or show the links between a pool's nodes."""

from pathlib import Path
from typing import Annotated

import typer

from isof._cli.options import JsonOption, PoolOption, refuse_given
from isof._cli.output import counted, print_json, print_line, print_table
from isof._cli.pool_access import manager_of, overview_of


def topology(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="Its links replace the pool's.")
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Make all nodes neighbours.")] = False,
    pool: PoolOption = None,
    as_json: JsonOption = False,
) -> None:
    """Set or show the links between nodes.

    FILE is TOML, and gives nodes by name or id:

    \b
        version = 1
        links = [["a", "b"], ["b", "c"]]
    """
    from isof._pool.model import Links
    from isof._pool.topology_file import read_topology_file

    if file:
        refuse_given({"--clear": clear}, "it can't be combined with a file")
    if file or clear:
        given = read_topology_file(file) if file else Links()
        with manager_of(pool) as manager:
            manager.call("PUT", "links", given)

    overview = overview_of(pool)
    names = {node.node: node.name for node in overview.nodes}
    links = overview.links and sorted(
        (min(names[one], names[other]), max(names[one], names[other]))
        for one, other in overview.links
    )
    if as_json:
        print_json({"links": links})
    elif links is None:
        print_line("all nodes are neighbours")
    elif file:
        linked = {name for link in links for name in link}
        print_line(f"set {counted(len(links), 'link')} between {counted(len(linked), 'node')}")
    else:
        print_table(("NODE", "NEIGHBOUR"), links)
