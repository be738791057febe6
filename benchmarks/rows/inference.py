"""ResNet-50 on remote devices, beside ONNX Runtime in this process. All of it is CPU inference."""

import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import isof

from .. import pools, processes
from ..errors import BenchmarkError
from ..namespaces import Link
from ..nodes import require_network
from ..results import Figure, Findings, Result
from ..rounds import Settings, alternate

Floats = NDArray[np.float32]
Stream = Callable[[Iterable[Floats]], Iterable[Floats]]

_EXAMPLE = Path(__file__).parents[2] / "examples" / "infer" / "resnet50.py"
_DIFFERENT_PICTURES = 7
_TAIL = 4  # Untimed, since a stream's last pictures have the cores to themselves.
_UNIT = "pictures/s"


class Bench:
    def __init__(self, path: Path, pool: isof.Pool) -> None:
        self._path, self._model, self._pool = path, isof.Model(path), pool
        shape = (_DIFFERENT_PICTURES, 1, 3, 224, 224)
        self._pictures = np.random.default_rng(0).standard_normal(shape, np.float32)
        self._expected = list(self.in_process(1)(self._pictures))

    def in_process(self, threads: int) -> Stream:
        import onnxruntime  # After ISOF has turned its telemetry off.

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(self._path, options)
        return partial(map, lambda picture: session.run(None, {"picture": picture})[0])

    @contextmanager
    def remote(self, threads: int, stages: int = 1) -> Iterator[Stream]:
        with self._model.place(
            self._pool, devices=stages, split=True, threads=threads, path="network"
        ) as engine:
            require_network(engine.devices)
            yield partial(engine.map, progress=False)

    def per_s(self, stream: Stream, count: int) -> float:
        """As in a long stream: from the first result, with more to come. Each is checked."""
        times = []
        for at, scores in enumerate(
            stream(self._pictures[at % _DIFFERENT_PICTURES] for at in range(1 + count + _TAIL))
        ):
            times.append(time.perf_counter())
            if not np.array_equal(scores, self._expected[at % _DIFFERENT_PICTURES]):
                raise BenchmarkError(f"the scores of picture {at} differ from the whole model's")
        return count / (times[count] - times[0])


@contextmanager
def _bench(link: Link, nodes: int) -> Iterator[Bench]:
    with ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "resnet50.onnx")
        processes.run([sys.executable, _EXAMPLE, path])
        stack.enter_context(link.client.namespace.entered())
        served = stack.enter_context(pools.real())
        for number in range(nodes):
            stack.enter_context(served.node(f"node-{number}"))
        yield Bench(path, stack.enter_context(isof.connect(served.issue())))


def one_device(link: Link, settings: Settings) -> Findings:
    results = []
    with _bench(link, 1) as bench:
        for threads in (1, 2):
            count = (8 if settings.quick else 20) * threads
            with bench.remote(threads) as remote:
                streams = {"remote": remote, "here": bench.in_process(threads)}
                contenders = {name: partial(bench.per_s, streams[name], count) for name in streams}
                rates = alternate(contenders, settings.rounds)
            work = f"ResNet-50 on one remote device, {threads} thread{'s' * (threads > 1)}"
            peer = Figure(rates["here"], _UNIT, "in process")
            results.append(Result(work, Figure(rates["remote"], _UNIT), "≥", 0.95, peer))
    return results


def split_in_two(link: Link, settings: Settings) -> Findings:
    count = 8 if settings.quick else 24
    with _bench(link, 2) as bench, bench.remote(1, 2) as split, ThreadPoolExecutor() as threads:
        whole = [bench.in_process(1) for _ in range(2)]
        contenders: dict[str, Callable[[], float]] = {
            "split": partial(bench.per_s, split, 2 * count),
            "one": lambda: 2 * bench.per_s(whole[0], count),
            "two": lambda: sum(threads.map(bench.per_s, whole, [count] * 2)),
        }
        rates = alternate(contenders, settings.rounds)
    work, ours = "ResNet-50 split over two nodes, one thread each", Figure(rates["split"], _UNIT)
    return [
        Result(work, ours, "≥", 0.92, Figure(rates["one"], _UNIT, "twice one thread")),
        Result(work, ours, peer=Figure(rates["two"], _UNIT, "two whole models at once")),
    ]
