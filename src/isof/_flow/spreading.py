"""Deals items out to conveyors that do the same work, and gives the results back in order."""

import concurrent.futures
import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from .._errors import (
    ArgumentError,
    IsofError,
    LeaseEndedError,
    RestartedError,
    UnreachableError,
)
from .conveyor import Conveyor, Values

LOST = (UnreachableError, RestartedError, LeaseEndedError)

# An item may itself be what ends the nodes that it reaches.
_MOST_LOSSES_OF_AN_ITEM = 4
# Of the items in flight: how far the others may get ahead of a slow one, whose results must wait.
_LEAD = 4


class Spread:
    """One stream. After a failure it takes no more items, and raises once those before are out."""

    def __init__(
        self,
        conveyors: list[Conveyor],
        items: Iterator[Mapping[str, object]],
        on_loss: Callable[[Conveyor, IsofError], None],
        is_whole: Callable[[Values], bool],
    ) -> None:
        """`on_loss` changes `conveyors`, or raises. An item whose result isn't whole is redone."""
        self._conveyors, self._items = conveyors, items
        self._on_loss, self._is_whole = on_loss, is_whole
        self._taken = self._given = 0
        self._has_more = True
        self._redo: list[tuple[int, Values]] = []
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
            if not (taken := heapq.heappop(self._redo) if self._redo else self._take(conveyor)):
                return
            try:
                flight = conveyor.plan(*taken)
            except ArgumentError as error:
                self._fail(taken[0], ArgumentError(f"item {taken[0]}: {error}"))
                continue
            with self._guarding(conveyor):
                conveyor.put(flight)

    def _take(self, conveyor: Conveyor) -> tuple[int, Values] | None:
        lead = _LEAD * conveyor.capacity * len(self._conveyors)
        if not self._has_more or self._taken - self._given >= lead:
            return None
        index = self._taken
        try:
            item = next(self._items)
        except StopIteration:
            self._has_more = False
            return None
        except Exception as error:
            self._fail(index, error)
            return None
        try:
            admitted = conveyor.admit(item)
        except ArgumentError as error:
            self._fail(index, ArgumentError(f"item {index}: {error}"))
            return None
        self._taken += 1
        return index, admitted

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
                    self._results[flight.index] = result
                else:
                    heapq.heappush(self._redo, (flight.index, flight.item))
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
                self._losses[flight.index] += 1
                if self._losses[flight.index] < _MOST_LOSSES_OF_AN_ITEM:
                    heapq.heappush(self._redo, (flight.index, flight.item))
                else:
                    times = f"item {flight.index} was on {_MOST_LOSSES_OF_AN_ITEM} lost devices"
                    self._fail(flight.index, type(error)(f"{times}; the last: {error}"))
        except IsofError as error:
            self._stop(conveyor, error)

    def _stop(self, conveyor: Conveyor, error: IsofError) -> None:
        self._stopped.append(conveyor)
        self._fail(min(flight.index for flight in conveyor.flights), error)

    def _fail(self, index: int, error: Exception) -> None:
        self._failures[index] = error
        self._has_more = False
