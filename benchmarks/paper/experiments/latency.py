"""Figure 12, and the text's latency between nodes."""

import statistics
from collections import defaultdict

import isof

from ... import moves, sockets
from ...payload import Payload
from ...rig import Rig, rig
from ...rounds import alternate
from .. import quoted
from ..record import Line, Panel, Samples
from . import Options

_SIZES = {"4 B": 4, "16 B": 16, "64 B": 64, "256 B": 256, "1 KB": 1024}
_CALLS = 2048
_COPY_BYTES, _COPIES = 8, 512


def measure(options: Options) -> list[Panel]:
    rounds = options.settings.rounds
    by_line: dict[str, Samples] = defaultdict(dict)
    with rig(servers=2) as network, moves.two_devices(network) as (first, second):
        for size, size_bytes in _SIZES.items():
            for name, seconds in _round_trips_s(network, first, size_bytes, rounds).items():
                by_line[name][size] = [1e6 * each for each in seconds]
        # Always the same range, so that the nodes keep their grant and their connection.
        with moves.between(first, second, _COPY_BYTES) as mover:
            copies = [1e6 * _median_copy_s(mover) for _ in range(rounds)]
    between_nodes = [
        Line(f"A copy of {_COPY_BYTES} B, as the host sees it", {"Latency": copies}),
        quoted.line("Between nodes", {"Latency": quoted.BETWEEN_NODES_US}),
    ]
    round_trips = [Line(name, samples) for name, samples in by_line.items()]
    return [
        Panel("Median round trip from the host", "µs", round_trips, "curves"),
        Panel("From node to node", "µs", between_nodes, "bars"),
    ]


def _median_copy_s(mover: moves.Mover) -> float:
    return statistics.median(mover.turn("direct").seconds[0] for _ in range(_COPIES))


def _round_trips_s(
    network: Rig, device: isof.Device, size_bytes: int, rounds: int
) -> dict[str, list[float]]:
    payload = Payload(size_bytes * _CALLS)
    with payload.allocate_on(device) as buffer:

        def ours() -> dict[str, float]:
            writes_s, reads_s = payload.write_and_read_pieces_s(buffer, size_bytes)
            return {"Write": statistics.median(writes_s), "Read": statistics.median(reads_s)}

        def bare() -> dict[str, float]:
            return {"Bare UDP": sockets.udp_round_trip_s(network.link, size_bytes, _CALLS)}

        ours()  # Warms up, as the peer does.
        turns = alternate({"ISOF": ours, "UDP": bare}, rounds)
    return {name: [turn[name] for turn in each] for each in turns.values() for name in each[0]}
