"""`isof interconnect`: choose the FPGAs and links for a design."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from isof._cli.design_options import (
    ConstraintsOption,
    DepthOption,
    DesignArgument,
    FixOption,
    TopOption,
)
from isof._cli.options import JsonOption, refuse_given
from isof._cli.output import print_json, print_line, print_table
from isof._destination import check_writable
from isof._terminal import progress

_FIGURES = {
    "hops": "hops",
    "latency, ns": "latency_ns",
    "energy, pJ": "energy_pj",
    "transfer, ns": "transfer_ns",
}


def _file(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text)


def interconnect(
    design_path: DesignArgument,
    catalogue: Annotated[Path, _file("The FPGAs and links to choose from.")],
    metric: Annotated[
        Literal["latency", "hops", "energy", "transfer"],
        typer.Option(help="The measure of communication."),
    ] = "latency",
    budget: Annotated[
        float | None, typer.Option(metavar="USD", min=0, help="Choose the best for this much.")
    ] = None,
    pick: Annotated[
        int | None, typer.Option(metavar="ROW", min=1, help="Choose this row. Default: the knee.")
    ] = None,
    out: Annotated[Path | None, _file("Save the choice, for `isof partition --topology`.")] = None,
    placement: Annotated[Path | None, _file("Save the design's placement on the choice.")] = None,
    plot: Annotated[Path | None, _file("Draw the trade-off: .svg, .png or .pdf.")] = None,
    max_fpgas: Annotated[
        int, typer.Option(metavar="N", min=1, max=256, help="The most that hold logic.")
    ] = 256,
    hop_limit: Annotated[
        int | None, typer.Option(metavar="N", min=0, help="The most hops that a net may take.")
    ] = None,
    refine: Annotated[
        int, typer.Option(metavar="N", min=0, help="How many of the best to partition again.")
    ] = 6,
    effort: Annotated[
        Literal["quick", "normal"], typer.Option(help="Of each partitioning.")
    ] = "quick",
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Of each partitioning.")] = 0,
    fix: FixOption = None,
    constraints: ConstraintsOption = None,
    top: TopOption = None,
    depth: DepthOption = None,
    as_json: JsonOption = False,
) -> None:
    """Choose FPGAs, clusters, relays and links for a design."""
    from isof.planner._catalogue import read_catalogue
    from isof.planner._figures import check_image_path
    from isof.planner._files import read_design, write_placement
    from isof.planner._interconnect import design_interconnect
    from isof.planner._topology_writer import write_topology
    from isof.planner._trade_off_plot import draw_trade_off

    if pick is not None:
        refuse_given({"--budget": budget}, "it can't be combined with --pick")
    if plot:
        check_image_path(plot)
    for path in filter(None, (out, placement)):
        check_writable(path)
    offers = read_catalogue(catalogue)
    design = read_design(design_path, fix=fix, constraints=constraints, top=top, depth=depth)
    with progress(f"weighing interconnects for {design.name}"):
        trade_off = design_interconnect(
            design,
            offers,
            metric=metric,
            max_fpgas=max_fpgas,
            hop_limit=hop_limit,
            refine=refine,
            effort=effort,
            seed=seed,
        )
    front = trade_off.front
    if pick is not None and pick > len(front):
        raise typer.BadParameter(f"the table's last row is {len(front)}", param_hint="--pick")
    chosen = trade_off.choose(budget) if pick is None else front[pick - 1]
    if out:
        write_topology(out, chosen.topology)
    if placement:
        write_placement(placement, design, chosen.topology, chosen.placement)
    if plot:
        draw_trade_off(plot, trade_off, chosen)

    report = {
        "design": design.name,
        "metric": metric,
        "tried": len(trade_off.tried),
        "chosen": front.index(chosen) + 1,
        "front": [{"row": row} | each.summary() for row, each in enumerate(front, 1)],
        "assumed": [link.technology.name for link in offers.links if link.technology.is_assumed],
        "note": offers.note,
    }
    (print_json if as_json else _print_report)(report)


def _print_report(report: dict[str, Any]) -> None:
    from isof.planner._numbers import format_figure

    columns = ["row", "USD", "FPGAs", "clusters", "relays", "local links", "global links"]
    rows = (
        (
            f"{'* ' * (each['row'] == report['chosen'])}{each['row']}",
            format_figure(each["cost_usd"]),
            _counts(each["parts"]),
            _shape(each["clusters"]),
            f"{each['relays']}{' pure' * (not each['relays_hold_logic'])}",
            _counts(each["local_links"]),
            _counts(each["global_links"]),
            *(format_figure(each[key]) for key in _FIGURES.values()),
        )
        for each in report["front"]
    )
    print_table([*columns, *_FIGURES], rows, numeric=True)
    print_line()
    print_line(f"The best by {report['metric']} of {report['tried']:,} tried; * is the choice.")
    if report["assumed"]:
        print_line(f"Assumed: the figures of {', '.join(report['assumed'])}.")
    if report["note"]:
        print_line(report["note"])


def _counts(counts: dict[str, int]) -> str | None:
    return ", ".join(f"{count} {name}" for name, count in sorted(counts.items())) or None


def _shape(sizes: list[int]) -> str:
    """As `hhhs:` takes it."""
    counts = Counter(sorted(sizes, reverse=True))
    return "+".join(f"{count}x{size}" for size, count in counts.items())
