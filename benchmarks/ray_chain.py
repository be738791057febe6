"""The peer of a graph's chain: three plain Ray actors, each on a Ray node of its own."""

import statistics
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import ray_cluster
from .errors import BenchmarkError
from .namespaces import Namespace

Words = NDArray[np.uint32]
Chain = Callable[[Iterable[Words]], Iterable[Words]]

STEPS = 3
_IN_FLIGHT_CHOICES = (2, 4, 8, 16)
_TRIAL_ROUNDS, _TRIAL_ITEMS = 3, 64
# A prime above the most in flight, so that a stale or misplaced result is a wrong one.
_DIFFERENT_ITEMS = 17
_ANSWER = "items per second: "


class Items:
    """What a chain is timed on, so that every contender pays for the same check."""

    def __init__(self, size_bytes: int) -> None:
        shape = (_DIFFERENT_ITEMS, size_bytes // 4)
        self._items = np.random.default_rng().integers(1 << 32, size=shape, dtype=np.uint32)
        self._expected = self._items + np.uint32(STEPS)

    def per_s(self, chain: Chain, count: int) -> float:
        start, done = time.perf_counter(), 0
        for result in chain(self._items[index % _DIFFERENT_ITEMS] for index in range(count)):
            if not np.array_equal(result, self._expected[done % _DIFFERENT_ITEMS]):
                raise BenchmarkError(f"item {done} came back wrong")
            done += 1
        if done != count:
            raise BenchmarkError(f"{count} items gave {done} results")
        return count / (time.perf_counter() - start)


@contextmanager
def ray_chain(namespace: Namespace, size_bytes: int) -> Iterator[Callable[[int], float]]:
    """Gives `items_per_s(count)`, with as many items in flight as proved best for Ray."""
    with ray_cluster.driver(namespace, "-m", __name__, str(size_bytes)) as child:

        def items_per_s(count: int) -> float:
            child.write_line(str(count))
            while not (line := child.read_line()).startswith(_ANSWER):
                pass  # The trials, and whatever Ray prints.
            return float(line.removeprefix(_ANSWER))

        items_per_s(1)  # Its start and its trials must not run beside another contender.
        yield items_per_s


class _AddOne:
    def run(self, array: Words) -> Words:
        return array + np.uint32(1)


def _through(actors: Sequence[Any], in_flight: int, items: Iterable[Words]) -> Iterator[Words]:
    """An actor gets a reference to its input, and fetches that from the node before it."""
    import ray

    pending: deque[ray.ObjectRef[Words]] = deque()
    for item in items:
        reference = ray.put(item)
        for actor in actors:
            reference = actor.run.remote(reference)
        pending.append(reference)
        if len(pending) == in_flight:
            yield ray.get(pending.popleft())
    while pending:
        yield ray.get(pending.popleft())


def _fastest(chains: Sequence[Chain], items: Items) -> Chain:
    rounds = []
    for _ in range(_TRIAL_ROUNDS):
        rounds.append([items.per_s(chain, _TRIAL_ITEMS) for chain in chains])
        print("trials:", rounds[-1], flush=True)  # A long silence would be taken for a hang.
    medians = [statistics.median(rates) for rates in zip(*rounds, strict=True)]
    return chains[medians.index(max(medians))]


def _serve(size_bytes: int) -> None:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    items = Items(size_bytes)
    with ray_cluster.cluster(STEPS) as nodes:
        # The last is on the driver's node. Getting results from another often stalls for a second.
        places = [NodeAffinitySchedulingStrategy(node, soft=False) for node in reversed(nodes)]
        actors = [ray.remote(_AddOne).options(scheduling_strategy=at).remote() for at in places]
        chain = _fastest([partial(_through, actors, each) for each in _IN_FLIGHT_CHOICES], items)
        for line in sys.stdin:
            print(f"{_ANSWER}{items.per_s(chain, int(line))}", flush=True)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
