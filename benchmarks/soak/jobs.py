"""What the clients do. Each job checks every byte that it gets back."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

import isof

from ..errors import BenchmarkError

Words = NDArray[np.uint32]

SLOT_BYTES = 1 << 20
# Jobs that take their devices one by one may wait for each other, until one of them gives up.
_LEASE_TIMEOUT_S = 1
_LONGEST_IDLE_S = 2
_MOST_WORDS = 16_384
_MOST_MESSAGE_BYTES = 4096


def check_bytes(got: bytes, expected: bytes, what: str) -> None:
    if got != expected:
        pairs = enumerate(itertools.zip_longest(got, expected))
        first = next(at for at, (one, other) in pairs if one != other)
        raise BenchmarkError(
            f"{what} is wrong from byte {first}; it has {len(got)} bytes for {len(expected)}"
        )


def check_sequence(got: Iterable[bytes], expected: Sequence[bytes], what: str) -> None:
    """Checks each result as it comes, so also those before an error."""
    for index, (result, wanted) in enumerate(itertools.zip_longest(got, expected)):
        if result is None or wanted is None:
            raise BenchmarkError(f"{what} {index} is {'one too many' if result else 'missing'}")
        check_bytes(result, wanted, f"{what} {index}")


class Jobs:
    """One job's setting. It tells `announce` of the nodes on which it is about to work."""

    def __init__(
        self,
        pool: isof.Pool,
        image: Path,
        nodes: Sequence[isof.DeviceInfo],
        path: Literal["network"] | None,
        random: np.random.Generator,
        announce: Callable[[Iterable[str]], None],
    ) -> None:
        self._pool, self._image, self._nodes, self._path = pool, image, nodes, path
        self._random, self._announce = random, announce

    def lease(self) -> None:
        """The whole of a new lease's memory is zero, and is left otherwise."""
        with self._leased(1) as [device]:
            memory = device.allocate(device.memory_bytes, np.uint8)
            check_bytes(memory.read().tobytes(), bytes(SLOT_BYTES), "a new lease's memory")
            for at in range(0, SLOT_BYTES, SLOT_BYTES // 8):
                memory[at + 1000 : at + 2000].write(self._random.bytes(1000))

    def run(self) -> None:
        """In place, so that a run that is lost or doubled shows."""
        with self._leased(1) as [device]:
            add_one, model = device.load("add_one"), self._words()
            buffer = device.allocate(model.shape, model.dtype)
            check_bytes(buffer.read().tobytes(), bytes(model.nbytes), "a new lease's buffer")
            buffer.write(model)
            for _ in range(4):
                patch = self._words(int(self._random.integers(1, model.size + 1)))
                queued = [add_one.start(source=buffer, result=buffer) for _ in range(3)]
                queued.append(buffer[: patch.size].write_async(patch))
                model += 3
                model[: patch.size] = patch
                # Not after the others: even if one of them fails, this must not give stale bytes.
                add_one(source=buffer, result=buffer)
                model += 1
                got = buffer.read()
                for operation in queued:
                    operation.result()
                check_bytes(got.tobytes(), model.tobytes(), "a buffer after its runs")

    def linger(self) -> None:
        """A lease that lies idle, while its node or the manager may go and come back."""
        with self._leased(1) as [device]:
            words = self._words()
            buffer = device.to_device(words)
            time.sleep(self._random.uniform(0, _LONGEST_IDLE_S))
            check_bytes(buffer.read().tobytes(), words.tobytes(), "a buffer that lay idle")

    def copy(self) -> None:
        """Round a ring of nodes, all queued at once."""
        with self._leased(3) as devices:
            words = self._words()
            ring = [device.allocate(words.shape, words.dtype) for device in [*devices, devices[0]]]
            for lap in (words, ~words, words + 1):
                ring[0].write(lap)
                copies = [here.copy_to_async(there) for here, there in itertools.pairwise(ring)]
                check_bytes(ring[-1].read().tobytes(), lap.tobytes(), "a copy")
                for each in copies:
                    each.result()

    def map(self) -> None:
        host = self._nodes[int(self._random.integers(len(self._nodes)))].labels["host"]
        there = [node.node for node in self._nodes if node.labels["host"] == host]
        items = [self._words() for _ in range(12)]

        def announced() -> Iterator[Words]:
            yield items[0]
            self._announce(there)  # The second item is taken once the devices are leased.
            yield from items[1:]

        results = self._pool.map(
            "add_one",
            announced(),
            devices=min(len(there), 3),
            labels={"host": host},
            path=self._path,
            timeout=_LEASE_TIMEOUT_S,
            progress=False,
        )
        with closing(results):
            expected = [(item + 1).tobytes() for item in items]
            check_sequence((each.tobytes() for each in results), expected, "a map's result")

    def graph(self) -> None:
        graph = isof.Graph()
        graph.add("add_one", {"source": "x"}, {"result": "one"})
        graph.add("add_one", {"source": "one"}, {"result": "two"})
        graph.add(self._image, {"a": "one", "b": "two"}, {"result": "joined"})
        items = [self._words() for _ in range(8)]
        expected = [(3 * (item + 1) + item + 2).tobytes() for item in items]
        with self._leased(3) as devices, graph.place(devices) as pipeline:
            self._announce(device.node for device in devices)
            with closing(pipeline.map(items, progress=False)) as results:
                check_sequence((each.tobytes() for each in results), expected, "a graph's result")

    def stream(self) -> None:
        messages = self._messages()
        with self._leased(1) as [device], device.load(self._image).stream() as stream:
            self._announce([device.node])
            check_sequence(stream.map(messages), _numbered(messages), "a stream's answer")

    def chain(self) -> None:
        """A stream through one node's kernel into another's."""
        messages = self._messages()
        with self._leased(2) as devices, ExitStack() as stack:
            first, last = (stack.enter_context(d.load(self._image).match_table()) for d in devices)
            end = last.add(output="reader", max_message_bytes=_MOST_MESSAGE_BYTES)
            sender = stack.enter_context(first.add(output=end).connect())
            reader = stack.enter_context(end.reader())
            self._announce(device.node for device in devices)

            def answers() -> Iterator[bytes]:
                # No more at once than the boxes hold, since this thread is also the reader.
                for at in range(0, len(messages), 4):
                    sender.send_many(batch := messages[at : at + 4])
                    # A reader isn't told when a node before its own is lost.
                    yield from (reader.receive(timeout=5) for _ in batch)

            check_sequence(answers(), _numbered(_numbered(messages)), "a chain's output")

    @contextmanager
    def _leased(self, count: int) -> Iterator[list[isof.Device]]:
        """By name, since the pool would always choose the same few."""
        with ExitStack() as stack:
            devices = []
            for index in sorted(self._random.choice(len(self._nodes), count, replace=False)):
                device = self._pool.lease(
                    node=self._nodes[index].node,
                    timeout=_LEASE_TIMEOUT_S,
                    path=self._path,
                    protocol="idma" if self._random.random() < 0.1 else "irdma",
                )
                devices.append(stack.enter_context(device))
            self._announce(device.node for device in devices)
            yield devices

    def _words(self, count: int | None = None) -> Words:
        size = count or self._random.integers(1, _MOST_WORDS + 1)
        return self._random.integers(1 << 32, size=size, dtype=np.uint32)

    def _messages(self) -> list[bytes]:
        sizes = self._random.integers(1, _MOST_MESSAGE_BYTES + 1, size=48)
        return [self._random.bytes(int(size)) for size in sizes]


JOBS = {
    job.__name__: job
    for job in (
        Jobs.lease,
        Jobs.run,
        Jobs.linger,
        Jobs.copy,
        Jobs.map,
        Jobs.graph,
        Jobs.stream,
        Jobs.chain,
    )
}


def _numbered(messages: Sequence[bytes]) -> list[bytes]:
    """What blend.c answers."""
    return [
        (np.frombuffer(message, np.uint8) + np.uint8(number % 256)).tobytes()
        for number, message in enumerate(messages, 1)
    ]
