"""Figures, the targets that they are held to, and their forms in Markdown and JSON."""

import math
import operator
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal

MB = 1 << 20
GB = 1 << 30

_RELATIONS = {">": operator.gt, "≥": operator.ge, "≤": operator.le, "<": operator.lt}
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
        return f"{value.strip()} ({self.label})" if self.label else value.strip()


@dataclass(frozen=True)
class Result:
    """A line of the table. The limit is on the ratio to the peer, or with no peer on the figure."""

    work: str
    isof: Figure
    relation: Literal[">", "≥", "≤", "<"] | None = None  # None: reported, with no target.
    limit: float = 0
    peer: Figure | None = None
    details: Mapping[str, object] = field(default_factory=dict)
    times_lower: bool = False  # The ratio is the peer's figure to ISOF's.

    @property
    def ratio(self) -> float | None:
        if self.peer is None or self.peer.median is None or self.isof.median is None:
            return None
        if self.times_lower:
            return self.peer.median / self.isof.median
        return self.isof.median / self.peer.median if self.peer.median else math.inf

    @property
    def holds(self) -> bool | None:
        value = self.ratio if self.peer else self.isof.median
        if value is None or self.relation is None:
            return None
        return bool(_RELATIONS[self.relation](value, self.limit))

    def as_json(self) -> dict[str, object]:
        return {**asdict(self), "ratio": self.ratio, "holds": self.holds}


@dataclass(frozen=True)
class Curves:
    """A table of its own: each line has a figure under each kind of loss."""

    name: str
    title: str
    loss_percent: Mapping[str, float]  # By column.
    lines: Mapping[str, Sequence[Figure]]


Findings = Sequence[Result | Curves]


def gbps(size_bytes: float, seconds: float) -> float:
    return size_bytes * 8 / seconds / 1e9


def microseconds(seconds: Sequence[float], label: str = "") -> Figure:
    return Figure([each * 1e6 for each in seconds], "µs", label)


def percentile_99(samples: Sequence[float]) -> float:
    """By nearest rank, so that it is a time that was seen and not one between two."""
    return sorted(samples)[math.ceil(0.99 * len(samples)) - 1]


def _rounded(value: float) -> str:
    """Three significant digits, or three decimals, and never an exponent."""
    decimals = 2 - math.floor(math.log10(value)) if value > 0 else 0
    return f"{value:.{min(max(decimals, 0), 3)}f}"


def _cells(result: Result) -> list[str]:
    unit = _TIMES if result.peer else result.isof.unit
    target = f"{result.relation} {result.limit:g} {unit}{' lower' * result.times_lower}".strip()
    verdict = {True: "yes", False: "**no**", None: "unknown"}[result.holds]
    return [
        result.work,
        str(result.isof),
        str(result.peer or ""),
        "" if result.ratio is None else f"{result.ratio:.2f}",
        *((target, verdict) if result.relation else ("none", "")),
    ]


def markdown_table(results: Sequence[Result]) -> str:
    return markdown([["Work", "ISOF", "Peer", "Ratio", "Target", "Holds"], *map(_cells, results)])


def markdown_curves(curves: Curves) -> str:
    lines = [[name, *map(str, figures)] for name, figures in curves.lines.items()]
    return markdown([[curves.title, *curves.loss_percent], *lines])


def markdown(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
