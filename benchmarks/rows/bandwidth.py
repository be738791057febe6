"""A 256 MB write and read, beside UCX, TCP and TLS."""

import statistics
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from .. import nodes, sockets
from ..namespaces import Link
from ..payload import Payload
from ..results import MB, Figure, Result, gbps
from ..rounds import Settings, alternate

_SIZE_BYTES = 256 * MB
# A sample is the mean of several transfers, because that is all that ucx_perftest can report.
_TRANSFERS = 3

# What one turn measured: the time of a transfer, by operation or peer.
_Seconds = dict[str, float]


class Target(NamedTuple):
    operation: str
    peer: str
    least_ratio: float


def plain_loopback(link: Link, settings: Settings) -> list[Result]:
    targets = [
        Target("write", "UCX put", 1.0),
        Target("read", "UCX get", 1.0),
        Target("write", "TCP cubic", 0.7),
        Target("read", "TCP cubic", 0.7),
    ]
    return _compare(link, settings, targets, plain=True)


def plain_veth(link: Link, settings: Settings) -> list[Result]:
    targets = [Target("write", "UCX put", 1.0), Target("read", "UCX get", 0.8)]
    return _compare(link, settings, targets, plain=True)


def sealed_loopback(link: Link, settings: Settings) -> list[Result]:
    targets = [Target("write", "TLS 1.3", 1.2), Target("read", "TLS 1.3", 1.2)]
    return _compare(link, settings, targets, plain=False)


def sealed_veth(link: Link, settings: Settings) -> list[Result]:
    targets = [Target("write", "TLS 1.3", 0.9), Target("read", "TLS 1.3", 0.9)]
    return _compare(link, settings, targets, plain=False)


def _compare(
    link: Link, settings: Settings, targets: Sequence[Target], *, plain: bool
) -> list[Result]:
    payload = Payload(_SIZE_BYTES)
    with nodes.serve(link, plain=plain) as node, node.open() as device, ExitStack() as stack:
        buffer = payload.allocate_on(device)
        payload.write_and_read_s(buffer)  # Warms the node's pages.

        def ours() -> _Seconds:
            pairs = [payload.write_and_read_s(buffer) for _ in range(_TRANSFERS)]
            write_s, read_s = map(statistics.mean, zip(*pairs, strict=True))
            return {"write": write_s, "read": read_s}

        contenders = {"ISOF": ours}
        for name in dict.fromkeys(target.peer for target in targets):
            if peer_turn := _peer(name, link, settings, stack):
                contenders[name] = peer_turn
        turns = [turn for own in alternate(contenders, settings.rounds).values() for turn in own]
        details = {"counters": device.counters()}

    def speeds(name: str) -> list[float]:
        return [gbps(_SIZE_BYTES, turn[name]) for turn in turns if name in turn]

    return [
        Result(
            f"256 MB {operation}, {'plain' if plain else 'sealed'}, {link.name}",
            Figure(speeds(operation), "Gbps"),
            "≥",
            least_ratio,
            Figure(speeds(peer), "Gbps", peer),
            details,
        )
        for operation, peer, least_ratio in targets
    ]


def _peer(
    name: str, link: Link, settings: Settings, stack: ExitStack
) -> Callable[[], _Seconds] | None:
    """One turn of the named peer, or None if it is not installed."""
    if name in ("TCP cubic", "TLS 1.3"):
        stream = sockets.stream(link, "tcp" if name == "TCP cubic" else "tls", _SIZE_BYTES)
        opened = stack.enter_context(stream)
        return lambda: {name: statistics.mean(opened.transfers_s()[0] for _ in range(_TRANSFERS))}
    if (ucx := settings.ucx) is None:
        return None
    return lambda: {
        name: ucx.transfer_s(link, "put" if name == "UCX put" else "get", _SIZE_BYTES, _TRANSFERS)
    }
