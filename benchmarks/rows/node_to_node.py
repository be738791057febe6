"""256 MB from one node to another, beside a read and a write by the host."""

from functools import partial

from .. import moves
from ..moves import Way
from ..results import MB, Figure, Findings, Result, gbps
from ..rig import Rig
from ..rounds import Settings, alternate

_SIZE_BYTES = 256 * MB


def copy(rig: Rig, settings: Settings) -> Findings:
    host = rig.link.client
    with moves.two_devices(rig) as devices, moves.between(*devices, _SIZE_BYTES) as mover:

        def turn(way: Way) -> tuple[float, float]:
            """Its Gbps, and what crossed the host's interface as a percentage of the buffer."""
            mover.prepare(way)
            before_bytes = host.traffic_bytes()
            [seconds] = mover.move(way).seconds
            seen_bytes = host.traffic_bytes() - before_bytes
            mover.check()
            return gbps(_SIZE_BYTES, seconds), 100 * seen_bytes / _SIZE_BYTES

        contenders = {"direct": partial(turn, "direct"), "host": partial(turn, "through the host")}
        rounds = alternate(contenders, settings.rounds)

    direct_gbps, direct_seen = zip(*rounds["direct"], strict=True)
    host_gbps, host_seen = zip(*rounds["host"], strict=True)
    work = "256 MB from node to node, sealed"
    return [
        Result(
            work,
            Figure(direct_gbps, "Gbps"),
            "≥",
            1.6,
            Figure(host_gbps, "Gbps", "through the host"),
        ),
        Result(
            f"{work}, bytes that the host sees",
            Figure(direct_seen, "%"),
            "<",
            1,
            details={"percent_through_the_host": host_seen},
        ),
    ]
