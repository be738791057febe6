"""Loads kernels on many devices at once."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from .._device.device import Device
from .._device.kernel import Kernel
from .._errors import IsofError
from .wiring import ImageLike

_AT_ONCE = 8


def load_kernels(
    wanted: Mapping[Device, tuple[ImageLike, str | None]],
    tolerated: tuple[type[IsofError], ...] = (),
) -> dict[Device, Kernel]:
    """A device that fails in a `tolerated` way is left out, unless all do."""
    threads = ThreadPoolExecutor(_AT_ONCE)
    try:
        loads = {device: threads.submit(device.load, *wanted[device]) for device in wanted}
        kept = [each for each in loads if not isinstance(loads[each].exception(), tolerated)]
        return {device: loads[device].result() for device in kept or loads}
    finally:
        threads.shutdown(wait=False, cancel_futures=True)  # So that Ctrl-C acts at once.
