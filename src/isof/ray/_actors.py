"""Deals items out to actors that do the same work, and gives the results back in order."""

import copy
import operator
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack
from typing import Any, Self, cast

import ray

from .._errors import ArgumentError, IsofError
from .._flow.pipeline import check_iterable, checked_count
from .._terminal import progress as show_progress
from ._actor import Actor, ActorInfo
from ._work import Work, checked_work

_CLOSING_S = 10


class Actors:
    """So many actors, once they all hold their leases. The `options` are Ray's, for each."""

    def __init__(self, work: Work, count: int, **options: Any) -> None:
        checked_work(work)
        if not checked_count("count", count):
            raise ArgumentError("count is a whole number from 1 up, not None")
        if not ray.is_initialized():  # Ray would start a cluster of its own.
            raise ArgumentError("this program is not connected to Ray; call ray.init first")
        # Stored once for all, and kept for restarts. As a value, it would go to Ray's tables.
        self._work = ray.put(work)
        chosen = cast(Any, Actor).options(**({"scheduling_strategy": "SPREAD"} | options))
        self.handles: list[Any] = []
        with ExitStack() as stack:
            stack.callback(self.close)
            self.handles.extend(chosen.remote(self._work) for _ in range(count))
            self.info()
            stack.pop_all()

    def info(self) -> list[ActorInfo]:
        """Where each runs, and what it holds."""
        try:
            return list(ray.get([actor.info.remote() for actor in self._open_handles()]))
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, IsofError):
                raise error.cause from None
            raise

    def map(
        self,
        items: Iterable[object],
        *,
        batch_size: int = 1,
        in_flight: int = 4,
        return_errors: bool = False,
        progress: bool = True,
    ) -> Generator[Any, None, None]:
        """Yield each item's result, in order, with `in_flight` batches for each actor under way.

        With `return_errors`, an item that doesn't fit gives its ArgumentError in place of a result.
        """
        check_iterable(items)
        batches = _batches(items, checked_count("batch_size", batch_size) or 1)
        room = (checked_count("in_flight", in_flight) or 1) * len(self._open_handles())
        total = operator.length_hint(items) or None

        def results() -> Generator[Any, None, None]:
            with show_progress("items", total, is_wanted=progress) as advance:
                for outcome in self._outcomes(batches, room):
                    if isinstance(outcome, ArgumentError) and not return_errors:
                        raise outcome
                    advance(1)
                    yield outcome

        return results()

    def close(self) -> None:
        """End the leases and the actors."""
        handles, self.handles = self.handles, []
        if not (handles and ray.is_initialized()):
            return
        try:
            closing = [actor.close.remote() for actor in handles]
            ray.wait(closing, num_returns=len(closing), timeout=_CLOSING_S)
        finally:
            for actor in handles:
                ray.kill(actor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open_handles(self) -> list[Any]:
        if not self.handles:
            raise ArgumentError("the actors are closed")
        return self.handles

    def _outcomes(self, batches: Iterator[list[object]], room: int) -> Iterator[Any]:
        """If a batch can't be taken or sent, that is raised once those before it are out."""
        calls: deque[tuple[Any, int]] = deque()
        taken, failure = 0, None
        while True:
            try:
                while not failure and len(calls) < room and (batch := next(batches, None)):
                    idlest = self._idlest(dict(calls))
                    calls.append((self.handles[idlest].run_batch.remote(taken, *batch), idlest))
                    taken += len(batch)
            except Exception as error:
                failure = error
            if not calls:
                break
            outcomes, ending = ray.get(calls.popleft()[0])
            yield from outcomes
            if ending:
                raise ending
        if failure:
            raise failure

    def _idlest(self, actor_of: dict[Any, int]) -> int:
        _, unfinished = ray.wait(list(actor_of), num_returns=len(actor_of) or 1, timeout=0)
        loads = Counter(actor_of[call] for call in unfinished)
        return min(range(len(self._open_handles())), key=loads.__getitem__)


def _batches(items: Iterable[object], size: int) -> Iterator[list[object]]:
    batch: list[object] = []
    try:
        for item in items:
            # The caller may fill the same array again before the batch is sent.
            is_safe = len(batch) == size - 1 or isinstance(item, ray.ObjectRef)
            batch.append(item if is_safe else copy.deepcopy(item))
            if len(batch) == size:
                yield batch
                batch = []
    except Exception:
        if batch:
            yield batch
        raise
    if batch:
        yield batch
