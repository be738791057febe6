"""Cut a design onto a topology's FPGAs."""

import math
import time
from dataclasses import dataclass
from fractions import Fraction
from numbers import Integral, Real
from os import PathLike
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from .._errors import ArgumentError, PartitionError
from ._budget import Effort
from ._design import FREE, Design, Objective, Placement
from ._files import read_design, write_placement
from ._fpga_choice import FpgaChoice
from ._legality import impossibility, measured_violations, usage_sums
from ._measure import Measures, measure
from ._search import search
from ._task import Task
from ._topology import Topology, read_topology

_DEFAULT_IMBALANCE = 0.03
_CHECKING_SECONDS = 0.1, 1e-6  # Kept back from a time limit: at least, and for each pin.


@dataclass(frozen=True, eq=False)
class Partition:
    """A legal placement, and its `cost` by the objective. `is_optimal` says that this is proven."""

    design: Design
    topology: Topology
    placement: Placement
    objective: Objective
    measures: Measures
    capacities: NDArray[np.int64]
    is_optimal: bool

    @property
    def cost(self) -> float:
        return float(getattr(self.measures, self.objective))

    def save(self, path: str | PathLike[str]) -> None:
        """In the convention of the design's format."""
        write_placement(path, self.design, self.topology, self.placement)


def partition(
    design: Design | str | PathLike[str],
    topology: Topology | str | PathLike[str] | None = None,
    *,
    objective: Objective | None = None,
    imbalance: float | None = None,
    max_fpgas: int | None = None,
    fewest: bool = False,
    seed: int = 0,
    time_limit: float | None = None,
    effort: Effort = "normal",
) -> Partition:
    """Place every node so that all limits hold and the objective is low, or raise PartitionError.

    At most `max_fpgas` hold logic; with `fewest`, only as many as it takes to be legal. Without a
    `time_limit`, in seconds, the same `seed` gives the same result.
    """
    began = time.monotonic()
    _check_options(objective, imbalance, max_fpgas, seed, time_limit, effort)
    if topology is not None and not isinstance(topology, Topology):
        topology = read_topology(topology)
    if not isinstance(design, Design):
        design = read_design(design, topology=topology)
    design.check()
    if (topology := topology or design.topology) is None:
        raise ArgumentError(
            f"{design.name} names no FPGAs; give a topology, such as hhhs:4x4 or complete:2"
        )
    objective = objective or ("hops" if design.format in ("eda", "tasks") else "steiner")
    most = min(int(topology.holds_logic.sum()), max_fpgas or topology.size)
    capacities, origin = _capacities(design, topology, imbalance, most)
    choice = FpgaChoice(
        topology.distances,
        capacities,
        topology.holds_logic,
        design.usage.sum(axis=0),
        design.pinned,
    )
    if reason := impossibility(design, topology, capacities) or _too_few(design, capacities, most):
        raise PartitionError(f"no legal placement exists: {reason}{origin}", is_proven=True)

    least, per_pin = _CHECKING_SECONDS
    deadline = time_limit and began + time_limit - min(
        least + per_pin * len(design.pins), time_limit / 2
    )
    placement, is_final = Placement(np.empty(0, np.int32)), True
    for count in _counts(min(choice.fewest(), most), most) if fewest else [most]:
        if not design.nodes:
            break
        is_open = np.isin(np.arange(topology.size), choice.closest(count))
        task = Task(design, topology, objective, capacities, is_open)
        # Half of the time is kept for more FPGAs, in case these won't do.
        until = deadline if count == most else deadline and (time.monotonic() + deadline) / 2
        solution, is_final = search(task, effort, int(seed), until)
        placement = task.placement(solution)
        is_final &= count == choice.most or (solution.cost == 0 and not solution.violation)
        if not solution.violation:
            break
    measures = measure(design, topology, placement)
    if broken := measured_violations(design, topology, placement, capacities, measures):
        is_proven = is_final and solution.violation > 0
        verdict = "no legal placement exists" if is_proven else "the search gave up"
        raise PartitionError(
            f"{verdict} under {' and '.join([f'the capacities{origin}', *topology.stated_limits])}"
            f"; in the best that was found, {broken[0]}",
            is_proven,
        )
    return Partition(design, topology, placement, objective, measures, capacities, is_final)


def check_choice(name: str, value: object, known: tuple[str, ...]) -> None:
    if value not in known:
        raise ArgumentError(f"the {name} is one of {', '.join(known)}, not {value!r}")


