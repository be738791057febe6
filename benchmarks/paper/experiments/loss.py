"""Figure 10: completion time when one packet in so many is dropped."""

from ...rig import NO_LOSS, Loss, rig
from ...rows.patterns import LOSSES, OPERATIONS, under_each_pattern
from ..record import Line, Panel
from . import Options


def measure(options: Options) -> list[Panel]:
    with rig() as network:
        by_size = under_each_pattern(network, options.settings)

    def line(loss: Loss, index: int) -> Line:
        samples = {
            size.name: [1e6 * pair[index] for pair in by_size[size][loss]] for size in by_size
        }
        return Line(str(loss), samples)

    return [
        Panel(
            f"A {operation} under each pattern",
            "µs",
            [line(loss, index) for loss in LOSSES],
            "curves",
            baseline=str(NO_LOSS),
        )
        for index, operation in enumerate(OPERATIONS)
    ]
