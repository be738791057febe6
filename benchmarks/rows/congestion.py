"""A 1 Gbps bottleneck with a 64 KB queue: alone, beside TCP, and with eight senders.

A share of the link counts payload only, so headers keep it under about 95%.
"""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

import isof

from .. import nodes, sockets
from ..flows import Flow, Operation, running, window_gbps
from ..payload import Payload
from ..results import MB, Figure, Findings, Result, gbps
from ..rig import BOTTLENECK_GBPS, Direction, Rig
from ..rounds import Settings

_DIRECTIONS: dict[Operation, Direction] = {"write": "to server", "read": "to client"}
_ALONE_BYTES = 128 * MB
_SENDERS = 8
# Flows that start together need a moment to find their shares.
_SETTLE_S = 0.3
# What the link can carry in that moment and a window, with room to spare.
_WHOLE_LINK_BYTES = 288 * MB
# Three fair shares. A sender that runs out of this has already spoiled the index.
_SENDER_BYTES = 80 * MB


def alone(rig: Rig, settings: Settings) -> Findings:
    payload = Payload(_ALONE_BYTES)
    results = []
    with nodes.serve(rig.link) as node, node.open() as device:
        buffer = payload.allocate_on(device)
        payload.write_and_read_s(buffer)  # Warms the node's pages.
        for operation, direction in _DIRECTIONS.items():
            with rig.bottleneck(direction):
                rounds = [
                    _transfer(device, payload, buffer, operation) for _ in range(settings.rounds)
                ]
                details = {
                    "counters": device.counters(),
                    "queue": rig.overflows(direction)._asdict(),
                }
            speeds, resent = zip(*rounds, strict=True)
            work = f"128 MB {operation} through the bottleneck"
            results += [
                Result(work, _share(speeds), "≥", 85, details=details),
                Result(f"{work}, retransmitted", Figure(resent, "%"), "<", 2),
            ]
    return results


def beside_cubic(rig: Rig, settings: Settings) -> Findings:
    results = []
    for operation, direction in _DIRECTIONS.items():
        link = rig.link if operation == "write" else rig.link.reversed()
        with (
            nodes.serve(rig.link) as node,
            node.open() as device,
            sockets.stream(link, "tcp", _WHOLE_LINK_BYTES) as tcp,
        ):
            flow = Flow(device, operation, _WHOLE_LINK_BYTES)
            tcp_bytes = partial(sockets.tcp_received_bytes, link.server)
            rounds = []
            for _ in range(settings.rounds):
                flow.prepare()
                with ExitStack() as narrowed:
                    narrowed.enter_context(rig.bottleneck(direction))
                    tcp.start()
                    with running([flow]):
                        time.sleep(_SETTLE_S)
                        rounds.append(
                            window_gbps([flow.moved_bytes, tcp_bytes], _window_s(settings))
                        )
                        narrowed.close()  # What is left only has to arrive and be checked.
                tcp.finish()
            details = {"counters": device.counters()}
        ours, theirs = zip(*rounds, strict=True)
        work = f"A {operation} beside TCP cubic at the bottleneck"
        results += [
            Result(f"{work}, ISOF's share", _share(ours), "≥", 25, details=details),
            Result(f"{work}, TCP's share", _share(theirs), "≥", 25),
        ]
    return results


def incast(rig: Rig, settings: Settings) -> Findings:
    with nodes.serve(rig.link, slots=_SENDERS) as node, ExitStack() as stack:
        devices = [stack.enter_context(node.open()) for _ in range(_SENDERS)]
        flows = [Flow(device, "write", _SENDER_BYTES) for device in devices]
        rounds = []
        with rig.bottleneck("to server"):
            for _ in range(settings.rounds):
                for flow in flows:
                    flow.prepare()
                with running(flows):
                    time.sleep(_SETTLE_S)
                    meters = [flow.moved_bytes for flow in flows]
                    rounds.append(window_gbps(meters, _window_s(settings)))
            details = {
                "gbps": rounds,
                "queue": rig.overflows("to server")._asdict(),
                "counters": [device.counters() for device in devices],
            }
    work = f"{_SENDERS} senders through the bottleneck"
    return [
        Result(f"{work}, in total", _share(list(map(sum, rounds))), "≥", 80, details=details),
        Result(f"{work}, Jain's index", Figure(list(map(jain_index, rounds)), ""), "≥", 0.9),
    ]


def jain_index(shares: Sequence[float]) -> float:
    """1 when all are equal, and 1/n when one takes everything."""
    squares = sum(share**2 for share in shares)
    return sum(shares) ** 2 / (len(shares) * squares) if squares else 0


def _transfer(
    device: isof.Device, payload: Payload, buffer: isof.Buffer, operation: Operation
) -> tuple[float, float]:
    """Its Gbps, and its retransmits and probes as a percentage of the packets that carry data."""
    start = device.counters()
    write_s = payload.write_s(buffer)
    middle = device.counters()
    read_s = payload.read_s(buffer)
    seconds, before, after, data = {
        "write": (write_s, start, middle, "packets_sent"),
        "read": (read_s, middle, device.counters(), "packets_received"),
    }[operation]
    added = {name: after[name] - before[name] for name in after}
    resent_percent = 100 * (added["retransmits"] + added["probes"]) / added[data]
    return gbps(payload.array.nbytes, seconds), resent_percent


def _window_s(settings: Settings) -> float:
    return 1 if settings.quick else 1.5


def _share(speeds_gbps: Sequence[float]) -> Figure:
    return Figure([100 * speed / BOTTLENECK_GBPS for speed in speeds_gbps], "% of the link")
