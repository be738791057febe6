"""Read a design in the format that its path shows, and its placement in that format's own."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from .._destination import check_writable, replacing
from .._errors import ArgumentError, DesignError
from ._constraints import Constraints
from ._design import FREE, Design, Placement
from ._eda_elite import RESULT_NAME, SUFFIXES, format_result, read_case, read_result
from ._hmetis import format_blocks, read_blocks, read_hypergraph
from ._instance_map import format_instance_map, read_instance_map
from ._measure import misfit
from ._routing import MAX_FPGAS
from ._task_graphs import read_task_graph
from ._topology import Topology
from ._yosys import read_netlist


def read_design(
    path: str | PathLike[str],
    *,
    fix: str | PathLike[str] | None = None,
    constraints: str | PathLike[str] | None = None,
    top: str | None = None,
    depth: int | None = None,
    topology: Topology | None = None,
) -> Design:
    """Read an hMETIS `.hgr`, a task graph `.app`, a Yosys `.json` or an EDA Elite folder.

    `fix` is an hMETIS fix file and `constraints` a TOML file. Their pins refer to `topology`, or
    else to the design's own. In a netlist, the nodes are `depth` levels (1 by default) below the
    module `top`.
    """
    path = Path(path)
    suffix = ".info" if path.is_dir() else path.suffix.lower()
    if suffix != ".json" and (top is not None or depth is not None):
        raise ArgumentError(f"top and depth are for Yosys netlists, and {path} isn't one")
    depth = checked_depth(depth)
    rules = None if constraints is None else Constraints(Path(constraints))

    if suffix == ".hgr":
        design = read_hypergraph(path)
    elif suffix == ".app":
        design = read_task_graph(path)
    elif suffix == ".json":
        design = read_netlist(path, top, depth, rules.cells if rules else {})
    elif suffix in SUFFIXES:
        design = read_case(path / "design.info" if path.is_dir() else path)
    elif not path.exists():
        raise DesignError(f"can't read {path}: No such file or directory")
    else:
        raise DesignError(
            f"{path} is not an hMETIS .hgr, a task graph .app, an EDA Elite folder or a Yosys "
            ".json; for RTL, make that with `synth_ecp5 -noflatten -json FILE`"
        )

    topology = topology or design.topology
    if fix is not None:
        last = (topology.size if topology else MAX_FPGAS) - 1
        design = replace(design, pinned=read_blocks(Path(fix), design.nodes, FREE, last))
    return rules.applied(design, topology) if rules else design


def checked_depth(depth: int | None) -> int:
    if depth is not None and depth < 1:
        raise ArgumentError(f"depth must be at least 1, not {depth}")
    return depth or 1


def placement_path(path: str | PathLike[str], design: Design) -> Path:
    """The file itself: for an EDA Elite design, a folder stands for its design.fpga.out."""
    path = Path(path)
    return path / RESULT_NAME if design.format == "eda" and path.is_dir() else path


def write_placement(
    path: str | PathLike[str], design: Design, topology: Topology, placement: Placement
) -> None:
    """Write it, legal or not, in the convention of the design's format: whole or not at all."""
    path = placement_path(path, design)
    if fault := misfit(design, topology, placement):
        raise ArgumentError(fault)
    if design.format == "eda":
        text = format_result(design, topology, placement)
    elif design.format == "rtl":
        text = format_instance_map(design, topology, placement)
    elif len(placement.replicas):
        raise ArgumentError(f"can't write {path}: one block for each node can't show replicas")
    else:
        text = format_blocks(placement.fpgas)
    check_writable(path)
    with replacing(path) as stream:
        stream.write(text.encode())


def read_placement(path: str | PathLike[str], design: Design, topology: Topology) -> Placement:
    """Read what `write_placement` or another tool wrote. It may be illegal."""
    path = placement_path(path, design)
    if design.format == "eda":
        return read_result(path, design, topology)
    if design.format == "rtl":
        return read_instance_map(path, design, topology)
    return Placement(read_blocks(path, design.nodes, 0, topology.size - 1))
