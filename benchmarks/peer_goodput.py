"""Each peer's goodput through the rig, in a bounded time.

A peer that collapses would need minutes for one transfer. So at a limit it is credited with what
it has delivered by then; the loss is lifted, and the rest arrives to be checked.
"""

import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from . import sockets
from .errors import BenchmarkError
from .flows import window_gbps
from .libfabric import Writer
from .results import gbps
from .rig import Loss, Rig
from .rounds import Settings
from .ucx import Ucx

NAMES = _CUBIC, _BBR, _UCX, _LIBFABRIC = "TCP cubic", "TCP BBR", "UCX put", "libfabric rxd"

_LIMIT_S = 1
_START_TIMEOUT_S = 20


def open_all(
    rig: Rig, settings: Settings, size_bytes: int, stack: ExitStack
) -> dict[str, Callable[[Loss], float]]:
    """For each peer that is installed, a function that gives its Gbps under a loss."""
    peers: dict[str, Callable[[Loss], float]] = {}
    for name, algorithm in ((_CUBIC, "cubic"), (_BBR, "bbr")):
        stream = sockets.stream(rig.link, "tcp", size_bytes, algorithm=algorithm)
        peers[name] = partial(_tcp_gbps, rig, stack.enter_context(stream), size_bytes)
    if settings.ucx:
        peers[_UCX] = partial(_ucx_gbps, rig, settings.ucx, size_bytes)
    if settings.libfabric:
        writer = stack.enter_context(settings.libfabric.writer(rig.link, size_bytes))
        peers[_LIBFABRIC] = partial(_libfabric_gbps, rig, writer)
    return peers


def _tcp_gbps(rig: Rig, stream: sockets.Stream, size_bytes: int, loss: Loss) -> float:
    before_bytes = sockets.tcp_received_bytes(rig.link.server)
    with rig.losing(loss):
        stream.start()
        start = time.perf_counter()
        stream.ends_within(_LIMIT_S)
        waited_s = time.perf_counter() - start
        # Read after the clock, so that the delay counts in the peer's favour.
        delivered_bytes = sockets.tcp_received_bytes(rig.link.server) - before_bytes
    (whole_s,) = stream.finish()
    # Its own time for the whole leaves out the check, which our wait includes.
    is_whole = delivered_bytes == size_bytes
    return gbps(delivered_bytes, min(waited_s, whole_s) if is_whole else waited_s)


def _libfabric_gbps(rig: Rig, writer: Writer, loss: Loss) -> float:
    with rig.losing(loss):
        delivered_bytes, seconds = writer.write_for(_LIMIT_S)
    writer.finish()
    return gbps(delivered_bytes, seconds)


def _ucx_gbps(rig: Rig, ucx: Ucx, size_bytes: int, loss: Loss) -> float:
    """ucx_perftest can't be cut short, so this takes a window out of a run of puts.

    That spares UCX the start and the tail of a transfer. It runs over BBR, which bears loss best.
    """
    received_bytes = partial(sockets.tcp_received_bytes, rig.link.server)
    under_way_bytes = received_bytes() + size_bytes // 8
    with rig.default_tcp("bbr"), ucx.putting(rig.link, size_bytes):
        deadline = time.monotonic() + _START_TIMEOUT_S
        while received_bytes() < under_way_bytes:
            if time.monotonic() > deadline:
                raise BenchmarkError(f"ucx_perftest was not sending after {_START_TIMEOUT_S} s")
            time.sleep(0.02)
        with rig.losing(loss):
            return window_gbps([received_bytes], _LIMIT_S)[0]
