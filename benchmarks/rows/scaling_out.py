"""From starting a process until a user holds a lease on each of its nodes, and has opened it."""

import time

import isof

from .. import nodes, pools
from ..pools import BOX_NODES, ServedPool
from ..results import Figure, Result
from ..rounds import Settings


def whole_box(settings: Settings) -> list[Result]:
    seconds = []
    for _ in range(settings.rounds):
        with pools.real() as served, isof.connect(served.issue()) as pool:
            start = time.perf_counter()
            with served.box(), pool.lease_many(BOX_NODES, path="network") as devices:
                seconds.append(time.perf_counter() - start)
                nodes.require_network(devices)
    work = f"A box of {BOX_NODES} nodes, from start until all are leased"
    return [Result(work, Figure(seconds, "s"), "≤", 6)]


def one_more_node(served: ServedPool, settings: Settings) -> list[Result]:
    seconds = []
    with served.box(), isof.connect(served.issue()) as pool:
        for number in range(settings.rounds):
            name = f"newcomer-{number}"
            start = time.perf_counter()
            with served.node(name), pool.lease(node=name, path="network") as device:
                seconds.append(time.perf_counter() - start)
                nodes.require_network([device])
    return [Result("One more node, from start until it is leased", Figure(seconds, "s"), "≤", 1)]
