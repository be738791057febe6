"""`isof devices`: list the slots of the pool or of one node."""

from typing import Annotated, Any

import typer

import isof
from isof._cli.options import JsonOption, KeyFileOption, NodeOption, PlainOption, check_node_options
from isof._cli.output import print_json, print_table
from isof._sizes import format_size


def _slots_of_node(info: isof.NodeInfo) -> list[dict[str, Any]]:
    # Discovery says how many slots are free but not which, so a mixed node's go unnumbered.
    numbered = info.free_slots in (0, info.slots)
    return [
        {
            "node": info.node,
            "address": info.address,
            "slot": slot if numbered else None,
            "kind": info.kind,
            "memory_bytes": info.memory_bytes,
            "state": "free" if slot < info.free_slots else "leased",
        }
        for slot in range(info.slots)
    ]


def devices(
    node: NodeOption = None,
    scan: Annotated[
        str | None,
        typer.Option(
            metavar="INTERFACE", help="List the nodes that answer a broadcast on this Ethernet."
        ),
    ] = None,
    key_file: KeyFileOption = None,
    plain: PlainOption = False,
    as_json: JsonOption = False,
) -> None:
    """List the devices, with their kind and state.

    Listing takes no lease and needs no key, so --key-file and --plain change nothing here.
    """
    check_node_options(node, key_file, plain)
    if scan is not None and node is not None:
        raise typer.BadParameter("it can't be combined with --node", param_hint="--scan")
    if scan is not None:
        slots = [slot for info in isof.scan(scan) for slot in _slots_of_node(info)]
    elif node is None:
        with isof.connect() as pool:
            slots = [info.model_dump() for info in pool.devices()]
    else:
        slots = _slots_of_node(isof.discover(node))

    if as_json:
        print_json(slots)
        return
    print_table(
        ("NODE", "ADDRESS", "SLOT", "KIND", "MEMORY", "STATE"),
        (
            (
                slot["node"],
                slot["address"],
                "-" if slot["slot"] is None else slot["slot"],
                slot["kind"],
                format_size(slot["memory_bytes"]),
                slot["state"],
            )
            for slot in slots
        ),
    )
