"""256 MB through shared memory, beside memcpy."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from numpy.typing import NDArray

import isof

from ..errors import BenchmarkError
from ..namespaces import Link
from ..payload import Payload
from ..results import MB, Figure, Findings, Result, gbps
from ..rounds import Settings, alternate

_SIZE_BYTES = 256 * MB


class _HostBuffer:
    """Stands in for a device's buffer, so that memcpy is timed and checked as ISOF is."""

    def __init__(self) -> None:
        self._array = np.empty(_SIZE_BYTES, np.uint8)

    def write(self, array: NDArray[np.uint8], /) -> None:
        ctypes.memmove(self._array.ctypes.data, array.ctypes.data, _SIZE_BYTES)

    def read(self, out: NDArray[np.uint8], /) -> None:
        ctypes.memmove(out.ctypes.data, self._array.ctypes.data, _SIZE_BYTES)


@contextmanager
def local_device(link: Link) -> Iterator[isof.Device]:
    with (
        link.client.namespace.entered(),
        isof.embedded(memory=_SIZE_BYTES) as pool,
        pool.lease(path="local") as device,
    ):
        if device.path != "local":
            raise BenchmarkError(f"expected path 'local', got {device.path!r}")
        yield device


def shared_memory(link: Link, settings: Settings) -> Findings:
    payload = Payload(_SIZE_BYTES)
    with local_device(link) as device:
        contenders = {
            "ISOF": partial(payload.write_and_read_s, payload.allocate_on(device)),
            "memcpy": partial(payload.write_and_read_s, _HostBuffer()),
        }
        alternate(contenders, 1)  # Warms the pages.
        rounds = alternate(contenders, settings.rounds)

    def speeds(name: str, index: int) -> list[float]:
        return [gbps(_SIZE_BYTES, pair[index]) for pair in rounds[name]]

    return [
        Result(
            f"256 MB {operation}, local mode",
            Figure(speeds("ISOF", index), "Gbps"),
            "≥",
            0.7,
            Figure(speeds("memcpy", index), "Gbps", "memcpy"),
        )
        for index, operation in enumerate(("write", "read"))
    ]
