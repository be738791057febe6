"""The text's box of 32 units, with more and more of them at work."""

import time
from collections.abc import Sequence
from functools import partial

import numpy as np

import isof

from ... import nodes, pools
from ...errors import BenchmarkError
from ...results import MB
from ...rounds import alternate
from .. import quoted
from ..record import Line, Panel
from . import Options

_AT_WORK = (1, 2, 4, 8, 16, 32)
_ITEMS = 96


class Batch:
    """Items for `add_one`, dealt out evenly and all queued at once."""

    def __init__(self, devices: Sequence[isof.Device], items: int, item_bytes: int) -> None:
        self._shape = items, item_bytes // 4
        self._random = np.random.default_rng()
        self._units = [
            (device.load("add_one"), device.allocate(self._shape[1], np.uint32))
            for device in devices
        ]

    def items_per_s(self, units: int) -> float:
        items = self._random.integers(1 << 32, size=self._shape, dtype=np.uint32)
        results = items.copy()
        queued: list[isof.Future[object]] = []
        start = time.perf_counter()
        for index, (item, result) in enumerate(zip(items, results, strict=True)):
            kernel, buffer = self._units[index % units]
            queued += [
                buffer.write_async(item),
                kernel.start(source=buffer, result=buffer),
                buffer.read_async(result),
            ]
        for future in queued:
            future.result()
        seconds = time.perf_counter() - start
        for index, (item, result) in enumerate(zip(items, results, strict=True)):
            if not np.array_equal(result, item + 1):
                raise BenchmarkError(f"unit {index % units} gave a wrong result for item {index}")
        return len(items) / seconds


def measure(options: Options) -> list[Panel]:
    with (
        pools.real() as served,
        served.box(),
        isof.connect(served.issue()) as pool,
        pool.lease_many(max(_AT_WORK), path="network") as devices,
    ):
        nodes.require_network(devices)
        batch = Batch(devices, _ITEMS, MB)
        batch.items_per_s(len(devices))  # Warms the nodes' pages.
        contenders = {str(units): partial(batch.items_per_s, units) for units in _AT_WORK}
        rates = alternate(contenders, options.settings.rounds)
        working = len({device.node for device in devices})
    counts = [
        Line("Nodes whose results were checked", {"Units": [working]}),
        quoted.line("The prototype's most", {"Units": quoted.BOX_UNITS}),
    ]
    return [
        Panel("One box", "", counts, None),
        Panel(
            "Throughput by units at work",
            "items/s",
            [Line("Items of 1 MB", rates)],
            "curves",
            "Units",
        ),
    ]
