"""Completion time at the sizes of the paper's Table 5, under its regular drop patterns."""

import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import isof

from .. import nodes, sizes
from ..errors import BenchmarkError
from ..payload import Payload
from ..rig import NO_LOSS, Loss, OneIn, Rig
from ..rounds import Settings, alternate
from ..sizes import Size

LOSSES: tuple[Loss, ...] = (NO_LOSS, OneIn(1000), OneIn(100), OneIn(10))
OPERATIONS = ("write", "read")


def under_each_pattern(
    rig: Rig, settings: Settings
) -> dict[Size, dict[Loss, list[tuple[float, float]]]]:
    """Each round's `mean_write_and_read_s`."""
    with nodes.serve(rig.link) as node, node.open() as device:
        return {
            size: _measure(rig, device, size, size.rounds(settings))
            for size in sizes.chosen(settings)
        }


def mean_write_and_read_s(payload: Payload, buffer: isof.Buffer, size: Size) -> tuple[float, float]:
    writes_s, reads_s = payload.write_and_read_pieces_s(buffer, size.size_bytes)
    # A median would leave out the very transfers that lost a packet.
    return statistics.mean(writes_s), statistics.mean(reads_s)


@contextmanager
def really_losing(rig: Rig, loss: Loss) -> Iterator[None]:
    """A pattern that dropped nothing would pass for perfect recovery."""
    with rig.losing(loss):
        yield
        if loss.percent and not (
            rig.losses("to server").dropped and rig.losses("to client").dropped
        ):
            raise BenchmarkError(f"the router was to drop {loss} each way, and didn't")


def _measure(
    rig: Rig, device: isof.Device, size: Size, rounds: int
) -> dict[Loss, list[tuple[float, float]]]:
    payload = Payload(size.round_bytes)
    with payload.allocate_on(device) as buffer:
        payload.write_s(buffer)  # Warms the node's pages.

        def turn(loss: Loss) -> tuple[float, float]:
            with really_losing(rig, loss):
                return mean_write_and_read_s(payload, buffer, size)

        return alternate({loss: partial(turn, loss) for loss in LOSSES}, rounds)
