"""Table 5 and Figure 9: completion time by size, with no loss."""

from functools import partial

from ... import nodes, sizes
from ...namespaces import veth
from ...payload import Payload
from ...rounds import alternate
from ...rows.patterns import OPERATIONS, mean_write_and_read_s
from .. import quoted
from ..record import Line, Panel
from . import Options


def measure(options: Options) -> list[Panel]:
    by_size = {}
    with (
        veth() as link,
        nodes.serve(link) as sealed_node,
        nodes.serve(link, plain=True) as plain_node,
        sealed_node.open() as sealed,
        plain_node.open() as plain,
    ):
        for size in sizes.chosen(options.settings):
            payload = Payload(size.round_bytes)
            with payload.allocate_on(sealed) as first, payload.allocate_on(plain) as second:
                modes = {"Sealed": first, "Plain": second}
                for buffer in modes.values():
                    payload.write_s(buffer)  # Warms the node's pages.
                contenders = {
                    mode: partial(mean_write_and_read_s, payload, buffer, size)
                    for mode, buffer in modes.items()
                }
                by_size[size.name] = alternate(contenders, options.settings.rounds)

    def line(mode: str, index: int) -> Line:
        samples = {size: [1e6 * pair[index] for pair in by_size[size][mode]] for size in by_size}
        return Line(mode, samples)

    return [
        Panel(
            f"Completion time of a {operation}",
            "µs",
            [*(line(mode, index) for mode in modes), quoted.table_5(operation)],
            "log curves",
        )
        for index, operation in enumerate(OPERATIONS)
    ]
