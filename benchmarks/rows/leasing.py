"""What a box's pool costs: the time of one short lease, and CPU and memory between leases."""

import statistics
import time

import isof

from .. import usage
from ..errors import BenchmarkError
from ..pools import BOX_NODES, ServedPool
from ..results import GB, Figure, Result
from ..rounds import Settings
from .latency import REGISTER

_LEASES = 100
_SETTLE_S = 1
# A box joins again every 15 s, which belongs to the cost of idling.
_IDLE_WINDOW_S = 15
_QUICK_IDLE_WINDOW_S = 3


def lease_read_release(served: ServedPool, settings: Settings) -> list[Result]:
    with served.box(), isof.connect(served.issue()) as pool:
        medians = [
            statistics.median(_short_lease_ms(pool) for _ in range(_LEASES))
            for _ in range(settings.rounds)
        ]
    work = "Lease, load, first register read and release, median"
    return [Result(work, Figure(medians, "ms"), "≤", 30)]


def _short_lease_ms(pool: isof.Pool) -> float:
    start = time.perf_counter()
    with pool.lease(path="network") as device:
        device.load("add_one")  # An empty slot has no kernel's registers.
        device.registers.read(REGISTER)
    return (time.perf_counter() - start) * 1e3


def idle_box(served: ServedPool, settings: Settings) -> list[Result]:
    with served.box() as box:
        # Nodes that have been used may keep more than new ones.
        with (
            isof.connect(served.issue()) as pool,
            pool.lease_many(BOX_NODES, path="network") as devices,
        ):
            for device in devices:
                device.load("add_one")
        served.await_free(BOX_NODES)
        time.sleep(_SETTLE_S)
        families = [usage.family(box.pid), usage.family(served.manager_pid)]
        start, before_s = time.monotonic(), [sum(map(usage.cpu_s, each)) for each in families]
        time.sleep(_QUICK_IDLE_WINDOW_S if settings.quick else _IDLE_WINDOW_S)
        window_s = time.monotonic() - start
        cpu = [
            Figure([100 * (sum(map(usage.cpu_s, each)) - used_s) / window_s], "% of a core")
            for each, used_s in zip(families, before_s, strict=True)
        ]
        memory = [
            Figure([sum(map(usage.proportional_bytes, each)) / GB], "GB") for each in families
        ]
        if any(node.state != "online" for node in served.overview().nodes):
            raise BenchmarkError("a node went offline while it was idle")
    return [
        Result(f"{BOX_NODES} idle nodes, CPU", cpu[0], "<", 5),
        Result("Their manager, CPU", cpu[1]),
        Result(f"{BOX_NODES} idle nodes, memory (PSS)", memory[0], "<", 1.5),
        Result("Their manager, memory (PSS)", memory[1]),
    ]
