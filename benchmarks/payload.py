"""Test data that changes for every transfer, and the checked transfers that move it."""

import time
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

import isof

from .errors import BenchmarkError

_BLOCK_WORDS = 1 << 15  # Small enough to stay in cache.
_EVERY_BYTE = 0x0101010101010101


class Payload:
    """One warmed array, both source and destination.

    Its content can be computed again block by block, so checking 5 GB needs no second copy.
    """

    def __init__(self, size_bytes: int) -> None:
        self.array = np.empty(size_bytes // 8, np.uint64)
        random = np.random.default_rng()
        self._block = random.integers(1 << 64, size=_BLOCK_WORDS, dtype=np.uint64)
        self._keys = random.integers(1 << 64, size=self.array.size // _BLOCK_WORDS, dtype=np.uint64)
        self._generation = 0
        self._renew()

    def allocate_on(self, device: isof.Device) -> isof.Buffer:
        return device.allocate(self.array.shape, self.array.dtype)

    def write_and_read_s(self, buffer: isof.Buffer) -> tuple[float, float]:
        """Time a write of new data and the read of it, then check what came back."""
        self._renew()
        start = time.perf_counter()
        buffer.write(self.array)
        write_s = time.perf_counter() - start

        # Now any byte that the read leaves alone is wrong.
        np.invert(self.array, out=self.array)
        start = time.perf_counter()
        buffer.read(out=self.array)
        read_s = time.perf_counter() - start

        self._check()
        return write_s, read_s

    def _blocks(self) -> Iterator[tuple[NDArray[np.uint64], np.uint64]]:
        # Every byte differs from the 255 generations before, so a write can't skip one unseen.
        keys = self._keys ^ np.uint64(self._generation % 256 * _EVERY_BYTE)
        return zip(self.array.reshape(-1, _BLOCK_WORDS), keys, strict=True)

    def _renew(self) -> None:
        self._generation += 1
        for block, key in self._blocks():
            np.bitwise_xor(self._block, key, out=block)

    def _check(self) -> None:
        expected = np.empty_like(self._block)
        for index, (block, key) in enumerate(self._blocks()):
            np.bitwise_xor(self._block, key, out=expected)
            if not np.array_equal(block, expected):
                wrong = np.flatnonzero(block.view(np.uint8) != expected.view(np.uint8))[0]
                offset = index * block.nbytes + wrong
                raise BenchmarkError(f"byte {offset} of {self.array.nbytes} came back wrong")
