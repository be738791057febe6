"""A leased slot."""

import math
import os
import threading
from collections.abc import Callable, Mapping
from typing import Self

from numpy.typing import DTypeLike

from .. import _core
from .._image.image import Image
from .._keys import node_name
from .._wire.codes import Capability, Mode, NodeKind
from . import building, loading
from .arrays import ShapeLike, as_array, as_shape, device_dtype
from .buffer import Allocation, Buffer
from .connection import Connection
from .kernel import Kernel
from .registers import Interrupts, Registers


def kind_name(facts: Mapping[str, int]) -> str:
    code = facts["kind"]
    name = NodeKind(code).name.lower() if code in list(NodeKind) else f"kind {code}"
    return f"simulated {name}" if facts["capabilities"] & Capability.SIMULATED else name


class Device:
    """From `Pool.lease` or `isof.open`. Any number of threads may use it at once.

    Its operations take effect as if run in the order submitted.
    """

    def __init__(self, connection: Connection, path: str) -> None:
        self._connection = connection
        self._loading = threading.Lock()
        self.node = node_name(connection.facts["node"])
        self.address = connection.call.name
        self.slot = connection.facts["slot"]
        self.kind = kind_name(connection.facts)
        self.path = path
        self.protocol = connection.call.protocol.name.lower()
        self.sealed = connection.call.mode is Mode.SEALED
        self.memory_bytes = connection.facts["memory_bytes"]
        self.mtu = connection.facts["mtu"]
        self.lease: str | None = None  # Its id, if it came from a pool.
        self._after_close: Callable[[], None] = lambda: None
        self.registers = Registers(connection)
        self.interrupts = Interrupts(connection)

    def load(self, image: str | os.PathLike[str] | Image, kernel: str | None = None) -> Kernel:
        """Load an installed image by name, or an image file. Buffers keep their contents.

        `kernel` chooses among an image's several.
        """
        with self._loading:
            return Kernel(self._connection, loading.load(self._connection, image, kernel))

    def build_job(self, job: bytes) -> tuple[bytes, str]:
        """The image and the log of a build on the node. `isof.build` makes the job."""
        with self._loading:
            return building.build(self._connection, job)

    def allocate(self, shape: ShapeLike, dtype: DTypeLike) -> Buffer:
        """A buffer. It holds zeros, or what a freed buffer of this lease left there."""
        shape, dtype = as_shape(shape), device_dtype(dtype)
        size_bytes = math.prod(shape) * dtype.itemsize
        address = self._connection.allocator.allocate(size_bytes)
        return Buffer(Allocation(self._connection, address, size_bytes), address, shape, dtype)

    def to_device(self, array: object) -> Buffer:
        """A buffer that holds a copy of an array or buffer-protocol object."""
        array = as_array(array)
        buffer = self.allocate(array.shape, array.dtype)
        try:
            buffer.write(array)
        except BaseException:
            buffer.free()
            raise
        return buffer

    def reset(self) -> None:
        """Stop the kernel, drop queued runs and clear the registers. Image and memory stay."""
        self._connection.client.execute(self._connection.plan_reset(_core.Kind.ABORT))

    def counters(self) -> dict[str, int]:
        """The connection's packets, bytes, retransmits, round trip and windows."""
        return self._connection.client.counters()

    def close(self) -> None:
        """Unfinished operations fail. Unless it was attached, the lease ends and is scrubbed."""
        self._connection.close()
        self._after_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<isof.Device slot {self.slot} of {self.kind} node {self.address}>"
