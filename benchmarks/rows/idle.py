"""The CPU that a node and its workers take with nothing to do."""

import time

import numpy as np

from .. import nodes, usage
from ..namespaces import Link
from ..results import Figure, Result
from ..rounds import Settings

# Long enough for start-up, and the brief spin after an operation, to be over.
_SETTLE_S = 0.5


def idle_node(link: Link, settings: Settings) -> list[Result]:
    window_s = 2 if settings.quick else 5
    with nodes.serve(link) as node:
        alone = _share_of_core(node, window_s)
        with node.open() as device:
            # A worker that has run a kernel must go back to sleep too.
            kernel = device.load("add_one")
            buffer = device.allocate((1,), np.uint32)
            kernel(source=buffer, result=buffer, count=0)
            connected = _share_of_core(node, window_s)
            buffer.read()  # Fails if the node was quiet because it had dropped the connection.
    return [
        Result("Idle node, no connection", alone, "<", 1),
        Result("Idle node, one idle connection", connected, "<", 1),
    ]


def _share_of_core(node: nodes.Node, window_s: float) -> Figure:
    time.sleep(_SETTLE_S)
    family = usage.family(node.pid)
    start, before_s = time.monotonic(), sum(map(usage.cpu_s, family))
    time.sleep(window_s)
    used_s = sum(map(usage.cpu_s, family)) - before_s
    return Figure([100 * used_s / (time.monotonic() - start)], "% of a core")
