"""256 MB from one node to another, beside a read and a write by the host."""

from collections.abc import Callable
from functools import partial

import isof

from .. import nodes
from ..payload import Payload, timed_s
from ..results import MB, Figure, Findings, Result, gbps
from ..rig import Rig
from ..rounds import Settings, alternate

_SIZE_BYTES = 256 * MB


def copy(rig: Rig, settings: Settings) -> Findings:
    payload = Payload(_SIZE_BYTES)
    host = rig.link.client
    with (
        nodes.serve(rig.links[0]) as first,
        nodes.serve(rig.links[1]) as second,
        first.open() as sender,
        second.open() as receiver,
    ):
        source, destination = payload.allocate_on(sender), payload.allocate_on(receiver)
        payload.write_s(destination)  # Warms the node's pages.

        def through_host(to: isof.Buffer) -> None:
            to.write(source.read(out=payload.array))

        def turn(move: Callable[[isof.Buffer], None]) -> tuple[float, float]:
            """Its Gbps, and what crossed the host's interface as a percentage of the buffer."""
            payload.write_s(source)
            before_bytes = host.traffic_bytes()
            seconds = timed_s(move, destination)
            seen_bytes = host.traffic_bytes() - before_bytes
            payload.read_s(destination)
            return gbps(_SIZE_BYTES, seconds), 100 * seen_bytes / _SIZE_BYTES

        contenders = {"direct": partial(turn, source.copy_to), "host": partial(turn, through_host)}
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
