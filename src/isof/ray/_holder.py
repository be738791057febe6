"""An actor's side of the work: it holds the leases, and takes new ones when a node is lost."""

import re
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import ray

from .._errors import ArgumentError, IsofError
from .._flow.conveyor import LOST
from .._flow.spreading import MOST_LOSSES_OF_AN_ITEM
from .._pool.pool import Pool
from .._pool.replicas import past_dead_nodes
from ._recipes import Placed
from ._work import Work, checked_work

# A dead actor's devices come back about 10 s later, and its successor may need those very ones.
_SUCCESSION_S = 20
_IDLE_CHECK_S = 1


class Holder:
    def __init__(self, work: Work) -> None:
        self._work = work
        self._pool: Pool | None = None
        self._placed: Placed | None = None
        self._used_at = time.monotonic()
        self._lock = threading.RLock()
        self._closed = threading.Event()
        # Raised from here, it would lose its type, and Ray would never restart the actor.
        self._start_error: IsofError | None = None
        try:
            self.placed(_SUCCESSION_S * _is_restarted_actor())
        except IsofError as error:
            self._start_error = error

    def placed(self, extra_wait_s: float = 0) -> Placed:
        with self._lock:
            if error := self._start_error:
                self._start_error = None
                raise error
            if self._closed.is_set():
                raise ArgumentError("the actor is closed")
            self._placed = self._placed or self._place(extra_wait_s)
            self._used_at = time.monotonic()
            return self._placed

    def outcomes(self, items: Sequence[object], first: int = 0) -> Iterator[Any]:
        """Each item's result or ArgumentError, in order. Any other error is raised.

        `first` is the number by which messages call the first item.
        """
        done = losses = 0
        with self._lock:
            while done < len(items):
                streamer, offset = self.placed().streamer, first + done
                try:
                    for result in streamer.map(items[done:], progress=False):
                        done, losses = done + 1, 0
                        yield result
                except LOST as error:
                    self.give_back()
                    losses += 1
                    if losses == MOST_LOSSES_OF_AN_ITEM:
                        times = f"item {first + done} was on {losses} lost devices"
                        raise type(error)(f"{times}; {_renumbered(error, offset)}") from None
                except ArgumentError as error:
                    done += 1
                    yield _renumbered(error, offset)
                except IsofError as error:
                    raise _renumbered(error, offset) from None
                finally:
                    self._used_at = time.monotonic()

    def results(self, items: Sequence[object]) -> list[Any]:
        outcomes = list(self.outcomes(items))
        for outcome in outcomes:
            if isinstance(outcome, IsofError):
                raise outcome
        return outcomes

    def give_back(self) -> None:
        """End the leases. The next item takes new ones."""
        with self._lock:
            placed, self._placed = self._placed, None
            if placed:
                placed.streamer.close()

    def give_back_when_idle(self, idle_s: float) -> None:
        """For a thread of its own. It returns once the holder is closed."""
        while not self._closed.wait(min(idle_s, _IDLE_CHECK_S)):
            with self._lock:
                if time.monotonic() - self._used_at >= idle_s:
                    self.give_back()

    def close(self) -> None:
        self._closed.set()
        if self._pool:
            self._pool.close()

    def _place(self, extra_wait_s: float) -> Placed:
        recipe = checked_work(self._work)._recipe
        self._pool = self._pool or self._work._connect()
        return past_dead_nodes(partial(recipe.place, self._pool), recipe.timeout_s + extra_wait_s)


def _is_restarted_actor() -> bool:
    if not ray.is_initialized():  # A stage can be tried with no Ray.
        return False
    context = ray.get_runtime_context()
    with warnings.catch_warnings(action="ignore"):  # Ray warns of its own use of an old name.
        return bool(context.get_actor_id() and context.was_current_actor_reconstructed)


def _renumbered(error: IsofError, offset: int) -> IsofError:
    """A pipeline counts from the first item that it was given, and the user from the stream's."""
    number = r"^(item|input) (\d+)\b"
    return type(error)(re.sub(number, lambda at: f"{at[1]} {int(at[2]) + offset}", str(error)))
