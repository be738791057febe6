"""Records into a page: the text between an experiment's two markers, and its plot."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ..errors import BenchmarkError
from .drawing import draw
from .record import Record
from .tables import section

PAGE = Path(__file__).resolve().parents[2] / "docs" / "evaluation.md"


def require_markers(page: Path, names: Iterable[str]) -> None:
    text = page.read_text("utf-8")
    for name in names:
        begin, end = _markers(name)
        if text.count(begin) != 1 or text.count(end) != 1 or text.find(end) < text.find(begin):
            raise BenchmarkError(f"{page} must have {begin} and then {end}, once each")


def publish(page: Path, records: Sequence[Record]) -> None:
    """The plots go into a folder that has the page's name."""
    require_markers(page, (record.name for record in records))
    text, plots = page.read_text("utf-8"), page.with_suffix("")
    plots.mkdir(exist_ok=True)
    for record in records:
        draw(record, plots / f"{record.name}.svg")
        begin, end = _markers(record.name)
        tables = section(record, f"{plots.name}/{record.name}.svg")
        text = f"{text.partition(begin)[0]}{begin}\n\n{tables}\n\n{end}{text.partition(end)[2]}"
    page.write_text(text, "utf-8")


def _markers(name: str) -> tuple[str, str]:
    return f"<!-- begin {name} -->", f"<!-- end {name} -->"
