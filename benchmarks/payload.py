"""Test data that changes for every transfer, and the checked transfers that move it."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

import isof

from .errors import BenchmarkError

_BLOCK_WORDS = 1 << 15  # Small enough to stay in cache.
_EVERY_BYTE = 0x0101010101010101

Argument = TypeVar("Argument")


class Store(Protocol):
    """A device's buffer, or a peer's stand-in for one."""

    def write(self, array: NDArray[np.uint8], /) -> object: ...
    def read(self, out: NDArray[np.uint8], /) -> object: ...


def timed_s(call: Callable[[Argument], object], argument: Argument) -> float:
    start = time.perf_counter()
    call(argument)
    return time.perf_counter() - start


class Payload:
    """One warmed array, both source and destination.

    Its content can be computed again block by block, so checking 5 GB needs no second copy.
    """

    def __init__(self, size_bytes: int) -> None:
        words = np.empty(size_bytes // 8, np.uint64)
        self.array = words.view(np.uint8)
        self._words = words.reshape(-1, min(words.size, _BLOCK_WORDS))
        random = np.random.default_rng()
        self._block = random.integers(1 << 64, size=self._words.shape[1], dtype=np.uint64)
        self._keys = random.integers(1 << 64, size=len(self._words), dtype=np.uint64)
        self._generation = 0
        self.renew()

    def allocate_on(self, device: isof.Device) -> isof.Buffer:
        return device.allocate(self.array.shape, self.array.dtype)

    def write_s(self, buffer: Store) -> float:
        """Time a write of new data. `read_s` checks it."""
        self.renew()
        return timed_s(buffer.write, self.array)

    def read_s(self, buffer: Store) -> float:
        """Time a read of what was last written, then check what came back."""
        self.spoil()
        seconds = timed_s(buffer.read, self.array)
        self.check()
        return seconds

    def write_and_read_s(self, buffer: Store) -> tuple[float, float]:
        return self.write_s(buffer), self.read_s(buffer)

    def pieces(
        self, buffer: isof.Buffer, piece_bytes: int
    ) -> list[tuple[isof.Buffer, NDArray[np.uint8]]]:
        """Matching slices. Small transfers each take their own, so that all can be checked."""
        starts = range(0, self.array.nbytes, piece_bytes)
        return [(buffer[at : at + piece_bytes], self.array[at : at + piece_bytes]) for at in starts]

    def write_and_read_pieces_s(
        self, buffer: isof.Buffer, piece_bytes: int
    ) -> tuple[list[float], list[float]]:
        """Like `write_and_read_s`, one piece at a time."""
        pieces = self.pieces(buffer, piece_bytes)
        self.renew()
        writes_s = [timed_s(there.write, here) for there, here in pieces]
        self.spoil()
        reads_s = [timed_s(there.read, here) for there, here in pieces]
        self.check()
        return writes_s, reads_s

    def renew(self) -> None:
        self._generation += 1
        for block, key in self._blocks():
            np.bitwise_xor(self._block, key, out=block)

    def spoil(self) -> None:
        """Make every byte wrong, so that a read can't leave one alone unseen."""
        np.invert(self._words, out=self._words)

    def check(self, size_bytes: int | None = None) -> None:
        """Check the array, or the blocks that hold its first `size_bytes`."""
        expected = np.empty_like(self._block)
        count = None if size_bytes is None else math.ceil(size_bytes / expected.nbytes)
        for index, (block, key) in enumerate(itertools.islice(self._blocks(), count)):
            np.bitwise_xor(self._block, key, out=expected)
            if not np.array_equal(block, expected):
                wrong = np.flatnonzero(block.view(np.uint8) != expected.view(np.uint8))[0]
                offset = index * block.nbytes + wrong
                raise BenchmarkError(f"byte {offset} of {self.array.nbytes} came back wrong")

    def _blocks(self) -> Iterator[tuple[NDArray[np.uint64], np.uint64]]:
        # Every byte differs from the 255 generations before, so a write can't skip one unseen.
        keys = self._keys ^ np.uint64(self._generation % 256 * _EVERY_BYTE)
        return zip(self._words, keys, strict=True)
