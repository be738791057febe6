"""What an experiment found, with every sample, and its form on disk."""

import statistics
from enum import StrEnum
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError
from pydantic.dataclasses import dataclass

from ..errors import BenchmarkError

# By the name of a column: one sample for each round.
Samples = dict[str, list[float]]


class Source(StrEnum):
    SOFTWARE = "software"
    SIMULATION = "simulation"
    PAPER = "the paper's hardware"


@dataclass(frozen=True)
class Line:
    name: str
    samples: Samples
    source: Source = Source.SOFTWARE

    @property
    def medians(self) -> dict[str, float]:
        return {column: statistics.median(each) for column, each in self.samples.items()}


@dataclass(frozen=True)
class Panel:
    """A table and its plot. Bars show the first column; with a `baseline`, curves are ratios."""

    title: str
    unit: str
    lines: list[Line]
    plot: Literal["curves", "log curves", "bars", "log bars"] | None
    columns_are: str = ""
    baseline: str | None = None  # The name of a line.

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for line in self.lines for column in line.samples))


class Record(BaseModel):
    version: Literal[1] = 1
    name: str
    machine: str
    is_quick: bool
    was_busy: bool
    wall_s: float
    cpu_s: float
    panels: list[Panel] = Field(min_length=1)

    def save(self, folder: Path) -> None:
        file_of(self.name, folder).write_text(self.model_dump_json(indent=1) + "\n", "utf-8")

    @staticmethod
    def load(name: str, folder: Path) -> "Record":
        file = file_of(name, folder)
        try:
            return Record.model_validate_json(file.read_bytes())
        except ValidationError:
            raise BenchmarkError(f"{file} is not a record of `benchmarks.paper`") from None


def file_of(name: str, folder: Path) -> Path:
    return folder / f"{name}.json"
