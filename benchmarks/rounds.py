"""Taking turns, so that a noisy machine slows every contender alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from .libfabric import Libfabric
from .ucx import Ucx

Name = TypeVar("Name")
Sample = TypeVar("Sample")


@dataclass(frozen=True)
class Settings:
    """What the command line chose, for every row."""

    quick: bool
    rounds: int
    ucx: Ucx | None
    libfabric: Libfabric | None = None


def alternate(
    contenders: Mapping[Name, Callable[[], Sample]], rounds: int
) -> dict[Name, list[Sample]]:
    """Sample each contender once per round. The order rotates, so that none is always first."""
    names = list(contenders)
    samples: dict[Name, list[Sample]] = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            samples[name].append(contenders[name]())
    return samples
