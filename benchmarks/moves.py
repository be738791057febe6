"""Checked moves of bytes into a node, with what each costs the host."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

import isof

from . import nodes
from .payload import Payload, timed_s
from .rig import Rig

Way = Literal["from the host", "through the host", "direct"]


class Turn(NamedTuple):
    seconds: list[float]  # Of each piece.
    elapsed_s: float
    host_cpu_s: float  # Of all this process's threads, in the kernel too.


class Mover:
    """Moves pieces into `destination`: from `source` on another node, or from the host."""

    def __init__(
        self, payload: Payload, source: isof.Buffer, destination: isof.Buffer, piece_bytes: int
    ) -> None:
        self._payload, self._source, self._destination = payload, source, destination
        self._sources = payload.pieces(source, piece_bytes)
        self._destinations = [there for there, _ in payload.pieces(destination, piece_bytes)]
        payload.write_s(destination)  # Warms the node's pages.

    def prepare(self, way: Way) -> None:
        """Put new data where that way starts, and nowhere else."""
        if way == "from the host":
            self._payload.renew()
        else:
            self._payload.write_s(self._source)
            self._payload.spoil()

    def move(self, way: Way) -> Turn:
        def one(index: int) -> None:
            (source, array), destination = self._sources[index], self._destinations[index]
            if way == "direct":
                source.copy_to(destination)
            else:
                destination.write(array if way == "from the host" else source.read(out=array))

        start, start_cpu_s = time.perf_counter(), time.process_time()
        seconds = [timed_s(one, index) for index in range(len(self._sources))]
        host_cpu_s = time.process_time() - start_cpu_s
        return Turn(seconds, time.perf_counter() - start, host_cpu_s)

    def check(self) -> None:
        self._payload.read_s(self._destination)

    def turn(self, way: Way) -> Turn:
        self.prepare(way)
        turn = self.move(way)
        self.check()
        return turn


@contextmanager
def two_devices(rig: Rig) -> Iterator[tuple[isof.Device, isof.Device]]:
    with (
        nodes.serve(rig.links[0]) as first,
        nodes.serve(rig.links[1]) as second,
        first.open() as sender,
        second.open() as receiver,
    ):
        yield sender, receiver


@contextmanager
def between(
    sender: isof.Device, receiver: isof.Device, piece_bytes: int, pieces: int = 1
) -> Iterator[Mover]:
    payload = Payload(piece_bytes * pieces)
    with payload.allocate_on(sender) as source, payload.allocate_on(receiver) as destination:
        yield Mover(payload, source, destination, piece_bytes)
