"""Partition a design so that it fits with the links' logic, opening no more of it than it must."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._errors import ArgumentError, PartitionError
from .._cells import Usage
from .._constraints import Constraints
from .._design import FREE, Design, Objective, Placement
from .._legality import violations
from .._partition import partition
from .._topology import Topology
from .circuit import Circuit
from .links import Links
from .rtl import Rtl
from .schedule import Schedule, schedule

_Table = NDArray[np.int64]  # By FPGA and resource.

UNLIMITED = 1 << 52
_FITTING_ROUNDS = 12


@dataclass(frozen=True, eq=False)
class Plan:
    """`usage` is an estimate, and includes that of the `multiplexing`."""

    circuit: Circuit
    fpgas: list[int]
    schedule: Schedule
    usage: _Table
    multiplexing: _Table


class Placer:
    """`options` are those of `partition`."""

    def __init__(
        self,
        rtl: Rtl,
        links: Links,
        rules: Constraints | None,
        depth: int,
        options: Mapping[str, Any],
    ) -> None:
        self._rtl, self._links, self._rules = rtl, links, rules
        self._options: dict[str, Any] = {"seed": 0, **options}  # Each trial takes the next seed.
        self._depth, self._topology = depth, links.topology
        self.capacities = capacities_of(links.topology)
        self._opened: set[str] = set()
        self._errors = np.zeros_like(self.capacities)  # By which synthesis passed the estimates.
        self._reserved = np.zeros_like(self.capacities)  # For the multiplexing.
        self._build()

    def place(self, objective: Objective) -> Plan:
        """The links' logic is known only afterwards, so the room left for it is found by trial."""
        excess = None
        for _ in range(_FITTING_ROUNDS):
            try:
                plan = self.planned(self._opening_as_needed(objective))
            except PartitionError as error:
                if not (excess or self._errors.any()):
                    raise
                excess = excess or str(error).removeprefix("no legal placement exists: ")
                self._reserved = self._reserved * 3 // 4
            else:
                if not (excess := self.excess(plan.usage + self._errors)):
                    return plan
                self._reserve(plan)
            self._options["seed"] += 1
        raise PartitionError(f"the search gave up: with the links' logic, {excess}")

    def reweighted(
        self, weights: NDArray[np.float64], objective: Objective, hop_limit: int | None
    ) -> Plan | None:
        """Another plan, from other weights for the nets. It may not be legal."""
        graph = self._room().graph.copy()
        for attributes in (*graph.nodes.values(), *graph.edges.values()):
            attributes.pop("io_limit", None)  # These count bits, which the weights no longer do.
            attributes.pop("limit", None)
        hop_limit = hop_limit or self._topology.hop_limit
        self._options["seed"] += 1
        options: dict[str, Any] = self._options | {"effort": "quick"}
        try:
            found = partition(
                replace(self.design, weights=weights),
                Topology(self._topology.name, graph, hop_limit=hop_limit),
                objective=objective,
                **options,
            )
        except PartitionError:
            return None
        plan = self.planned(found.placement.fpgas.tolist())
        self._reserve(plan)
        return plan

    def is_legal(self, plan: Plan) -> bool:
        placement = Placement(np.array(plan.fpgas, np.int32))
        return not (
            self.excess(plan.usage + self._errors)
            or violations(self.design, self._topology, placement, self.capacities)
        )

    def _reserve(self, plan: Plan) -> None:
        is_over = plan.usage + self._errors > self.capacities
        wanted = np.maximum(plan.multiplexing + plan.multiplexing // 8 + 1, self._reserved)
        self._reserved = np.where(is_over, wanted, self._reserved)

    def correct(self, plan: Plan, measured: _Table) -> None:
        """Leave more room from now on, where synthesis found more than the estimate."""
        error = np.maximum(measured - plan.usage, 0)
        self._errors = np.maximum(self._errors, error + error // 4)

    def excess(self, usage: _Table) -> str | None:
        for fpga, resource in np.argwhere(usage > self.capacities):
            return (
                f"{self._topology.names[fpga]} needs {usage[fpga, resource]:,} of "
                f"{Usage._fields[resource]}, but has {self.capacities[fpga, resource]:,}"
            )
        return None

    def _build(self) -> None:
        self._circuit = Circuit(
            self._rtl, lambda path: path in self._opened or path.count("/") + 1 < self._depth
        )
        self.design: Design = self._circuit.design
        if self._rules:
            self.design = self._rules.applied(self.design, self._topology)
            if self.design.may_replicate.any() or self._rules.cells:
                raise ArgumentError("for Verilog, constraints may have only pins and groups")

    def _opening_as_needed(self, objective: Objective) -> list[int]:
        """After each failure, opens the instances that fit nowhere, or else the largest."""
        topology = self._room()
        room = capacities_of(topology)[topology.holds_logic]
        while True:
            try:
                found = partition(self.design, topology, objective=objective, **self._options)
            except PartitionError:
                design = self.design
                shares = (design.usage[:, None] / np.maximum(room, 0.5)).max(axis=2).min(axis=1)
                is_closed = np.array([cell.is_instance for cell in self._circuit.cells])
                is_closed &= (design.pinned == FREE) & (design.groups == FREE)
                if not is_closed.any() or (design.usage.sum(axis=0) > room.sum(axis=0)).any():
                    raise
                largest = shares[is_closed].max()
                is_closed &= shares > 1 if largest > 1 else shares >= largest / 2
                self._opened |= {design.name_of(int(node)) for node in np.flatnonzero(is_closed)}
                before = design.names
                self._build()
                if self.design.names == before:
                    raise
            else:
                fpgas: list[int] = found.placement.fpgas.tolist()
                return fpgas

    def _room(self) -> Topology:
        graph = self._topology.graph.copy()
        room = np.maximum(self.capacities - self._reserved - self._errors, 0).tolist()
        for fpga in np.flatnonzero(self._topology.holds_logic).tolist():
            graph.nodes[fpga]["capacity"] = dict(zip(Usage._fields, room[fpga], strict=True))
        return Topology(self._topology.name, graph, hop_limit=self._topology.hop_limit)

    def planned(self, fpgas: list[int]) -> Plan:
        timetable = schedule(self._circuit, fpgas, self._links)
        multiplexing = _multiplexing(timetable, self._topology.size)
        usage = multiplexing.copy()
        np.add.at(usage, fpgas, self.design.usage)
        return Plan(self._circuit, fpgas, timetable, usage, multiplexing)


def capacities_of(topology: Topology) -> _Table:
    """An FPGA that only relays is bound by as much as it states."""
    if (table := topology.capacities(Usage._fields)) is None:
        raise ArgumentError(
            f"{topology.name} states no capacities; give one for each of {', '.join(Usage._fields)}"
        )
    for fpga in np.flatnonzero(~topology.holds_logic).tolist():
        stated = topology.graph.nodes[fpga].get("capacity") or {}
        amounts = {name.casefold(): amount for name, amount in stated.items()}
        table[fpga] = [amounts.get(resource, UNLIMITED) for resource in Usage._fields]
    return table


def _multiplexing(timetable: Schedule, fpgas: int) -> _Table:
    """An estimate for the slot counter, its decoders, the multiplexers and the registers."""
    counter = timetable.slots.bit_length()
    luts, flip_flops = np.full(fpgas, 2 * counter + 2), np.full(fpgas, counter)
    for link, words in timetable.words.items():
        luts[list(link)] += len(words) * (1 + counter // 4)
        luts[link[0]] += timetable.bits(link)
        flip_flops[link[0]] += timetable.width(link)
    for fpga, bits in timetable.held.items():
        flip_flops[fpga] += len(bits)
    nothing = np.zeros(fpgas, np.int64)
    return np.stack([luts, flip_flops, nothing, nothing], axis=1)
