"""The free slots, in the order in which to give them out."""

import bisect
from collections.abc import Iterator
from typing import Generic, TypeVar

Slot = TypeVar("Slot")
Rank = tuple[int, ...]  # No two slots have the same.


class FreeSlots(Generic[Slot]):
    def __init__(self) -> None:
        self._ranks: dict[Slot, Rank] = {}
        self._ordered: list[Slot] = []
        self._new: set[Slot] = set()

    def add(self, slot: Slot, rank: Rank) -> None:
        self._ranks[slot] = rank
        bisect.insort(self._ordered, slot, key=self._ranks.__getitem__)
        self._new.add(slot)

    def discard(self, slot: Slot) -> None:
        if slot in self._ranks:
            rank_of = self._ranks.__getitem__
            del self._ordered[bisect.bisect_left(self._ordered, rank_of(slot), key=rank_of)]
            del self._ranks[slot]
            self._new.discard(slot)

    def take_new(self) -> set[Slot]:
        """Those added since the last call."""
        new, self._new = self._new, set()
        return new

    def __contains__(self, slot: Slot) -> bool:
        return slot in self._ranks

    def __iter__(self) -> Iterator[Slot]:
        return iter(self._ordered)

    def __len__(self) -> int:
        return len(self._ordered)
