"""Figure 11: several flows at once, with no loss and with one packet in 100 or 10 dropped."""

import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import isof

from ... import nodes, sizes, usage
from ...errors import BenchmarkError
from ...payload import Payload
from ...results import GB
from ...rig import NO_LOSS, Loss, OneIn, Rig, rig
from ...rounds import alternate
from ...rows.patterns import OPERATIONS, really_losing
from ...sizes import Size
from ..record import Line, Panel
from . import Options

_FLOWS = 4
_SIZES = ("1 MB", "1 GB")
_LOSSES: tuple[Loss, ...] = (NO_LOSS, OneIn(100), OneIn(10))


class Flows:
    """A transfer of its own data on each device, all started together."""

    def __init__(self, buffers: Sequence[isof.Buffer], threads: ThreadPoolExecutor) -> None:
        self._flows = [(buffer, Payload(buffer.nbytes)) for buffer in buffers]
        self._threads = threads
        for buffer, payload in self._flows:
            payload.write_s(buffer)  # Warms the node's pages.

    def write_and_read_s(self) -> tuple[float, float]:
        for _, payload in self._flows:
            payload.renew()
        write_s = self._mean_s([partial(there.write, here.array) for there, here in self._flows])
        for _, payload in self._flows:
            payload.spoil()
        read_s = self._mean_s([partial(there.read, here.array) for there, here in self._flows])
        for _, payload in self._flows:
            payload.check()
        return write_s, read_s

    def _mean_s(self, transfers: Sequence[Callable[[], object]]) -> float:
        """From the common start, so that a flow that waits for a core pays for it."""
        start = time.perf_counter()

        def completion_s(transfer: Callable[[], object]) -> float:
            transfer()
            return time.perf_counter() - start

        return statistics.mean(self._threads.map(completion_s, transfers))


def measure(options: Options) -> list[Panel]:
    chosen = [size for size in sizes.chosen(options.settings) if size.name in _SIZES]
    needed_bytes = 2 * _FLOWS * chosen[-1].size_bytes
    if usage.available_bytes() < needed_bytes:
        raise BenchmarkError(f"the flows need {needed_bytes / GB:g} GB of memory; try --quick")
    with rig() as network, nodes.serve(network.link, slots=_FLOWS) as node, ExitStack() as stack:
        devices = [stack.enter_context(node.open()) for _ in range(_FLOWS)]
        by_size = {
            size: _under_loss(network, devices, size, size.rounds(options.settings))
            for size in chosen
        }

    def line(by_loss: dict[Loss, list[tuple[float, float]]], index: int) -> Line:
        samples = {str(loss): [1e3 * pair[index] for pair in by_loss[loss]] for loss in _LOSSES}
        return Line(OPERATIONS[index].capitalize(), samples)

    return [
        Panel(
            f"Mean completion time, {_FLOWS} flows of {size.name}",
            "ms",
            [line(by_loss, index) for index in range(len(OPERATIONS))],
            "curves",
        )
        for size, by_loss in by_size.items()
    ]


def _under_loss(
    network: Rig, devices: Sequence[isof.Device], size: Size, rounds: int
) -> dict[Loss, list[tuple[float, float]]]:
    with ExitStack() as stack:
        buffers = [stack.enter_context(each.allocate(size.size_bytes, "uint8")) for each in devices]
        flows = Flows(buffers, stack.enter_context(ThreadPoolExecutor(len(devices))))

        def turn(loss: Loss) -> tuple[float, float]:
            with really_losing(network, loss):
                pairs = [flows.write_and_read_s() for _ in range(size.transfers)]
            writes_s, reads_s = zip(*pairs, strict=True)
            return statistics.mean(writes_s), statistics.mean(reads_s)

        return alternate({loss: partial(turn, loss) for loss in _LOSSES}, rounds)
