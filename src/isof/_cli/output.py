"""Lines, tables, JSON and progress. Nothing that is passed in is read as Rich markup."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence

from isof._terminal import printable


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def format_labels(labels: Mapping[str, str]) -> str | None:
    return ",".join(f"{key}={value}" for key, value in sorted(labels.items())) or None


def print_error(message: str) -> None:
    print(f"isof: {printable(message)}", file=sys.stderr)


def print_line(text: str = "") -> None:
    print(printable(text), flush=True)


def print_json(report: object) -> None:
    print(json.dumps(report, indent=2), flush=True)


def print_table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], *, numeric: bool = False
) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for column in columns:
        table.add_column(Text(column), justify="right" if numeric else "left")
    for row in rows:
        table.add_row(*(Text("-" if cell is None else printable(str(cell))) for cell in row))
    # Fitting a narrow terminal or a pipe would cut digits off.
    Console(width=1000).print(table)


def print_log(text: str) -> None:
    """What a kernel or a node's tools printed, which may not steer the terminal."""
    for line in text.splitlines():
        print(printable(line.expandtabs()), file=sys.stderr)
