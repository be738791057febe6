"""Figure 8: data that passes the host against data that goes from node to node."""

import statistics
from collections.abc import Callable
from functools import partial

from ... import moves, sizes
from ...moves import Turn, Way
from ...rig import rig
from ...rounds import alternate
from ..record import Line, Panel
from . import Options

_WAYS: dict[str, Way] = {
    "Host to node": "from the host",
    "Node to node by the host, HH": "through the host",
    "Node to node, FF": "direct",
}


def measure(options: Options) -> list[Panel]:
    by_size = {}
    with rig(servers=2) as network, moves.two_devices(network) as devices:
        for size in sizes.chosen(options.settings):
            with moves.between(*devices, size.size_bytes, size.transfers) as mover:
                contenders = {name: partial(mover.turn, way) for name, way in _WAYS.items()}
                by_size[size.name] = alternate(contenders, size.rounds(options.settings))

    def lines(figure: Callable[[Turn], float]) -> list[Line]:
        return [
            Line(name, {size: list(map(figure, turns[name])) for size, turns in by_size.items()})
            for name in _WAYS
        ]

    times = lines(lambda turn: 1e6 * statistics.mean(turn.seconds))
    shares = lines(lambda turn: 100 * turn.host_cpu_s / turn.elapsed_s)
    host_times = lines(lambda turn: 1e6 * turn.host_cpu_s / len(turn.seconds))
    return [
        Panel("Completion time", "µs", times, "log curves"),
        Panel("The host's CPU time for one transfer", "µs", host_times, "log curves"),
        Panel("Share of the time in the host's software", "%", shares, "curves"),
    ]
