"""The soak's processes, which can be killed and started again."""

import os
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ..errors import BenchmarkError
from ..namespaces import Namespace
from ..processes import Command

_ROOT = Path(__file__).resolve().parents[2]
# By default glibc keeps tens of MiB of freed memory, among which a leak would hide.
_TIDY_MALLOC = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "32768"}


class Actor:
    """`hear` gets each line that it prints, on a thread of its own. Its errors go to its log."""

    def __init__(
        self,
        name: str,
        host: Namespace,
        command: Callable[[int], Command],
        folder: Path,
        hear: Callable[[str], None] = lambda _: None,
    ) -> None:
        """`command` is given the number of earlier lives."""
        self.name, self.log = name, folder / f"{name}.log"
        self._host, self._command, self._hear = host, command, hear
        self._lives = 0
        self.has_spoken = False  # A server's first line says that it is ready.
        self.start()

    @property
    def pid(self) -> int:
        return self._process.pid

    def start(self) -> None:
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                self._host.command(*self._command(self._lives)),
                cwd=_ROOT,
                env=os.environ | _TIDY_MALLOC,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        self._lives += 1
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        self.is_killed = False

    def kill(self) -> None:
        self._process.kill()
        self._listener.join()
        with self._process:
            self.is_killed, self.has_spoken = True, False

    def tell(self, line: str) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # `check` says why.
            os.write(self._process.stdin.fileno(), f"{line}\n".encode())

    def check(self) -> None:
        if not self.is_killed and (status := self._process.poll()) is not None:
            last = self.log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise BenchmarkError(f"{self.name} ended by itself, with status {status}: {last}")

    def _listen(self) -> None:
        assert self._process.stdout
        for line in self._process.stdout:
            self._hear(line.decode())
            self.has_spoken = True
