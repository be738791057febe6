"""Deals items out to conveyors that do the same work, and gives the results back in order."""

import concurrent.futures
import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from .._errors import (
    ArgumentError,
    IsofError,
)
from .conveyor import LOST, Conveyor, Item, Values

Labelled = tuple[str, Mapping[str, object]]

# An item may itself be what ends the nodes that it reaches.
MOST_LOSSES_OF_AN_ITEM = 4
# Of the items in flight: how far the others may get ahead of a slow one, whose results must wait.
_LEAD = 4


class Spread:
    """One stream. After a failure it takes no more items, and raises once those before are out."""

    def __init__(
        self,
        conveyors: list[Conveyor],
        items: Iterator[Labelled],
        on_loss: Callable[[Conveyor, IsofError], None],
        is_whole: Callable[[Values], bool],
    ) -> None:
        """`on_loss` changes `conveyors`, or raises. An item whose result isn't whole is redone."""
        self._conveyors, self._items = conveyors, items
        self._on_loss, self._is_whole = on_loss, is_whole
        self._taken = self._given = 0
        self._has_more = True
        self._redo: list[Item] = []
        self._losses: Counter[int] = Counter()
        self._results: dict[int, Values] = {}
        self._stopped: list[Conveyor] = []
        self._failures: dict[int, Exception] = {}

    def __iter__(self) -> Iterator[Values]:
        while True:
            self._fill()
            if self._given in self._results:
                self._losses.pop(self._given, None)
                self._given += 1
                yield self._results.pop(self._given - 1)
            elif self._given in self._failures:
                raise self._failures[self._given]
            elif self._given == self._taken:
                return
            else:
                self._collect()

    def _working(self) -> list[Conveyor]:
        return [each for each in self._conveyors if each not in self._stopped]

    def _fill(self) -> None:
        while roomy := [each for each in self._working() if len(each.flights) < each.capacity]:
            conveyor = min(roomy, key=lambda each: len(each.flights))
            if not (item := heapq.heappop(self._redo) if self._redo else self._take(conveyor)):
                return
            try:
                flight = conveyor.plan(item)
            except ArgumentError as error:
                self._fail(item.number, ArgumentError(f"{item.label}: {error}"))
                continue
            with self._guarding(conveyor):
                conveyor.put(flight)

    def _take(self, conveyor: Conveyor) -> Item | None:
        lead = _LEAD * conveyor.capacity * len(self._conveyors)
        if not self._has_more or self._taken - self._given >= lead:
            return None
        index = self._taken
        try:
            label, values = next(self._items)
        except StopIteration:
            self._has_more = False
            return None
        except Exception as error:
            self._fail(index, error)
            return None
        try:
            admitted = conveyor.admit(values)
        except ArgumentError as error:
            self._fail(index, ArgumentError(f"{label}: {error}"))
            return None
        self._taken += 1
        return Item(index, label, admitted)

    def _collect(self) -> None:
        busy = [each for each in self._working() if each.flights]
        if not busy:  # What is left to redo has nowhere to go.
            raise self._failures[min(self._failures)]
        awaited = []
        for conveyor in busy:
            with self._guarding(conveyor):
                if future := conveyor.awaited():
                    awaited.append(future)
                    continue
                flight, result = conveyor.take()
                if self._is_whole(result):
                    self._results[flight.item.number] = result
                else:
                    heapq.heappush(self._redo, flight.item)
        if len(awaited) == len(busy):
            concurrent.futures.wait(awaited, return_when=concurrent.futures.FIRST_COMPLETED)

    @contextmanager
    def _guarding(self, conveyor: Conveyor) -> Iterator[None]:
        try:
            yield
        except LOST as error:
            try:
                self._on_loss(conveyor, error)
            except IsofError as final:
                self._stop(conveyor, final)
                return
            for flight in conveyor.flights:
                self._losses[flight.item.number] += 1
                if self._losses[flight.item.number] < MOST_LOSSES_OF_AN_ITEM:
                    heapq.heappush(self._redo, flight.item)
                else:
                    times = f"{flight.item.label} was on {MOST_LOSSES_OF_AN_ITEM} lost devices"
                    self._fail(flight.item.number, type(error)(f"{times}; the last: {error}"))
        except IsofError as error:
            self._stop(conveyor, error)

    def _stop(self, conveyor: Conveyor, error: IsofError) -> None:
        self._stopped.append(conveyor)
        self._fail(min(flight.item.number for flight in conveyor.flights), error)

    def _fail(self, index: int, error: Exception) -> None:
        self._failures[index] = error
        self._has_more = False
