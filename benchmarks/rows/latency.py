"""A register read beside UCX and bare UDP, and an empty kernel run beside a register read."""

import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from .. import nodes, sockets
from ..namespaces import Link
from ..results import Result, microseconds
from ..rounds import Settings, alternate

# The most that ucx_perftest takes its median over.
_CALLS = 2048
# The first argument's register: unlike the control register, a read doesn't change it.
REGISTER = 0x10
_REGISTER_BYTES = 4
_UDP_BYTES = 64


def register_read(link: Link, settings: Settings) -> list[Result]:
    with nodes.serve(link) as node, node.open() as device:
        device.load("add_one")
        contenders: dict[str, Callable[[], float]] = {
            "ISOF": partial(median_s, partial(device.registers.read, REGISTER)),
            "UDP round trip": partial(sockets.udp_round_trip_s, link, _UDP_BYTES, _CALLS),
        }
        if settings.ucx:
            contenders["UCX get"] = partial(
                settings.ucx.get_round_trip_s, link, _REGISTER_BYTES, _CALLS
            )
        seconds = alternate(contenders, settings.rounds)
        details = {"counters": device.counters()}
    work, ours = f"Register read, sealed, {link.name}", microseconds(seconds["ISOF"])
    return [
        Result(work, ours, "≤", limit, microseconds(seconds.get(peer, []), peer), details)
        for peer, limit in (("UCX get", 0.9), ("UDP round trip", 1.6))
    ]


def empty_kernel(link: Link, settings: Settings) -> list[Result]:
    with nodes.serve(link) as node, node.open() as device:
        kernel = device.load("add_one")
        buffer = device.allocate((1,), np.uint32)
        contenders = {
            "run": partial(median_s, partial(kernel, source=buffer, result=buffer, count=0)),
            "read": partial(median_s, partial(device.registers.read, REGISTER)),
        }
        seconds = alternate(contenders, settings.rounds)
        details = {"counters": device.counters()}
    work = f"Empty kernel run, sealed, {link.name}"
    read = microseconds(seconds["read"], "register read")
    return [Result(work, microseconds(seconds["run"]), "≤", 5, read, details)]


def median_s(call: Callable[[], object]) -> float:
    """Time each call by itself, after as many again to warm up, as the peers do."""
    clock = time.perf_counter
    seconds = []
    for _ in range(2 * _CALLS):
        start = clock()
        call()
        seconds.append(clock() - start)
    return statistics.median(seconds[_CALLS:])
