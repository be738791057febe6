"""Taking turns, so that a noisy machine slows every contender alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from .ucx import Ucx

Sample = TypeVar("Sample")


@dataclass(frozen=True)
class Settings:
    """What the command line chose, for every row."""

    quick: bool
    ucx: Ucx | None

    @property
    def rounds(self) -> int:
        return 3 if self.quick else 7


def alternate(
    contenders: Mapping[str, Callable[[], Sample]], rounds: int
) -> dict[str, list[Sample]]:
    """Sample each contender once per round. The order rotates, so that none is always first."""
    names = list(contenders)
    samples: dict[str, list[Sample]] = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            samples[name].append(contenders[name]())
    return samples
