"""Three steps of `add_one` on three nodes, with items of 1 MB."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

import isof

from .. import nodes, usage
from ..namespaces import Link
from ..ray_chain import STEPS, Items, Words, ray_chain
from ..results import MB, Figure, Findings, Result
from ..rounds import Settings, alternate

_WORK = "A three-step chain on 1 MB items"


@contextmanager
def _devices(link: Link) -> Iterator[tuple[list[isof.Device], list[int]]]:
    """With their nodes' process ids."""
    with ExitStack() as stack:
        served = [stack.enter_context(nodes.serve(link, memory_mib=1024)) for _ in range(STEPS)]
        yield [stack.enter_context(node.open()) for node in served], [node.pid for node in served]


def _chain(devices: Sequence[isof.Device]) -> isof.Pipeline:
    graph = isof.Graph()
    for step in range(len(devices)):
        graph.add("add_one", {"source": f"x{step}"}, {"result": f"x{step + 1}"})
    return graph.place(devices)


def _through(pipelines: Sequence[isof.Pipeline], items: Iterable[Words]) -> Iterable[Words]:
    for pipeline in pipelines:
        items = pipeline.map(items, progress=False)
    return items


def three_steps(link: Link, settings: Settings) -> Findings:
    items, count = Items(MB), 100 if settings.quick else 500
    with _devices(link) as (devices, _), ray_chain(link.client.namespace, MB) as ray_per_s:

        def per_s(parts: Sequence[Sequence[isof.Device]]) -> float:
            with ExitStack() as stack:
                chain = partial(_through, [stack.enter_context(_chain(part)) for part in parts])
                items.per_s(chain, 20)  # Warms the new workers' pages.
                return items.per_s(chain, count)

        contenders = {
            "graph": partial(per_s, [devices]),
            "host": partial(per_s, [[device] for device in devices]),
            "ray": partial(ray_per_s, count),
        }
        rates = alternate(contenders, settings.rounds)
    ours = Figure(rates["graph"], "items/s")
    return [
        Result(_WORK, ours, "≥", 1.2, Figure(rates["host"], "items/s", "through the host")),
        Result(_WORK, ours, "≥", 2, Figure(rates["ray"], "items/s", "Ray actors")),
    ]


def longer_stream(link: Link, settings: Settings) -> Findings:
    items, count = Items(MB), 50 if settings.quick else 300
    with _devices(link) as (devices, node_pids), _chain(devices) as pipeline:
        pids = [os.getpid(), *(member for pid in node_pids for member in usage.family(pid))]

        def peak_mb(length: int) -> float:
            for pid in pids:
                usage.reset_peak(pid)
            items.per_s(partial(_through, [pipeline]), length)
            return sum(map(usage.peak_bytes, pids)) / MB

        # Not in turns: what a long stream had leaked would count for the next short one too.
        short, long = peak_mb(count), peak_mb(10 * count)
    work = f"Peak memory of host and nodes, for {10 * count:,} items"
    return [Result(work, Figure([long], "MB"), "≤", 1.02, Figure([short], "MB", f"{count} items"))]
