"""Hands out ranges of a device's memory. The node knows nothing of them."""

import bisect
import threading

from .._errors import OutOfMemoryError
from .._sizes import format_size

# Vitis kernels expect it of their buffers.
ALIGNMENT = 64


def _rounded(size_bytes: int) -> int:
    return -(-size_bytes // ALIGNMENT) * ALIGNMENT


class Allocator:
    def __init__(self, memory_bytes: int, label: str) -> None:
        self._label = label
        self._lock = threading.Lock()
        self._gaps = [(0, memory_bytes // ALIGNMENT * ALIGNMENT)]  # Sorted (start, end) pairs.

    def allocate(self, size_bytes: int) -> int:
        """The lowest address with room."""
        needed = _rounded(size_bytes)
        if needed == 0:
            return 0
        with self._lock:
            for index, (start, end) in enumerate(self._gaps):
                if end - start >= needed:
                    self._gaps[index : index + 1] = [(start + needed, end)] * (end - start > needed)
                    return start
            sizes = [end - start for start, end in self._gaps]
        raise OutOfMemoryError(
            f"{self._label}: no room for {format_size(size_bytes)} in the device's memory, which "
            f"has {format_size(sum(sizes))} free and {format_size(max(sizes, default=0))} in one "
            "piece; free other buffers, or use a device with more memory"
        )

    def free(self, address: int, size_bytes: int) -> None:
        if size_bytes == 0:
            return
        start, end = address, address + _rounded(size_bytes)
        with self._lock:
            first = last = bisect.bisect(self._gaps, (start, end))
            if first > 0 and self._gaps[first - 1][1] == start:
                first -= 1
                start = self._gaps[first][0]
            if last < len(self._gaps) and self._gaps[last][0] == end:
                end = self._gaps[last][1]
                last += 1
            self._gaps[first:last] = [(start, end)]
