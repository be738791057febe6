"""`isof pool nodes`: the mapping table, with each node's health."""

from collections import Counter
from typing import TYPE_CHECKING

from isof._cli.options import JsonOption, PoolOption
from isof._cli.output import format_labels, print_json, print_table
from isof._cli.pool_access import overview_of

if TYPE_CHECKING:
    from isof._pool.model import NodeStatus

_COLUMNS = (
    *("VIRTUAL", "NODE", "NAME", "ADDRESS", "KIND", "SUBNET", "BOX", "STATE", "SLOTS"),
    *("ROUND TRIP", "RETRANSMITS", "LABELS", "NOTES"),
)


def nodes(pool: PoolOption = None, as_json: JsonOption = False) -> None:
    """List the nodes, with their ids, addresses and health."""
    statuses = overview_of(pool).nodes
    if as_json:
        print_json([status.model_dump() for status in statuses])
    else:
        print_table(_COLUMNS, map(_row, statuses))


def _row(node: "NodeStatus") -> tuple[object, ...]:
    round_trip_s = node.round_trip_s if node.state == "online" else None
    notes = {
        "its key is not enrolled": node.state == "found",
        "drained": node.is_drained,
        "new key pending": node.is_rotating_key,
        "has a power command": node.has_power_command,
        node.problem or "": bool(node.problem),
    }
    return (
        node.virtual_id,
        node.node,
        node.name,
        node.address,
        node.kind,
        node.subnet,
        node.box,
        node.state,
        ", ".join(f"{count} {state}" for state, count in Counter(node.slots).items()) or None,
        round_trip_s and f"{round_trip_s * 1000:.2f} ms",
        node.retransmits,
        format_labels(node.labels),
        "; ".join(note for note, applies in notes.items() if applies) or None,
    )
