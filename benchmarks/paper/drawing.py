"""A record as one SVG file, with a plot for each panel that asks for one."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..plots import MARKERS, save_svg
from .record import Line, Panel, Record, Source
from .tables import number

_WIDTH_INCHES = 8
_PLAIN_NUMBERS = "{x:,.10g}"
_BAR_COLOURS = {Source.SOFTWARE: "C0", Source.SIMULATION: "C1", Source.PAPER: "0.45"}


def draw(record: Record, file: Path) -> None:
    panels = [panel for panel in record.panels if panel.plot]
    heights = [0.8 + 0.3 * len(each.lines) if _has_bars(each) else 2.5 for each in panels]
    figure = Figure(figsize=(_WIDTH_INCHES, sum(heights)), layout="constrained")
    # In figures of their own, so that one's long labels don't narrow the others.
    parts = figure.subfigures(len(panels), squeeze=False, height_ratios=heights)
    for panel, part in zip(panels, parts.flat, strict=True):
        axes = part.add_subplot()
        part.suptitle(panel.title, fontsize="medium")
        (_bars if _has_bars(panel) else _curves)(axes, panel)
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
    save_svg(figure, file)


def _has_bars(panel: Panel) -> bool:
    return panel.plot in ("bars", "log bars")


def _label(line: Line) -> str:
    return f"{line.name} ({line.source})"


def _curves(axes: Axes, panel: Panel) -> None:
    baseline = next((line.medians for line in panel.lines if line.name == panel.baseline), {})
    for index, line in enumerate(panel.lines):
        is_quoted = line.source is Source.PAPER
        axes.plot(
            [panel.columns.index(column) for column in line.medians],
            [value / baseline.get(column, 1) for column, value in line.medians.items()],
            label=_label(line),
            color="black" if is_quoted else f"C{index}",
            linestyle="--" if is_quoted else "-",
            marker=MARKERS[index % len(MARKERS)],
            markersize=4,
        )
    axes.set_xticks(range(len(panel.columns)), panel.columns)
    axes.set_xlabel(panel.columns_are)
    axes.set_ylabel(f"Ratio to {panel.baseline}" if baseline else panel.unit)
    if panel.plot == "log curves":
        axes.set_yscale("log")
    else:
        axes.set_ylim(0, 1.1 * axes.dataLim.ymax)
    axes.yaxis.set_major_formatter(_PLAIN_NUMBERS)
    axes.grid(alpha=0.3)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small")


def _bars(axes: Axes, panel: Panel) -> None:
    values = [line.medians[panel.columns[0]] for line in panel.lines]
    bars = axes.barh(
        list(map(_label, panel.lines)),
        values,
        color=[_BAR_COLOURS[line.source] for line in panel.lines],
    )
    labels = [number(value, line.source) for value, line in zip(values, panel.lines, strict=True)]
    axes.bar_label(bars, labels, padding=3, fontsize="small")
    if panel.plot == "log bars":
        axes.set_xscale("log")
        axes.set_xlim(min(values) / 10, max(values) * 3)
    else:
        axes.margins(x=0.12)
    axes.xaxis.set_major_formatter(_PLAIN_NUMBERS)
    axes.invert_yaxis()
    axes.tick_params(labelsize="small")
    axes.set_xlabel(panel.unit or panel.columns[0])
