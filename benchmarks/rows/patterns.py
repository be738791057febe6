"""Completion time at the sizes of the paper's Table 5, under its regular drop patterns."""

import statistics
from functools import partial

import isof

from .. import nodes
from ..payload import Payload
from ..results import GB, MB, Curves, Figure, Findings
from ..rig import NO_LOSS, Loss, OneIn, Rig
from ..rounds import Settings, alternate

_LOSSES: tuple[Loss, ...] = (NO_LOSS, OneIn(1000), OneIn(100), OneIn(10))
# By name: the bytes of a transfer, and enough transfers for even the rarest drop to hit some.
_SIZES = {
    "4 B": (4, 2048),
    "1 KB": (1024, 2048),
    "1 MB": (MB, 32),
    "10 MB": (10 * MB, 4),
    "100 MB": (100 * MB, 1),
    "1 GB": (GB, 1),
}
# A transfer of 1 GB is long enough to average out short disturbances by itself.
_MOST_ROUNDS_OF_1_GB = 2


def completion_time(rig: Rig, settings: Settings) -> Findings:
    lines: dict[str, list[Figure]] = {}
    with nodes.serve(rig.link) as node, node.open() as device:
        for name, (size_bytes, count) in _SIZES.items():
            if size_bytes == GB and settings.quick:
                continue
            rounds = (
                min(settings.rounds, _MOST_ROUNDS_OF_1_GB) if size_bytes == GB else settings.rounds
            )
            by_loss = _measure(rig, device, size_bytes, count, rounds)
            for index, operation in enumerate(("write", "read")):
                lines[f"{name} {operation}"] = [
                    Figure([1e3 * pair[index] for pair in by_loss[loss]], "ms") for loss in _LOSSES
                ]
    columns = {str(loss): loss.percent for loss in _LOSSES}
    return [Curves("completion", "Mean completion time, sealed", columns, lines)]


def _measure(
    rig: Rig, device: isof.Device, size_bytes: int, count: int, rounds: int
) -> dict[Loss, list[tuple[float, float]]]:
    payload = Payload(size_bytes * count)
    with payload.allocate_on(device) as buffer:
        payload.write_s(buffer)  # Warms the node's pages.

        def turn(loss: Loss) -> tuple[float, float]:
            with rig.losing(loss):
                writes_s, reads_s = payload.write_and_read_pieces_s(buffer, size_bytes)
            # A median would leave out the very transfers that lost a packet.
            return statistics.mean(writes_s), statistics.mean(reads_s)

        return alternate({loss: partial(turn, loss) for loss in _LOSSES}, rounds)
