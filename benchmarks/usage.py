"""What the kernel has counted for a process: CPU time and resident memory."""

import ctypes
import re
import time
from contextlib import suppress
from pathlib import Path

from .errors import BenchmarkError


def family(pid: int) -> list[int]:
    """A process and its descendants, which for a node are its workers."""
    children: dict[int, list[int]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):  # It ended while we were listing.
            parent = int(stat.read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(stat.parent.name))
    members = [pid]
    for member in members:
        members.extend(children.get(member, []))
    return members


def cpu_s(pid: int) -> float:
    """The time of all its threads, from its CPU clock: /proc counts only in ticks of 10 ms."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        raise BenchmarkError(f"process {pid} ended while it was being measured")
    return time.clock_gettime(clock.value)


def _size_bytes(file: str, name: str) -> int:
    match = re.search(rf"^{name}:\s+(\d+) kB", Path(file).read_text(), re.MULTILINE)
    if match is None:
        raise BenchmarkError(f"{file} has no {name}")
    return int(match[1]) * 1024


def reset_peak(pid: int) -> int:
    """Lower the recorded peak to what is resident now, and return that in bytes."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    return peak_bytes(pid)


def peak_bytes(pid: int) -> int:
    return _size_bytes(f"/proc/{pid}/status", "VmHWM")


def proportional_bytes(pid: int) -> int:
    """PSS: a page that several processes share is divided among them."""
    return _size_bytes(f"/proc/{pid}/smaps_rollup", "Pss")


def available_bytes() -> int:
    return _size_bytes("/proc/meminfo", "MemAvailable")
