"""The `isof pool` commands with which an admin adds, changes and removes nodes."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from isof._cli.options import PoolOption, parse_labels, refuse_given
from isof._cli.output import print_line
from isof._cli.pool_access import manager_of, try_all

NodesArgument = Annotated[list[str], typer.Argument(metavar="NODE", help="Names or ids.")]
NameOption = Annotated[
    str | None, typer.Option("--name", metavar="NAME", help="Its name in the pool.")
]


def enrol(
    key_file: Annotated[Path, typer.Option(metavar="FILE", help="A copy of the node's key file.")],
    address: Annotated[
        str | None,
        typer.Option(
            "--address",
            metavar="ADDRESS",
            help="HOST:PORT or INTERFACE/MAC. Default: wherever discovery finds it.",
        ),
    ] = None,
    name: NameOption = None,
    pool: PoolOption = None,
) -> None:
    """Give the pool a node's key, so that it can be leased.

    For a node that is enrolled already, this replaces the key that the pool has.
    """
    from isof._keys import node_name, read_key_file
    from isof._pool.model import Enrolment, NodeChange

    key = read_key_file(key_file)
    node = node_name(key.node)
    enrolment = Enrolment.checked(node=node, key=key.secret.hex(), address=address, name=name)
    with manager_of(pool) as manager:
        manager.call("POST", "nodes", enrolment)
        if name:  # An enrolment names only a new node.
            manager.call("PATCH", "nodes", NodeChange(name=name), node=node)
    print_line(f"enrolled node {node}; `isof pool nodes` shows whether the pool reaches it")


def set_node(
    node: Annotated[str, typer.Argument(metavar="NODE", help="Its name or id.")],
    power_command: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="POWER_COMMAND",
            help="After `--`. The manager runs it, with no shell, if the node is quarantined.",
        ),
    ] = None,
    name: NameOption = None,
    subnet: Annotated[
        str | None, typer.Option(metavar="NAME", help="Nodes exchange data only within a subnet.")
    ] = None,
    labels: Annotated[
        list[str] | None,
        typer.Option(
            "--label",
            metavar="KEY=VALUE",
            help="Repeat it for more. They replace those set before.",
        ),
    ] = None,
    clear_labels: Annotated[
        bool, typer.Option("--clear-labels", help="Leave only the node's own labels.")
    ] = False,
    clear_power_command: Annotated[
        bool, typer.Option("--clear-power-command", help="Never power-cycle it.")
    ] = False,
    pool: PoolOption = None,
) -> None:
    """Set a node's name, subnet, labels or power command."""
    from isof._pool.model import NodeChange

    # Otherwise a second node's name would silently become a command for the manager to run.
    if power_command and sys.argv[-len(power_command) - 1] != "--":
        raise typer.BadParameter("give one node, and put a power command after `--`")
    if labels:
        refuse_given({"--clear-labels": clear_labels}, "it can't be combined with --label")
    if power_command:
        refuse_given({"--clear-power-command": clear_power_command}, "a command is given too")
    change = NodeChange.checked(
        name=name,
        subnet=subnet,
        labels=parse_labels(labels) if labels or clear_labels else None,
        power_command=[] if clear_power_command else power_command or None,
    )
    if change == NodeChange():
        raise typer.BadParameter("there is nothing to set")
    with manager_of(pool) as manager:
        manager.call("PATCH", "nodes", change, node=node)
    print_line(f"changed node {node}")


def drain(nodes: NodesArgument, pool: PoolOption = None) -> None:
    """Grant no new leases on nodes. Their leases go on."""
    _set_drained(nodes, pool, is_drained=True)


def undrain(nodes: NodesArgument, pool: PoolOption = None) -> None:
    """Grant leases on drained nodes again."""
    _set_drained(nodes, pool, is_drained=False)


def _set_drained(nodes: list[str], pool: Path | None, *, is_drained: bool) -> None:
    from isof._pool.model import NodeChange

    def change(node: str) -> None:
        manager.call("PATCH", "nodes", NodeChange(is_drained=is_drained), node=node)
        print_line(f"node {node} takes {'no new leases' if is_drained else 'leases again'}")

    with manager_of(pool) as manager:
        try_all(nodes, change)


def rotate_key(nodes: NodesArgument, pool: PoolOption = None) -> None:
    """Give nodes new keys. Copies of their key files stop working."""

    def rotate(node: str) -> None:
        if manager.call("POST", "nodes/key", node=node):
            print_line(f"node {node} has a new key")
        else:
            print_line(
                f"node {node} keeps its old key until it is reached and can store the new one; "
                "`isof pool nodes` shows that as pending"
            )

    with manager_of(pool) as manager:
        try_all(nodes, rotate)


def remove(nodes: NodesArgument, pool: PoolOption = None) -> None:
    """Forget nodes and their keys.

    A node that runs with --join comes back when it is restarted.
    """

    def forget(node: str) -> None:
        manager.call("DELETE", "nodes", node=node)
        print_line(f"removed node {node}")

    with manager_of(pool) as manager:
        try_all(nodes, forget)
