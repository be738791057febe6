"""`isof partition`: cut a design onto FPGAs."""

import re
import time
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from isof._cli import partition_rtl as rtl
from isof._cli.design_options import (
    ConstraintsOption,
    DepthOption,
    FixOption,
    TopOption,
)
from isof._cli.options import JsonOption
from isof._cli.output import print_json, print_line, print_table
from isof._destination import check_writable
from isof._errors import ArgumentError
from isof._terminal import progress


def _limit(text: str) -> Any:
    return typer.Option(metavar="N", min=0, help=text)


def partition(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="DESIGN...",
            help="An hMETIS .hgr, a task graph .app, an EDA Elite folder or a Yosys .json. "
            "With --emit, Verilog files.",
        ),
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The placement, in the design's convention.")
    ] = None,
    topology: Annotated[
        str | None,
        typer.Option(
            metavar="T", help="As for `isof topology`. Default: an EDA Elite design's own."
        ),
    ] = None,
    objective: Annotated[
        Literal["cut", "steiner", "hops", "clock"] | None,
        typer.Option(
            help="Default: clock with --emit, hops for EDA Elite and task graphs, else steiner."
        ),
    ] = None,
    imbalance: Annotated[
        float | None,
        typer.Option(
            metavar="E",
            min=0,
            help="Cap each FPGA at 1+E times an even share. Default, with no capacities: 0.03.",
        ),
    ] = None,
    capacity: Annotated[
        list[str] | None,
        typer.Option(metavar="RESOURCE=N", help="Of every FPGA, as in luts=80000,rams=200."),
    ] = None,
    io_limit: Annotated[float | None, _limit("The most weight of cut nets at an FPGA.")] = None,
    link_limit: Annotated[float | None, _limit("The most weight on a link.")] = None,
    hop_limit: Annotated[int | None, _limit("The most hops that a net may take.")] = None,
    max_fpgas: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="The most that hold logic.")
    ] = None,
    fewest: Annotated[
        bool, typer.Option("--fewest", help="Use as few FPGAs as will do, whatever the cost.")
    ] = False,
    seed: Annotated[
        int, typer.Option(metavar="N", min=0, help="With no time limit, it fixes the result.")
    ] = 0,
    time_limit: Annotated[
        float | None, typer.Option(metavar="S", help="Search for this many seconds.")
    ] = None,
    effort: Annotated[
        Literal["quick", "normal"], typer.Option(help="Quick does about a tenth of the work.")
    ] = "normal",
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a report: .html or .json.")
    ] = None,
    compare: Annotated[
        bool,
        typer.Option(help="For the report, partition onto the other topologies too, each as long."),
    ] = True,
    fix: FixOption = None,
    constraints: ConstraintsOption = None,
    top: TopOption = None,
    depth: DepthOption = None,
    emit: rtl.EmitOption = None,
    parameter: rtl.ParameterOption = None,
    define: rtl.DefineOption = None,
    include: rtl.IncludeOption = None,
    family: rtl.FamilyOption = None,
    link_mhz: rtl.LinkMhzOption = None,
    level_ns: rtl.LevelNsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Cut a design onto several FPGAs."""
    began = time.monotonic()
    from isof import planner
    from isof.planner._cells import Usage
    from isof.planner._files import placement_path
    from isof.planner._report import report_data

    capacities = _capacities(capacity or [])
    fabric = None if topology is None else planner.read_topology(topology)
    options: dict[str, Any] = {
        "imbalance": imbalance,
        "max_fpgas": max_fpgas,
        "fewest": fewest,
        "seed": seed,
        "effort": effort,
    }
    limits: dict[str, Any] = {
        "capacity": capacities or None,
        "io_limit": io_limit,
        "link_limit": link_limit,
        "hop_limit": hop_limit,
    }
    reading = {"parameter": parameter, "define": define, "include": include, "family": family}
    rates = {"link_mhz": link_mhz, "level_ns": level_ns}
    if emit is not None:
        _refuse({"out": out, "report": report, "fix": fix}, "it doesn't go with --emit")
        if fabric is None:
            raise typer.BadParameter("give some FPGAs, such as hhhs:2x4", param_hint="--topology")
        _check_resources(capacities, "Verilog", Usage._fields)
        options |= {name: rate for name, rate in rates.items() if rate is not None}
        options |= {"objective": objective, "time_limit": time_limit}
        options |= {"constraints": constraints, "depth": depth}
        rtl.cut(paths, emit, fabric.with_limits(**limits), top, reading, options, as_json)
        return
    _refuse(reading | rates, "it needs --emit DIR")
    if objective == "clock" or len(paths) > 1 or paths[0].suffix in (".v", ".sv"):
        raise ArgumentError("Verilog, several files and --objective clock need --emit DIR")
    if out is None:
        raise typer.BadParameter("name the placement's file, or --emit DIR", param_hint="--out")
    [design_path] = paths
    design = planner.read_design(
        design_path, fix=fix, constraints=constraints, top=top, depth=depth, topology=fabric
    )
    out = placement_path(out, design)
    _check_outputs(
        [out, report], [design_path, fix, constraints, Path(topology) if topology else None]
    )
    if (fabric := fabric or design.topology) is None:
        raise typer.BadParameter(
            f"{design.name} names no FPGAs; give some, such as hhhs:4x4 or complete:2",
            param_hint="--topology",
        )
    _check_resources(capacities, design.name, design.resources)
    fabric = fabric.with_limits(**limits)

    left = time_limit
    if time_limit and time_limit > 0:  # Reading counts, but may take only half.
        left = max(time_limit - (time.monotonic() - began), time_limit / 2)
    with progress(f"partitioning {design.name}"):
        result = planner.partition(design, fabric, objective=objective, time_limit=left, **options)
    result.save(out)
    others = []
    if report and compare:
        with progress("partitioning onto the other topologies"):
            others = planner.compare_topologies(result, time_limit=time_limit, **options)
    if report:
        planner.write_report(report, result, others)
    figures = report_data(result, others) | {"out": str(out)}
    (print_json if as_json else _print_summary)(figures)


def _capacities(options: list[str]) -> dict[str, int]:
    capacities = {}
    for term in (term for option in options for term in option.split(",")):
        if not (match := re.fullmatch(r"\s*([^=\s]+)\s*=\s*([0-9][0-9_]{0,20})\s*", term)):
            raise typer.BadParameter(
                f"expected RESOURCE=N, as in luts=80000, not {term!r:.40}", param_hint="--capacity"
            )
        capacities[match[1].casefold()] = int(match[2].replace("_", ""))
    return capacities


def _check_resources(capacities: dict[str, int], design: str, resources: tuple[str, ...]) -> None:
    if unknown := capacities.keys() - {resource.casefold() for resource in resources}:
        raise typer.BadParameter(
            f"{design} has {', '.join(resources)}, but no {min(unknown)}", param_hint="--capacity"
        )


def _refuse(options: dict[str, Any], reason: str) -> None:
    for name, value in options.items():
        if value is not None:
            raise typer.BadParameter(reason, param_hint=f"--{name.replace('_', '-')}")


def _check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        check_writable(path)
        if path.resolve() in taken:
            raise ArgumentError(f"{path} is named twice, and would be overwritten")
        taken.add(path.resolve())


def _print_summary(report: dict[str, Any]) -> None:
    from isof.planner._numbers import format_figure

    totals, topology = report["totals"], report["topology"]
    cost = f"{report['objective']} {totals['cost']:,.15g}"
    proof = ", which is optimal" * report["is_optimal"]
    print_line(f"{report['design']['name']} on {topology['name']}: {cost}{proof}")
    rows = [
        ("FPGAs used", f"{totals['fpgas_used']} of {topology['logic_fpgas']}"),
        ("cut", format_figure(totals["cut"])),
        ("steiner", format_figure(totals["steiner"])),
        ("hops", format_figure(totals["hops"])),
        ("most hops", str(totals["max_hops"])),
        ("replicas", f"{totals['replicas']:,}"),
    ]
    for resource, needed in report["design"]["usage"].items():
        if needed:
            fullest = max(
                report["fpgas"],
                key=lambda fpga: fpga["usage"][resource] / max(fpga["capacity"][resource], 1),
            )
            rows.append(
                (
                    f"{resource}, fullest FPGA",
                    f"{fullest['usage'][resource]:,} of {fullest['capacity'][resource]:,}",
                )
            )
    print_table(["measure", "value"], rows, numeric=True)
    print_line(f"Wrote {report['out']}")
