"""A Ray actor that holds leases for as long as it lives."""

import os
from typing import Any, NamedTuple

import ray

from .._errors import IsofError
from ._holder import Holder
from ._work import Work

# Ray's defaults are no restart and no retry. It is the restarts that are bounded, since a call
# uses up retries for as long as Ray has yet to notice that the actor's host is dead.
MAX_RESTARTS = 8


class HeldDevice(NamedTuple):
    lease: str | None
    node: str
    slot: int
    kind: str
    path: str
    sealed: bool


class ActorInfo(NamedTuple):
    """`items` is how many it has answered since it last started."""

    ray_node: str
    pid: int
    devices: list[HeldDevice]
    items: int


@ray.remote(max_restarts=MAX_RESTARTS, max_task_retries=-1)
class Actor:
    """It leases and loads as it starts. If that fails, its first call raises the error."""

    def __init__(self, work: Work) -> None:
        self._holder = Holder(work)
        self._items = 0

    def run(self, item: object) -> Any:
        [result] = self._holder.results([item])
        self._items += 1
        return result

    def run_batch(self, first: int, *items: object) -> tuple[list[Any], IsofError | None]:
        """For `Actors`: each item's result or ArgumentError, and any error that cut them short."""
        outcomes = []
        try:
            for outcome in self._holder.outcomes(items, first):
                outcomes.append(outcome)
                self._items += 1
        except IsofError as error:
            return outcomes, error
        return outcomes, None

    def info(self) -> ActorInfo:
        devices = [
            HeldDevice(each.lease, each.node, each.slot, each.kind, each.path, each.sealed)
            for each in self._holder.placed().streamer.devices
        ]
        return ActorInfo(ray.get_runtime_context().get_node_id(), os.getpid(), devices, self._items)

    def close(self) -> None:
        """End its leases."""
        self._holder.close()

    def __ray_shutdown__(self) -> None:
        self._holder.close()
