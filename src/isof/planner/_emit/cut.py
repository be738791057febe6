"""Cut a Verilog design into one for each FPGA."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np

from ..._errors import ArgumentError, PartitionError
from .._constraints import Constraints
from .._design import Objective
from .._files import checked_depth
from .._partition import check_choice
from .._topology import Topology, read_topology
from . import yosys
from .bench import SCRIPT, bench_files
from .folder import write_folder
from .links import Links
from .logic import write_logic
from .parts import Part
from .placing import Placer
from .quickening import quickened
from .report import report_of
from .resources import synthesize
from .rtl import Rtl

_LIBRARY = "modules.v"
_SYNTHESIS_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class RtlCut:
    """The text of each of the `files`, and the `report` that is saved with them."""

    files: dict[str, str] = field(repr=False)
    report: dict[str, Any] = field(repr=False)

    @property
    def clock_mhz(self) -> float:
        """The design's. It rests on the report's assumptions."""
        return float(self.report["clock_mhz"])

    def save(self, folder: str | PathLike[str]) -> list[str]:
        """Returns the command that runs the test bench."""
        write_folder(Path(folder), self.files, self.report)
        return ["sh", str(Path(folder).absolute() / SCRIPT)]


def cut_rtl(
    design: Rtl,
    topology: Topology | str | PathLike[str],
    *,
    objective: Objective | Literal["clock"] | None = None,
    link_mhz: float = 100,
    level_ns: float = 1,
    constraints: str | PathLike[str] | None = None,
    depth: int | None = None,
    **options: Any,
) -> RtlCut:
    """Partition it, schedule the links, and write the parts, or raise PartitionError.

    If the design was read for a family, synthesis has shown that each part fits its FPGA. At least
    `depth` levels are opened. The other `options` are `partition`'s, for each of its calls.
    """
    if not isinstance(design, Rtl):
        raise ArgumentError(f"the design is one from read_rtl, not {design!r:.60}")
    objective = objective or "clock"
    check_choice("objective", objective, ("clock", *get_args(Objective)))
    depth = checked_depth(depth)
    if not isinstance(topology, Topology):
        topology = read_topology(topology)
    links = Links(topology, link_mhz, level_ns)
    rules = None if constraints is None else Constraints(Path(constraints))
    placer = Placer(design, links, rules, depth, options)

    for _ in range(_SYNTHESIS_ROUNDS):
        plan = placer.place("hops" if objective == "clock" else objective)
        if objective == "clock":
            plan = quickened(placer, plan, links, is_quick=options.get("effort") == "quick")
        parts = [Part(design, plan, links, fpga) for fpga in range(topology.size)]
        usage = plan.usage
        with yosys.scratch() as folder:
            files = _verilog(design, parts, folder)
            if design.family:
                tops = [part.name for part in parts]
                _, measured = synthesize(folder, files.values(), tops, design.family)
                usage = np.array(list(measured.values()), np.int64)
        if not (excess := placer.excess(usage)):
            files |= bench_files(design, parts, plan.schedule, links, list(files))
            report = report_of(design, links, plan, parts, usage, placer.capacities)
            return RtlCut(files, report | {"objective": objective, "files": list(files)})
        placer.correct(plan, usage)
    raise PartitionError(f"the search gave up: after synthesis, {excess}")


def _verilog(design: Rtl, parts: list[Part], folder: Path) -> dict[str, str]:
    logic = {part.logic.name: part.logic for part in parts}
    used, waiting = {}, list(logic.values())
    for module in waiting:
        for kind in (cell.kind for cell in module.cells if cell.is_instance):
            if kind not in used:
                used[kind] = design.modules[kind]
                waiting.append(used[kind])
    names = {f"fpga{part.fpga}.v": part for part in parts}
    contents = {name: [part.logic.name] for name, part in names.items()} | {_LIBRARY: list(used)}
    texts = write_logic(folder, used | logic, contents)
    return texts | {name: part.verilog() + texts[name] for name, part in names.items()}
