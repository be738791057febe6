"""Which steps share a device, and which device that is: both as problems for the partitioner."""

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from .._device.device import Device
from .._errors import ArgumentError
from .._extras import needing_extra
from .._flow.wiring import Step, Wiring

if TYPE_CHECKING:
    import networkx as nx

Links = Sequence[tuple[str, str]]


def share_devices(wiring: Wiring, count: int) -> list[list[Step]]:
    """At most `count` groups. A slot holds one kernel, so only that kernel's steps can share it."""
    if count >= len(wiring.steps):
        return [[step] for step in wiring.steps]
    alike: dict[Hashable, list[Step]] = defaultdict(list)
    for step in wiring.steps:
        image = os.fspath(step.image) if isinstance(step.image, os.PathLike) else step.image
        alike[image, step.kernel].append(step)
    if count < len(alike):
        raise ArgumentError(
            f"the graph has {len(alike)} different kernels, and a device holds one at a time, "
            f"so {count} won't do"
        )
    shares = Counter(alike.keys())
    for _ in range(count - len(alike)):
        shares[max(alike, key=lambda kernel: len(alike[kernel]) / shares[kernel])] += 1
    groups: dict[Hashable, list[Step]] = defaultdict(list)
    for kernel, steps in alike.items():
        for step, part in zip(steps, _cut_evenly(wiring, steps, shares[kernel]), strict=True):
            groups[kernel, part].append(step)
    return list(groups.values())


def place_steps(
    wiring: Wiring, groups: Sequence[Sequence[Step]], devices: Sequence[Device], links: Links | None
) -> dict[Step, Device]:
    """So that the bytes between steps take the fewest hops."""
    free: dict[str, list[Device]] = defaultdict(list)
    for device in devices:
        free[device.node].append(device)
    if links is None or len(free) == 1:
        chosen = list(devices)
    else:
        chosen = [free[node].pop(0) for node in _nodes_of(wiring, groups, free, links)]
    return {step: device for group, device in zip(groups, chosen, strict=False) for step in group}


def _cut_evenly(wiring: Wiring, steps: Sequence[Step], parts: int) -> list[int]:
    if parts == 1:
        return [0] * len(steps)
    with needing_extra("planner", "sharing devices between steps"):
        import networkx as nx

    rooms = dict.fromkeys(range(parts), -(-len(steps) // parts))
    return _partition(wiring, [[step] for step in steps], nx.complete_graph(parts), rooms)


def _nodes_of(
    wiring: Wiring,
    groups: Sequence[Sequence[Step]],
    free: Mapping[str, Sequence[Device]],
    links: Links,
) -> list[str]:
    with needing_extra("planner", "placing a graph on a pool's topology"):
        import networkx as nx

    pool: nx.Graph[str] = nx.Graph(links)
    if not all(node in pool and nx.has_path(pool, node, min(free)) for node in free):
        raise ArgumentError("the pool's links changed while its devices were leased; try again")
    ways = (nx.shortest_path(pool, *pair) for pair in itertools.combinations(free, 2))
    nodes = sorted({node for way in ways for node in way})
    number = {node: index for index, node in enumerate(nodes)}
    rooms = {number[node]: len(devices) for node, devices in free.items()}
    linked = nx.Graph((number[one], number[other]) for one, other in pool.subgraph(nodes).edges)
    return [nodes[index] for index in _partition(wiring, groups, linked, rooms)]


def _partition(
    wiring: Wiring,
    groups: Sequence[Sequence[Step]],
    linked: "nx.Graph[int]",
    rooms: Mapping[int, int],
) -> list[int]:
    """Each group's place among those `linked`, which have `rooms` for so many groups."""
    from ..planner import Design, Topology, partition

    for place, about in linked.nodes(data=True):
        about["holds_logic"] = place in rooms
        if place in rooms:
            about["capacity"] = {"slots": rooms[place]}
    traffic = _traffic(wiring, groups)
    unbound = np.full(len(groups), -1, np.int32)
    design = Design(
        name="the graph",
        format="tasks",
        resources=("slots",),
        usage=np.ones((len(groups), 1), np.int64),
        net_starts=np.arange(0, 2 * len(traffic) + 1, 2, dtype=np.int64),
        pins=np.array(list(traffic), np.int32).ravel(),
        weights=np.array(list(traffic.values()), np.float64),
        pinned=unbound,
        groups=unbound,
        may_replicate=np.zeros(len(groups), np.bool_),
    )
    found = partition(
        design, Topology("the leased nodes", linked), objective="hops", effort="quick"
    )
    return [int(place) for place in found.placement.fpgas]


def _traffic(wiring: Wiring, groups: Sequence[Sequence[Step]]) -> Counter[tuple[int, int]]:
    """Bytes for each item. A buffer that isn't declared counts as its step's largest input."""
    group_of = {step: index for index, group in enumerate(groups) for step in group}
    sizes = {name: layout.nbytes for name, layout in wiring.declared.items()}
    traffic: Counter[tuple[int, int]] = Counter()
    for step in wiring.steps:
        largest = max((sizes.get(buffer, 1) for buffer in step.inputs.values()), default=1)
        sizes = dict.fromkeys(step.outputs.values(), largest) | sizes
        for buffer in step.inputs.values():
            writer = wiring.writers.get(buffer)
            if writer in group_of and step in group_of and group_of[writer] != group_of[step]:
                traffic[group_of[writer], group_of[step]] += sizes[buffer]
    return traffic
