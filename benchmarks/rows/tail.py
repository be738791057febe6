"""The slowest in a hundred 4 KB writes under loss, beside TCP with a one-byte reply."""

from collections.abc import Callable
from contextlib import ExitStack

from .. import nodes, sockets
from ..payload import Payload
from ..results import Findings, Result, microseconds, percentile_99
from ..rig import RandomLoss, Rig
from ..rounds import Settings, alternate

_SIZE_BYTES = 4096
# About 4% of writes lose a packet, so a round has some 40 of those, and its p99 is the 11th worst.
_WRITES = 1024
_LOSS = RandomLoss(1)
# Two ticks of a 250 Hz kernel, which is the least that it takes.
_TUNED_RTO_MIN_US = 8000
# By name: the least retransmission timeout, and how many times lower ISOF's p99 should be.
_PEERS = {"TCP BBR, default timeout": (0, 400), "TCP BBR, 8 ms timeout": (_TUNED_RTO_MIN_US, 40)}


def small_writes(rig: Rig, settings: Settings) -> Findings:
    payload = Payload(_WRITES * _SIZE_BYTES)
    with nodes.serve(rig.link) as node, node.open() as device, ExitStack() as stack:
        buffer = payload.allocate_on(device)

        def ours() -> list[float]:
            return payload.write_and_read_pieces_s(buffer, _SIZE_BYTES)[0]

        ours()  # Warms the node's pages.
        contenders: dict[str, Callable[[], list[float]]] = {"ISOF": ours}
        for name, (rto_min_us, _) in _PEERS.items():
            if not rto_min_us or sockets.allows_rto_min(rto_min_us):
                stream = sockets.stream(
                    rig.link,
                    "tcp",
                    _SIZE_BYTES,
                    algorithm="bbr",
                    count=_WRITES,
                    rto_min_us=rto_min_us,
                )
                contenders[name] = stack.enter_context(stream).transfers_s
        with rig.losing(_LOSS):
            rounds = alternate(contenders, settings.rounds)
        details = {"counters": device.counters()}

    p99_s = {name: list(map(percentile_99, own)) for name, own in rounds.items()}
    return [
        Result(
            f"4 KB write, p99, sealed, {_LOSS}",
            microseconds(p99_s["ISOF"]),
            "≥",
            least_ratio,
            microseconds(p99_s.get(name, []), name),
            details,
            times_lower=True,
        )
        for name, (_, least_ratio) in _PEERS.items()
    ]
