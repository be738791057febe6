"""Whether a placement is legal, and quick proofs that none is. The search shares none of this.

`capacities` has a row for each FPGA and a column for each of the design's resources.
"""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, SupportsFloat, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._arrays import Integers, row_of_each, run_starts
from ._design import FREE, Design, Placement
from ._measure import Measures, misfit

if TYPE_CHECKING:
    from ._topology import Topology

Capacities: TypeAlias = NDArray[np.integer[Any] | np.floating[Any]]

_MAX_LISTED = 10  # Of each kind of violation.
_ROUNDING = 1 + 1e-12  # Three nets of 0.1 fit a limit of 0.3.


def violations(
    design: Design, topology: "Topology", placement: Placement, capacities: Capacities
) -> list[str]:
    """A line for each broken rule, up to ten of a kind. A legal placement has none."""
    if fault := misfit(design, topology, placement):
        return [fault]
    measures = Measures(design, topology, placement)
    return measured_violations(design, topology, placement, capacities, measures)


def measured_violations(
    design: Design,
    topology: "Topology",
    placement: Placement,
    capacities: Capacities,
    measures: Measures,
) -> list[str]:
    """As `violations`, for a caller that has the placement's measures."""
    return [
        *_overfull(design, topology, measures, capacities),
        *_misplaced(design, topology, placement),
        *_wrong_replicas(design, topology, placement),
        *_too_far(design, topology, measures),
        *_overloaded(topology, measures),
    ]


def impossibility(design: Design, topology: "Topology", capacities: Capacities) -> str | None:
    """Why no placement can be legal. None doesn't promise that one is."""
    # Each proof counts on the ones before it having found nothing.
    return next(_proofs(design, topology, capacities), None)


def _listed(culprits: NDArray[Any], describe: Callable[..., str]) -> Iterator[str]:
    """Describe the indices at which `culprits` is true."""
    indices = np.argwhere(culprits)
    lines = [describe(*index) for index in indices[:_MAX_LISTED].tolist()]
    if len(indices) > _MAX_LISTED:
        lines[-1] += f" (and {len(indices) - _MAX_LISTED:,} more like it)"
    return iter(lines)


def _fpga(topology: "Topology", fpga: SupportsIndex) -> str:
    name = str(topology.names[fpga])
    return name if name.upper().startswith("FPGA") else f"FPGA {name}"


def _amount(value: SupportsFloat) -> str:
    return f"{float(value):,.15g}"


def _overfull(
    design: Design, topology: "Topology", measures: Measures, capacities: Capacities
) -> Iterator[str]:
    return _listed(
        measures.usage > capacities,
        lambda fpga, resource: (
            f"{_fpga(topology, fpga)} needs {measures.usage[fpga, resource]:,} of "
            f"{design.resources[resource]}, but has {_amount(capacities[fpga, resource])}"
        ),
    )


def _misplaced(design: Design, topology: "Topology", placement: Placement) -> Iterator[str]:
    fpgas, leaders = placement.fpgas, _leaders(design)

    def where(node: int) -> str:
        return f"node {design.name_of(node)} is on {_fpga(topology, fpgas[node])}"

    def pin(node: int) -> str:
        fpga = int(design.pinned[node])
        return _fpga(topology, fpga) if 0 <= fpga < topology.size else f"FPGA {fpga}"

    yield from _listed(
        ~topology.holds_logic[fpgas], lambda node: f"{where(node)}, which holds no logic"
    )
    yield from _listed(
        (design.pinned != FREE) & (design.pinned != fpgas),
        lambda node: f"{where(node)}, but is pinned to {pin(node)}",
    )
    yield from _listed(
        fpgas != fpgas[leaders],
        lambda node: f"{where(node)} and {where(int(leaders[node]))}, but they are in one group",
    )


def _wrong_replicas(design: Design, topology: "Topology", placement: Placement) -> Iterator[str]:
    nodes, fpgas = placement.replicas[np.lexsort(placement.replicas.T)].T
    is_repeat = ~run_starts(nodes.astype(np.int64) * topology.size + fpgas)

    def faulty(culprits: NDArray[np.bool_], fault: str) -> Iterator[str]:
        return _listed(
            culprits,
            lambda row: (
                f"node {design.name_of(int(nodes[row]))} has a replica on "
                f"{_fpga(topology, fpgas[row])}, {fault}"
            ),
        )

    yield from faulty(~design.may_replicate[nodes], "but may not be replicated")
    yield from faulty(~topology.holds_logic[fpgas], "which holds no logic")
    yield from faulty(is_repeat | (placement.fpgas[nodes] == fpgas), "which already has it")


def _too_far(design: Design, topology: "Topology", measures: Measures) -> Iterator[str]:
    if topology.hop_limit is None:
        return
    nets, sources, targets = measures.deliveries
    distances = topology.distances[sources, targets]
    yield from _listed(
        distances > topology.hop_limit,
        lambda row: (
            f"a net of node {design.name_of(int(design.pins[design.net_starts[nets[row]]]))} "
            f"takes {distances[row]} hops from {_fpga(topology, sources[row])} to "
            f"{_fpga(topology, targets[row])}, but the hop limit is {topology.hop_limit}"
        ),
    )


