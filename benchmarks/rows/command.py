"""The wall time of `isof run` on a small file, from the shell's point of view."""

import tempfile
import time
from pathlib import Path

import numpy as np

from .. import nodes, processes
from ..errors import BenchmarkError
from ..namespaces import Link
from ..results import Figure, Result
from ..rounds import Settings

_WORDS = 16_384
_JOB = ("run", "add_one", "source=in.npy", "result=out.npy")


def isof_run(link: Link, settings: Settings) -> list[Result]:
    seconds = [_run_once_s(link) for _ in range(settings.rounds)]
    return [Result("`isof run` on a 64 KB file, embedded pool", Figure(seconds, "s"), "<", 1.5)]


def _run_once_s(link: Link) -> float:
    source = np.random.default_rng().integers(1 << 32, size=_WORDS, dtype=np.uint32)
    with tempfile.TemporaryDirectory(prefix="isof-bench-") as name, link.client.namespace.entered():
        directory = Path(name)
        np.save(directory / "in.npy", source)
        start = time.perf_counter()
        # With ISOF_POOL set, the job would go to the user's own pool.
        processes.run(["env", "-u", "ISOF_POOL", nodes.ISOF, *_JOB], directory=directory)
        seconds = time.perf_counter() - start
        if not np.array_equal(np.load(directory / "out.npy"), source + 1):
            raise BenchmarkError("`isof run add_one` wrote a wrong result")
    return seconds
