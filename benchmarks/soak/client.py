"""A client's process. It works while it is told `go`, and reports in lines of JSON.

Run as `python -m benchmarks.soak.client ACCESS_FILE IMAGE PATH PAUSE_S SEED`.
"""

import faulthandler
import gc
import itertools
import json
import os
import signal
import sys
import threading
import time
import traceback
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

import isof

from .jobs import JOBS, Jobs

THREADS = 3


def report(worker: int, event: str, **fields: object) -> None:
    # One short write, which a kill can't tear and another thread can't split.
    line = json.dumps({"worker": worker, "event": event, **fields})
    os.write(sys.stdout.fileno(), f"{line}\n".encode())


class Client:
    def __init__(self, access_file: str, image: str, path: str, pause_s: str, seed: str) -> None:
        self._pool = isof.connect(access_file)
        chosen: Literal["network"] | None = "network" if path == "network" else None
        nodes = sorted(self._pool.devices(), key=lambda device: device.name)
        self._jobs = partial(Jobs, self._pool, Path(image), nodes, chosen)
        self._pause_s, self._seed = float(pause_s), int(seed)
        self._may_work = threading.Event()

    def serve(self) -> None:
        """Until its input ends."""
        for worker in range(THREADS):
            threading.Thread(target=self._work, args=[worker], daemon=True).start()
        for line in sys.stdin:
            (self._may_work.set if line.strip() == "go" else self._may_work.clear)()

    def _work(self, worker: int) -> None:
        random = np.random.default_rng([self._seed, worker])
        jobs = self._jobs(random, lambda nodes: report(worker, "working", nodes=list(nodes)))
        for name in itertools.cycle(random.permutation(list(JOBS))):
            if not self._may_work.is_set():
                gc.collect()  # Garbage is no leak.
                report(worker, "resting")
                self._may_work.wait()
            report(worker, "began", job=name)
            try:
                JOBS[name](jobs)
            except isof.IsofError as error:
                report(worker, "refused", kind=type(error).__name__, text=str(error)[:1000])
            except BaseException as error:
                traceback.print_exc()
                report(worker, "broke", text=repr(error)[:1000])
            else:
                report(worker, "done")
            time.sleep(random.uniform(0, 2 * self._pause_s))


def _connected() -> Client:
    while True:
        try:
            return Client(*sys.argv[1:])
        except isof.PoolError:  # The manager is being restarted. The soak's deadline ends this.
            time.sleep(0.2)


if __name__ == "__main__":
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)
    gc.freeze()
    _connected().serve()
