"""A record as Markdown."""

from ..results import Figure, markdown
from .record import Line, Panel, Record, Source


def section(record: Record, plot: str) -> str:
    """Its tables, a link to `plot`, and where it was measured."""
    picture = f"![{'; '.join(each.title for each in record.panels if each.plot)}]({plot})"
    return "\n\n".join([*map(_table, record.panels), picture, _origin(record)])


def number(value: float, source: Source) -> str:
    if value >= 1000:
        return f"{value:,.0f}"
    # The paper's are quoted with the digits that they have, and a count has no decimals.
    return f"{value:g}" if source is Source.PAPER or value % 1 == 0 else str(Figure([value], ""))


def _table(panel: Panel) -> str:
    def row(line: Line) -> list[str]:
        cells = {column: number(value, line.source) for column, value in line.medians.items()}
        return [line.name, line.source, *(cells.get(column, "") for column in panel.columns)]

    title = f"{panel.title} ({panel.unit})" if panel.unit else panel.title
    return markdown([[title, "From", *panel.columns], *map(row, panel.lines)])


def _origin(record: Record) -> str:
    sentences = [f"Run on {record.machine}, with no FPGA."]
    if record.is_quick:
        sentences.append("**This was a `--quick` run.**")
    is_timed = any(line.source is Source.SOFTWARE for each in record.panels for line in each.lines)
    if record.was_busy and is_timed:
        sentences.append("**The machine was busy with other work, which spoils the timings.**")
    return " ".join(sentences)
