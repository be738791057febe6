"""Made-up overviews, for pools too large to run in a test."""

import itertools

from isof._pool.model import NodeStatus, Overview


def node(number, **changes):
    fields = {
        "node": f"{number:016x}",
        "name": f"box{number // 32}-{number % 32}",
        "address": None,
        "virtual_id": number,
        "state": "online",
        "kind": "software",
        "slots": ["leased" if number % 3 else "free"],
        "memory_bytes": 1 << 20,
        "subnet": "default",
        "box": f"box{number // 32}",
    }
    return NodeStatus(**fields | changes)


def overview(nodes, pairs=None):
    links = pairs and [(nodes[one].node, nodes[other].node) for one, other in pairs]
    return Overview(nodes=nodes, links=links, leases=[], queue=[]).model_dump(mode="json")


def ring(count):
    return [(at, (at + 1) % count) for at in range(count)]


def star(count):
    return [(0, at) for at in range(1, count)]


def full(count):
    return list(itertools.combinations(range(count), 2))


def mesh(columns, rows):
    across = [(at, at + 1) for at in range(columns * rows) if (at + 1) % columns]
    return across + [(at, at + columns) for at in range(columns * (rows - 1))]
