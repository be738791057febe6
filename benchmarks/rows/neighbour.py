"""A register read while the user of another slot moves 256 MB."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import isof

from .. import nodes
from ..errors import BenchmarkError
from ..flows import Operation
from ..payload import Payload
from ..results import MB, Findings, Result, microseconds, percentile_99
from ..rig import Rig
from ..rounds import Settings, alternate
from .latency import REGISTER

_SIZE_BYTES = 256 * MB
_VALUE = 0x1234_5678
# Back-to-back reads would crowd into the moments when the node is free, and flatter it.
_PAUSE_S = 0.0005
_ALONE_S = 0.4


def register_beside_bulk(rig: Rig, settings: Settings) -> Findings:
    payload = Payload(_SIZE_BYTES)
    with nodes.serve(rig.link, slots=2) as node, node.open() as device, node.open() as other:
        device.load("add_one")
        device.registers.write(REGISTER, _VALUE)
        buffer = payload.allocate_on(other)
        payload.write_s(buffer)  # Warms the node's pages.

        def alone() -> list[float]:
            end = time.monotonic() + _ALONE_S
            return _reads_s(device, until=lambda: time.monotonic() > end)

        def beside(operation: Operation) -> list[float]:
            if operation == "write":
                payload.renew()
                bulk: isof.Future[Any] = buffer.write_async(payload.array)
            else:
                payload.write_s(buffer)
                payload.spoil()
                bulk = buffer.read_async(payload.array)
            seconds = _reads_s(device, until=bulk.done)
            bulk.result()
            if operation == "write":
                payload.read_s(buffer)
            else:
                payload.check()
            return seconds

        contenders: dict[str, Callable[[], list[float]]] = {
            "alone": alone,
            "write": partial(beside, "write"),
            "read": partial(beside, "read"),
        }
        rounds = alternate(contenders, settings.rounds)

    summaries: dict[str, Callable[[list[float]], float]] = {
        "median": statistics.median,
        "p99": percentile_99,
    }
    return [
        Result(
            f"Register read beside another user's {operation}, {name}",
            microseconds(list(map(summary, rounds[operation]))),
            peer=microseconds(list(map(summary, rounds["alone"])), "alone"),
        )
        for operation in ("write", "read")
        for name, summary in summaries.items()
    ]


def _reads_s(device: isof.Device, until: Callable[[], bool]) -> list[float]:
    seconds: list[float] = []
    while not (seconds and until()):
        time.sleep(_PAUSE_S)
        start = time.perf_counter()
        value = device.registers.read(REGISTER)
        seconds.append(time.perf_counter() - start)
        if value != _VALUE:
            raise BenchmarkError(f"the register holds {_VALUE:#x}, and was read as {value:#x}")
    return seconds