def _overloaded(topology: "Topology", measures: Measures) -> Iterator[str]:
    io_limits, link_limits = topology.io_limits, topology.link_limits
    if np.isfinite(io_limits).any():
        yield from _listed(
            measures.io > io_limits * _ROUNDING,
            lambda fpga: (
                f"the cut nets of {_fpga(topology, fpga)} weigh {_amount(measures.io[fpga])}, "
                f"but its I/O limit is {_amount(io_limits[fpga])}"
            ),
        )
    if np.isfinite(link_limits).any():
        yield from _listed(
            np.triu(measures.link_loads > link_limits * _ROUNDING, 1),
            lambda a, b: (
                f"the link between {_fpga(topology, a)} and {_fpga(topology, b)} carries "
                f"{_amount(measures.link_loads[a, b])}, but its limit is "
                f"{_amount(link_limits[a, b])}"
            ),
        )


def _leaders(design: Design) -> Integers:
    """For each node, the first node of its group; itself if it has none."""
    leaders = np.arange(design.nodes)
    members = np.flatnonzero(design.groups != FREE)
    _, firsts, groups = np.unique(design.groups[members], return_index=True, return_inverse=True)
    leaders[members] = members[firsts][groups]
    return leaders


def usage_sums(keys: Integers, usage: Integers, count: int) -> NDArray[np.int64]:
    """For each key below `count`, the sum of its rows."""
    sums = np.zeros((usage.shape[1], count), np.int64)
    for totals, amounts in zip(sums, usage.T, strict=True):
        np.add.at(totals, keys, amounts)
    return sums.T


def _proofs(design: Design, topology: "Topology", capacities: Capacities) -> Iterator[str]:
    if not design.nodes:
        return
    yield from _wrong_pins(design, topology)

    leaders, pinned = _leaders(design), design.pinned
    witnesses = np.arange(design.nodes)  # By leader: a pinned member, if the group has one.
    witnesses[leaders[pinned != FREE]] = np.flatnonzero(pinned != FREE)
    witnesses = witnesses[leaders]
    homes = pinned[witnesses]
    yield from _listed(
        (pinned != FREE) & (pinned != homes),
        lambda node: (
            f"nodes {design.name_of(node)} and {design.name_of(int(witnesses[node]))} are in one "
            f"group, but are pinned to {_fpga(topology, pinned[node])} and "
            f"{_fpga(topology, homes[node])}"
        ),
    )

    usable = capacities[topology.holds_logic]
    yield from _too_large(design, design.usage, usable, "node")
    if (design.groups != FREE).any():
        together = usage_sums(leaders, design.usage, design.nodes)
        yield from _too_large(design, together, usable, "the group of node")

    taken = usage_sums(homes[homes != FREE], design.usage[homes != FREE], topology.size)
    yield from _listed(
        taken > capacities,
        lambda fpga, resource: (
            f"the nodes pinned to {_fpga(topology, fpga)} need {taken[fpga, resource]:,} of "
            f"{design.resources[resource]}, but it has {_amount(capacities[fpga, resource])}"
        ),
    )
    needed, offered = design.usage.sum(axis=0), usable.sum(axis=0, dtype=np.float64)
    yield from _listed(
        needed > offered,
        lambda resource: (
            f"the design needs {needed[resource]:,} of {design.resources[resource]}, but all the "
            f"FPGAs together have {_amount(offered[resource])}"
        ),
    )
    yield from _pinned_apart(design, topology, homes)


def _wrong_pins(design: Design, topology: "Topology") -> Iterator[str]:
    pinned = design.pinned
    yield from _listed(
        (pinned < FREE) | (pinned >= topology.size),
        lambda node: (
            f"node {design.name_of(node)} is pinned to FPGA {pinned[node]}, but the FPGAs are 0 "
            f"to {topology.size - 1}"
        ),
    )
    yield from _listed(
        (pinned != FREE) & ~topology.holds_logic[pinned],
        lambda node: (
            f"node {design.name_of(node)} is pinned to {_fpga(topology, pinned[node])}, which "
            "holds no logic"
        ),
    )


def _too_large(design: Design, usage: Integers, usable: Capacities, what: str) -> Iterator[str]:
    most = usable.max(axis=0)
    yield from _listed(
        usage > most,
        lambda node, resource: (
            f"{what} {design.name_of(node)} needs {usage[node, resource]:,} of "
            f"{design.resources[resource]}, but no FPGA has more than {_amount(most[resource])}"
        ),
    )
    homeless = np.flatnonzero((usage > usable.min(axis=0)).any(axis=1))
    for capacity in np.unique(usable, axis=0):
        homeless = homeless[(usage[homeless] > capacity).any(axis=1)]
    for node in homeless.tolist():
        needs = zip(usage[node], design.resources, strict=True)
        listing = " and ".join(f"{amount:,} of {name}" for amount, name in needs if amount)
        yield f"{what} {design.name_of(node)} needs {listing}, but no one FPGA has all that"


def _pinned_apart(design: Design, topology: "Topology", homes: Integers) -> Iterator[str]:
    if topology.hop_limit is None or (homes == FREE).all():
        return
    sinks = design.pins
    drivers = sinks[design.net_starts[row_of_each(design.net_starts)]]
    # A replica of the driver could serve the sink from any distance.
    is_bound = (homes[drivers] != FREE) & (homes[sinks] != FREE) & ~design.may_replicate[drivers]
    drivers, sinks = drivers[is_bound], sinks[is_bound]
    distances = topology.distances[homes[drivers], homes[sinks]]
    yield from _listed(
        distances > topology.hop_limit,
        lambda pin: (
            f"node {design.name_of(int(drivers[pin]))} drives node "
            f"{design.name_of(int(sinks[pin]))}, but they are pinned {distances[pin]} hops apart "
            f"and the hop limit is {topology.hop_limit}"
        ),
    )
