"""Chooses among the slots that fit a wish."""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import islice
from typing import Protocol, TypeVar

from .routing import Map

# Trying every node as the centre would take too long in a large pool.
_CENTRES = 32


class OnNode(Protocol):
    @property
    def node(self) -> str: ...


Place = TypeVar("Place", bound=OnNode)


def by_group(places: Sequence[Place], layout: Map) -> list[list[Place]]:
    groups: dict[Hashable, list[Place]] = defaultdict(list)
    for place in places:
        groups[layout.group(place.node)].append(place)
    return list(groups.values())


def closest(count: int, places: Sequence[Place], layout: Map) -> list[Place]:
    """`count` places whose nodes can exchange data, or none. Earlier places win a tie."""
    best: list[Place] = []
    least_spread = float("inf")
    for group in by_group(places, layout):
        if len(group) < count:
            continue
        nodes = dict.fromkeys(place.node for place in group)
        for centre in islice(nodes, 0, None, -(-len(nodes) // _CENTRES)):
            distances = {node: layout.distance(centre, node) for node in nodes}
            near = heapq.nsmallest(count, group, key=lambda place: distances[place.node])
            if (spread := sum(distances[place.node] for place in near)) < least_spread:
                best, least_spread = near, spread
    return best
