"""What the clients have reported."""

import json
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from ..errors import BenchmarkError
from .client import THREADS

# Far beyond any of the product's deadlines that a job can meet.
HANG_S = 90

Moment = Callable[[str, list[str]], bool]  # Is given a client, and the nodes that it works on.


class HangError(BenchmarkError):
    def __init__(self, client: str, job: str) -> None:
        super().__init__(f"{client} has been in a {job} job for {HANG_S} s")
        self.client = client


class Journal:
    """Any thread may use it."""

    def __init__(self, path: Path) -> None:
        self.done: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()
        self._path = path
        self._began_at = time.monotonic()
        self._changed = threading.Condition()
        self._under_way: dict[tuple[str, int], tuple[str, float]] = {}
        self._resting: set[tuple[str, int]] = set()
        self._faults: list[str] = []
        self._awaited: Moment | None = None

    def note(self, text: str) -> None:
        with self._changed, self._path.open("a") as file:
            print(f"{time.monotonic() - self._began_at:8.3f} {text}", file=file)

    def hear(self, client: str, line: str) -> None:
        self.note(f"{client} {line.strip()}")
        report = json.loads(line)
        worker, event = (client, report["worker"]), report["event"]
        with self._changed:
            if event == "resting":
                self._resting.add(worker)
            elif event == "began":
                self._resting.discard(worker)
                self._under_way[worker] = report["job"], time.monotonic()
            elif event == "working":
                if self._awaited and self._awaited(client, report["nodes"]):
                    self._awaited = None
                    self._changed.notify_all()
            else:
                job, _ = self._under_way.pop(worker)
                if event == "done":
                    self.done[job] += 1
                elif event == "refused":
                    self.errors[report["kind"]] += 1
                else:
                    self._faults.append(f"in a {job} job of {client}: {report['text']}")

    def forget(self, client: str) -> None:
        """It was killed."""
        with self._changed:
            for worker in range(THREADS):
                self._under_way.pop((client, worker), None)
                self._resting.discard((client, worker))

    def is_resting(self, client: str) -> bool:
        with self._changed:
            return all((client, worker) in self._resting for worker in range(THREADS))

    def await_moment(self, moment: Moment, timeout_s: float) -> bool:
        """Whether it came in time."""
        with self._changed:
            self._awaited = moment
            has_come = self._changed.wait_for(lambda: not self._awaited, timeout_s)
            self._awaited = None
            return has_come

    def check(self) -> None:
        with self._changed:
            if self._faults:
                raise BenchmarkError(self._faults[0])
            for (client, _), (job, began_at) in self._under_way.items():
                if time.monotonic() > began_at + HANG_S:
                    raise HangError(client, job)
