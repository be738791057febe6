"""Runs users' programs under isof-confine, and holds them to limits."""

import logging
import os
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .._image.image import built_file
from .._sizes import format_size
from .worker import Worker

# Where runtimes count the processors, their caches and the memory.
SYSTEM_FACTS = tuple(
    map(Path, ("/proc/cpuinfo", "/proc/meminfo", "/sys/devices/system", "/sys/bus/cpu"))
)
_CHECK_EVERY_S = 1.0


@dataclass(frozen=True)
class Limits:
    seconds: float = 1800
    memory_bytes: int = 4 << 30
    disk_bytes: int = 2 << 30
    threads: int = 256

    def excess(self, session: int) -> str | None:
        """The limit that a session's processes are past."""
        threads, memory_bytes = _usage(session)
        if threads > self.threads:
            return f"{self.threads} processes and threads"
        return (
            f"{format_size(self.memory_bytes)} of memory"
            if memory_bytes > self.memory_bytes
            else None
        )

    def disk_excess(self, folder: Path) -> str | None:
        # A user may nest folders deeper than Python's own walks can go.
        counted = subprocess.run(["du", "-sk", folder], capture_output=True).stdout.split()
        is_past = counted and 1024 * int(counted[0]) > self.disk_bytes
        return f"{format_size(self.disk_bytes)} of disk" if is_past else None

    def watch(
        self, worker: Worker, what: str, is_over: threading.Event, folder: Path | None = None
    ) -> None:
        """Stops a runtime that passes a limit, on a thread that lasts until `is_over` is set."""

        def keep_watch() -> None:
            while not is_over.wait(_CHECK_EVERY_S):
                if excess := self.excess(worker.session) or (folder and self.disk_excess(folder)):
                    message = "%s was stopped at the limit of %s"
                    logging.getLogger("isof.node").error(message, what, excess)
                    worker.interrupt()
                    return

        threading.Thread(target=keep_watch, daemon=True).start()


def runtime_limits(slot_memory_bytes: int) -> Limits:
    usual = Limits()
    threads = usual.threads + (os.cpu_count() or 1)
    return Limits(memory_bytes=usual.memory_bytes + slot_memory_bytes, threads=threads)


def confined(
    profile: Literal["build", "runtime"],
    limits: Limits,
    readable: Sequence[Path],
    writable: Sequence[Path],
    devices: Sequence[Path] = (),
) -> list[str]:
    """The words that go before a command."""
    rights = {"-r": readable, "-w": [*writable, os.devnull], "-d": devices}
    words = [word for right, paths in rights.items() for path in paths for word in (right, path)]
    return [*map(str, [built_file("isof-confine"), profile, limits.disk_bytes, *words]), "--"]


def exposed(secrets: Sequence[Path], readable: Sequence[Path]) -> str | None:
    """Names a secret that confined code could read."""
    for secret in secrets:
        for path in readable:
            if secret.resolve().is_relative_to(path):
                return f"could read {secret}, which lies among the tools in {path}"
    return None


def remove(folder: Path) -> None:
    for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
        subprocess.run([*command, folder], capture_output=True)


def _usage(session: int) -> tuple[int, int]:
    """The threads and the memory, short of files, of a session, which no process can leave."""
    threads = kibibytes = 0
    for name in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError, KeyError):
            if os.getsid(int(name)) == session:
                lines = Path("/proc", name, "status").read_bytes().split(b"\n")
                fields = {words[0]: words[1] for line in lines if len(words := line.split()) > 1}
                threads += int(fields[b"Threads:"])
                kibibytes += int(fields[b"RssAnon:"]) + int(fields[b"RssShmem:"])
    return threads, 1024 * kibibytes
