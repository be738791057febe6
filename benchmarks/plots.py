"""Draw goodput and completion time against loss, from `python -m benchmarks.fabric --json FILE`."""

import argparse
import csv
import json
import statistics
import sys
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .errors import BenchmarkError

# By the name of a line: its value at each percentage of loss.
Lines = Mapping[str, Mapping[float, float]]

_GOODPUT, _COMPLETION = "Goodput (Gbps)", "Completion time (ms)"
_SIMULATED = {"goodput_gbps": _GOODPUT, "completion_ms": _COMPLETION}
MARKERS = "osD^vP"


def draw(report: Path, directory: Path, simulation: Path | None = None) -> list[Path]:
    """Draw each figure that there is data for, and return the files."""
    measured = _read_report(report)
    figures = {}
    if "goodput" in measured:
        title = "256 MB at MTU 1500, software node"
        figures["goodput"] = _figure(title, {_GOODPUT: measured["goodput"]})
    if simulation:
        figures["simulation"] = _figure("Simulation, in virtual time", _read_simulation(simulation))
    if not figures:
        raise BenchmarkError(f"{report} has nothing to draw; measure the row peers")

    directory.mkdir(parents=True, exist_ok=True)
    files = [directory / f"{name}.svg" for name in figures]
    for file, figure in zip(files, figures.values(), strict=True):
        save_svg(figure, file)
    return files


def save_svg(figure: Figure, file: Path) -> None:
    # Text stays text, which keeps the files small, and equal data gives equal files.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "isof"}):
        figure.savefig(file, metadata={"Date": None})


def _read_report(file: Path) -> dict[str, Lines]:
    try:
        return {
            name: _medians(each) for name, each in json.loads(file.read_text())["curves"].items()
        }
    except (KeyError, TypeError, ValueError):
        raise BenchmarkError(f"{file} is not a report of `python -m benchmarks.fabric`") from None


def _medians(curves: Any) -> Lines:
    percents = curves["loss_percent"].values()
    return {
        name: {
            percent: statistics.median(figure["samples"])
            for percent, figure in zip(percents, figures, strict=True)
        }
        for name, figures in curves["lines"].items()
        if all(figure["samples"] for figure in figures)  # A peer that was not installed has none.
    }


def _read_simulation(file: Path) -> Mapping[str, Lines]:
    panels: dict[str, dict[str, dict[float, float]]] = defaultdict(lambda: defaultdict(dict))
    rows = csv.DictReader(file.read_text().splitlines())
    try:
        for row in rows:
            for column, label in _SIMULATED.items():
                panels[label][row["scheme"]][float(row["loss_percent"])] = float(row[column])
    except (KeyError, TypeError, ValueError):
        columns = ",".join(("scheme", "loss_percent", *_SIMULATED))
        raise BenchmarkError(f"line {rows.line_num} of {file} doesn't fit {columns}") from None
    if not panels:
        raise BenchmarkError(f"{file} has no rows")
    return panels


def _figure(title: str, panels: Mapping[str, Lines]) -> Figure:
    figure = Figure(figsize=(4 + 3 * len(panels), 3.8), layout="constrained")
    figure.suptitle(title, fontsize="medium")
    for number, (label, lines) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(1, len(panels), number)
        _plot(axes, label, lines)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small")
    return figure


def _plot(axes: Axes, label: str, lines: Lines) -> None:
    percents = sorted({percent for line in lines.values() for percent in line})
    # A read is drawn as its write is, but dashed.
    families = list(dict.fromkeys(name.replace("read", "write") for name in lines))
    for name, line in lines.items():
        family = families.index(name.replace("read", "write"))
        axes.plot(
            *zip(*sorted(line.items()), strict=True),
            label=name,
            color=f"C{family}",
            marker=MARKERS[family % len(MARKERS)],
            markersize=4,
            linestyle="--" if "read" in name else "-",
        )
    # Logarithmic, yet with a place for no loss at all.
    axes.set_xscale("symlog", linthresh=min(filter(None, percents), default=1), linscale=0.5)
    axes.set_xticks(percents, [f"{percent:g}" for percent in percents])
    axes.set_xlabel("Packets lost in each direction (%)")
    axes.set_ylabel(label)
    if label == _COMPLETION:
        axes.set_yscale("log")
    else:
        axes.set_ylim(bottom=0)
    axes.minorticks_off()
    axes.grid(alpha=0.3)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.plots", description=__doc__)
    parser.add_argument("report", type=Path, metavar="FILE.json")
    parser.add_argument("directory", type=Path, metavar="OUTDIR", help="where the SVG files go")
    parser.add_argument(
        "--simulation",
        type=Path,
        metavar="FILE.csv",
        help=f"also draw these columns: scheme,loss_percent,{','.join(_SIMULATED)}",
    )
    arguments = parser.parse_args()
    try:
        print(*draw(arguments.report, arguments.directory, arguments.simulation), sep="\n")
    except (BenchmarkError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
