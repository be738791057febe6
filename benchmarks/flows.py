"""Transfers that run side by side, measured over a window in which all of them are busy."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Literal

import isof

from .payload import Payload
from .results import gbps

Operation = Literal["write", "read"]

# Progress is known only by whole transfers, so a flow is many, queued deep enough to leave no gap.
_PIECE_BYTES = 256 << 10
_QUEUED = 16


class Flow:
    """A device that writes or reads until it is stopped, or has moved `size_bytes`."""

    def __init__(self, device: isof.Device, operation: Operation, size_bytes: int) -> None:
        self._operation = operation
        self._payload = Payload(size_bytes)
        self._buffer = self._payload.allocate_on(device)
        self._pieces = self._payload.pieces(self._buffer, _PIECE_BYTES)
        self._moved_bytes = 0
        self._payload.write_s(self._buffer)  # Warms the node's pages.

    def moved_bytes(self) -> int:
        return self._moved_bytes

    def prepare(self) -> None:
        self._moved_bytes = 0
        if self._operation == "write":
            self._payload.renew()
        else:
            self._payload.write_s(self._buffer)
            self._payload.spoil()

    def run(self, stop: threading.Event) -> None:
        queued: deque[isof.Future[Any]] = deque()
        pieces = deque(self._pieces)
        while queued or (pieces and not stop.is_set()):
            if pieces and not stop.is_set() and len(queued) < _QUEUED:
                there, here = pieces.popleft()
                start = there.write_async if self._operation == "write" else there.read_async
                queued.append(start(here))
            else:
                queued.popleft().result()
                self._moved_bytes += _PIECE_BYTES

    def check(self) -> None:
        if self._operation == "write":
            self._payload.spoil()
            self._buffer[: self._moved_bytes].read(out=self._payload.array[: self._moved_bytes])
        self._payload.check(self._moved_bytes)


@contextmanager
def running(flows: Sequence[Flow]) -> Iterator[None]:
    """Run prepared flows for the length of the block, each in a thread. Check them afterwards."""
    stop = threading.Event()
    with ThreadPoolExecutor(len(flows)) as threads:
        outcomes = [threads.submit(flow.run, stop) for flow in flows]
        try:
            yield
        finally:
            stop.set()
    for flow, outcome in zip(flows, outcomes, strict=True):
        outcome.result()
        flow.check()


def window_gbps(meters: Sequence[Callable[[], int]], window_s: float) -> list[float]:
    """How fast each count of bytes grows over the next `window_s`."""
    before = [(meter(), time.perf_counter()) for meter in meters]
    time.sleep(window_s)
    after = [(meter(), time.perf_counter()) for meter in meters]
    return [
        gbps(last_bytes - first_bytes, end - start)
        for (first_bytes, start), (last_bytes, end) in zip(before, after, strict=True)
    ]
