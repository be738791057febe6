"""`isof devices`: list the slots of the pool or of one node."""

from pathlib import Path
from typing import Annotated, Any

import typer

import isof
from isof._cli.options import JsonOption, KeyFileOption, PlainOption, PoolOption, refuse_given
from isof._cli.output import format_labels, print_json, print_table
from isof._cli.pool_access import is_served, overview_of
from isof._sizes import format_size


def _slots_of_node(info: isof.NodeInfo) -> list[dict[str, Any]]:
    # Discovery says how many slots are free but not which, so a mixed node's go unnumbered.
    numbered = info.free_slots in (0, info.slots)
    return [
        {
            "node": info.node,
            "name": None,
            "address": info.address,
            "slot": slot if numbered else None,
            "kind": info.kind,
            "memory_bytes": info.memory_bytes,
            "state": "free" if slot < info.free_slots else "leased",
            "subnet": None,
            "labels": {},
            "user": None,
        }
        for slot in range(info.slots)
    ]


def _slots_of_pool(pool: Path | None) -> list[dict[str, Any]]:
    with isof.connect(pool) as source:
        slots = [info.model_dump() for info in source.devices()]
    if is_served(pool):
        # A node that was only found, or has never been reached, hasn't told its slots.
        slots += [
            node.model_dump(include=set(isof.DeviceInfo.model_fields))
            | {"slot": None, "user": None}
            for node in overview_of(pool).nodes
            if not node.slots
        ]
    return slots


def devices(
    pool: PoolOption = None,
    node: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="Ask this node instead of the pool: HOST:PORT or INTERFACE/MAC."
        ),
    ] = None,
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
    if node is not None:
        refuse_given({"--scan": scan, "--pool": pool}, "it can't be combined with --node")
        slots = _slots_of_node(isof.discover(node))
    else:
        refuse_given({"--key-file": key_file, "--plain": plain}, "it needs --node ADDRESS")
        if scan is None:
            slots = _slots_of_pool(pool)
        else:
            refuse_given({"--pool": pool}, "it can't be combined with --scan")
            slots = [slot for info in isof.scan(scan) for slot in _slots_of_node(info)]

    if as_json:
        print_json(slots)
        return
    columns = ["node", "name", "address", "slot", "kind", "memory", "state"]
    columns += ["user", "subnet", "labels"]
    for slot in slots:
        slot["memory"] = format_size(slot["memory_bytes"]) if slot["memory_bytes"] else None
        slot["labels"] = format_labels(slot["labels"])
    print_table(
        [column.upper() for column in columns],
        ([slot[column] for column in columns] for slot in slots),
    )
