"""Figures, the targets that they are held to, and their forms in Markdown and JSON."""

import math
import operator
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal

MB = 1 << 20
GB = 1 << 30

_RELATIONS = {"≥": operator.ge, "≤": operator.le, "<": operator.lt}
_TIMES = "\N{MULTIPLICATION SIGN}"


@dataclass(frozen=True)
class Figure:
    """One sample per round; none if it could not be measured."""

    samples: Sequence[float]
    unit: str
    label: str = ""

    @property
    def median(self) -> float | None:
        return statistics.median(self.samples) if self.samples else None

    def __str__(self) -> str:
        value = "not measured" if self.median is None else f"{_rounded(self.median)} {self.unit}"
        return f"{value} ({self.label})" if self.label else value


@dataclass(frozen=True)
class Result:
    """A line of the table. The limit is on the ratio to the peer, or with no peer on the figure."""

    work: str
    isof: Figure
    relation: Literal["≥", "≤", "<"]
    limit: float
    peer: Figure | None = None
    details: Mapping[str, object] = field(default_factory=dict)

    @property
    def ratio(self) -> float | None:
        if self.peer is None or self.peer.median is None or self.isof.median is None:
            return None
        return self.isof.median / self.peer.median

    @property
    def holds(self) -> bool | None:
        value = self.ratio if self.peer else self.isof.median
        return None if value is None else bool(_RELATIONS[self.relation](value, self.limit))

    def as_json(self) -> dict[str, object]:
        return {**asdict(self), "ratio": self.ratio, "holds": self.holds}


def _rounded(value: float) -> str:
    """Three significant digits, or three decimals, and never an exponent."""
    decimals = 2 - math.floor(math.log10(value)) if value > 0 else 0
    return f"{value:.{min(max(decimals, 0), 3)}f}"


def _cells(result: Result) -> list[str]:
    return [
        result.work,
        str(result.isof),
        str(result.peer or ""),
        "" if result.ratio is None else f"{result.ratio:.2f}",
        f"{result.relation} {result.limit:g} {_TIMES if result.peer else result.isof.unit}",
        {True: "yes", False: "**no**", None: "unknown"}[result.holds],
    ]


def markdown_table(results: Sequence[Result]) -> str:
    rows = [["Work", "ISOF", "Peer", "Ratio", "Target", "Holds"], *map(_cells, results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