def _check_options(
    objective: object,
    imbalance: object,
    max_fpgas: object,
    seed: object,
    time_limit: object,
    effort: object,
) -> None:
    check_choice("objective", objective or "cut", get_args(Objective))
    check_choice("effort", effort, get_args(Effort))
    if imbalance is not None and not (
        isinstance(imbalance, Real) and 0 <= float(imbalance) < math.inf
    ):
        raise ArgumentError(
            f"the imbalance is a number of at least 0, such as 0.03, not {imbalance!r}"
        )
    if time_limit is not None and not (
        isinstance(time_limit, Real) and 0 < float(time_limit) <= 1e6
    ):
        raise ArgumentError(
            f"the time limit is above 0 and at most 1,000,000 seconds, not {time_limit!r}"
        )
    if max_fpgas is not None and not (isinstance(max_fpgas, Integral) and int(max_fpgas) >= 1):
        raise ArgumentError(f"max_fpgas is a whole number of at least 1, not {max_fpgas!r}")
    if not isinstance(seed, Integral):
        raise ArgumentError(f"the seed is a whole number, not {seed!r}")


def _capacities(
    design: Design, topology: Topology, imbalance: float | None, fpgas: int
) -> tuple[NDArray[np.int64], str]:
    """With a remark for errors, if they aren't simply the topology's."""
    stated = topology.capacities(design.resources)
    over = f"{fpgas} FPGA{'s' * (fpgas > 1)}"
    if imbalance is None:
        if stated is not None:
            return stated, ""
        if design.format == "rtl":
            roomy = _roomy_shares(design, fpgas) * topology.holds_logic[:, None]
            return roomy, f" (with the design shared out over {over})"
        imbalance = 0 if design.format == "tasks" else _DEFAULT_IMBALANCE
    even = _shares(design, fpgas, imbalance) * topology.holds_logic[:, None]
    remark = f"with an imbalance of {float(imbalance):g} over {over}"
    if ((largest := design.usage.max(axis=0, initial=0)) > even.max(axis=0)).any():
        shares = np.maximum(_shares(design, fpgas, 0), 1)
        enough = math.ceil((100.0 * largest / shares).max()) - 100
        remark += f"; the largest node needs an imbalance of {enough / 100:g}"
    return even if stated is None else np.minimum(even, stated), f" ({remark})"


def _shares(design: Design, fpgas: int, imbalance: float) -> NDArray[np.int64]:
    factor = 1 + Fraction(str(imbalance))  # In floats, 1.15 times 100 is below 115.
    totals = design.usage.sum(axis=0).tolist()
    return np.array([min(int(factor * -(-total // fpgas)), total) for total in totals], np.int64)


def _roomy_shares(design: Design, fpgas: int) -> NDArray[np.int64]:
    """Modules are too few and too unlike to share four resources out evenly."""
    largest = np.zeros(len(design.resources), np.int64)
    for keys in (np.arange(design.nodes), design.groups, design.pinned):
        distinct, lumps = np.unique(keys[keys != FREE], return_inverse=True)
        sums = usage_sums(lumps, design.usage[keys != FREE], len(distinct))
        largest = np.maximum(largest, sums.max(axis=0, initial=0))
    roomy = np.minimum(_shares(design, fpgas, 0) + largest - 1, design.usage.sum(axis=0))
    return np.asarray(np.maximum(roomy, _shares(design, fpgas, _DEFAULT_IMBALANCE)))


def _too_few(design: Design, capacities: NDArray[np.int64], most: int) -> str | None:
    if (pinned := len(np.unique(design.pinned[design.pinned >= 0]))) > most:
        return f"nodes are pinned to {pinned} FPGAs, but at most {most} may be used"
    roomiest = np.sort(capacities, axis=0)[-most:]
    for resource, amounts, rooms in zip(design.resources, design.usage.T, roomiest.T, strict=True):
        needed, unit = amounts.sum(), max(np.gcd.reduce(amounts), 1)
        if needed > (has := (rooms - rooms % unit).sum()):
            units = f" in multiples of {unit:,}" * bool(has < rooms.sum())
            offer = f"{most} of the FPGAs can have only {has:,}"
            return f"the design needs {needed:,} of {resource}{units}, but {offer}"
    return None


def _counts(least: int, most: int) -> list[int]:
    counts = [least]
    while counts[-1] < most:
        counts.append(min(counts[-1] + 1 + counts[-1] // 16, most))
    return counts
