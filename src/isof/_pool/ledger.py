"""Which slots are leased, and who waits for one."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from .._errors import BusyError, PoolError
from .._sizes import format_size


@dataclass(frozen=True)
class DeviceInfo:
    """One slot of a pool."""

    node: str
    address: str
    slot: int
    kind: str
    memory_bytes: int
    state: Literal["free", "leased"] = "free"


@dataclass(frozen=True, eq=False)
class Wish:
    count: int
    node: str | None = None
    kind: str | None = None
    memory_bytes: int = 0

    def accepts(self, device: DeviceInfo) -> bool:
        return (
            self.node in (None, device.node, device.address)
            and self.kind in (None, device.kind)
            and self.memory_bytes <= device.memory_bytes
        )

    def __str__(self) -> str:
        return (
            f"{self.count} {self.kind + ' ' if self.kind else ''}device{'s' * (self.count != 1)}"
            + (f" on node {self.node}" if self.node else "")
            + (f" with {format_size(self.memory_bytes)} of memory" if self.memory_bytes else "")
        )


def choose(wish: Wish, free: Sequence[DeviceInfo], ahead: Sequence[Wish]) -> list[DeviceInfo]:
    """All the devices wished for, or none. Earlier wishes have the first claim."""
    usable = [d for d in free if wish.accepts(d) and not any(w.accepts(d) for w in ahead)]
    return usable[: wish.count] if len(usable) >= wish.count else []


class Ledger:
    def __init__(self, devices: Sequence[DeviceInfo]) -> None:
        self._devices = devices
        self._leased: set[DeviceInfo] = set()
        self._queue: list[Wish] = []
        self._is_closed = False
        self._changed = threading.Condition()

    def devices(self) -> list[DeviceInfo]:
        with self._changed:
            return [replace(d, state="leased") if d in self._leased else d for d in self._devices]

    def take(self, wish: Wish, timeout: float) -> list[DeviceInfo]:
        if not choose(wish, self._devices, []):
            raise PoolError(
                f"the pool can never give {wish}: it has {len(self._devices)}, of which "
                f"{sum(map(wish.accepts, self._devices))} fit; the largest has "
                f"{format_size(max(device.memory_bytes for device in self._devices))} of memory"
            )
        deadline = time.monotonic() + timeout
        with self._changed:
            self._queue.append(wish)
            try:
                while not (chosen := self._choose(wish)):
                    left = min(deadline - time.monotonic(), threading.TIMEOUT_MAX)
                    if left <= 0:
                        raise BusyError(f"the pool had no {wish} free within {timeout:g} s")
                    self._changed.wait(left)
            finally:
                self._queue.remove(wish)
                self._changed.notify_all()
            self._leased.update(chosen)
            return chosen

    def give_back(self, device: DeviceInfo) -> None:
        with self._changed:
            self._leased.discard(device)
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _choose(self, wish: Wish) -> list[DeviceInfo]:
        if self._is_closed:
            raise PoolError("the pool is closed")
        free = [device for device in self._devices if device not in self._leased]
        return choose(wish, free, self._queue[: self._queue.index(wish)])
