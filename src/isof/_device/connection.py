"""What a device and the objects that it hands out have in common."""

import numbers
import secrets
import weakref
from collections.abc import Callable

from .. import _core
from .._errors import ArgumentError
from .._wire.codes import Region
from .allocator import Allocator
from .dialing import Call
from .futures import Dispatcher


class Connection:
    """Closed when the last of them is collected, or when the program ends."""

    def __init__(self, call: Call, on_close: Callable[[], None]) -> None:
        self.call = call
        self.client = client = call.client
        self.facts = client.facts()
        self.label = f"node {call.name}"
        self.grant_secret = secrets.token_bytes(16)  # For copies to this device.
        self.allocator = Allocator(self.facts["memory_bytes"], self.label)
        self.dispatcher = Dispatcher(client)
        self.loaded: object = None  # Identifies the load that the slot's kernel came from.
        self.close = weakref.finalize(self, _close, self.dispatcher, on_close)

    def read_region(self, region: Region, size_register: int) -> bytes:
        content = bytearray(self.client.read_register(size_register))
        self.client.execute(_core.transfer(_core.Kind.READ, region, 0, content))
        return bytes(content)


def _close(dispatcher: Dispatcher, on_close: Callable[[], None]) -> None:
    try:
        dispatcher.close()
    finally:
        on_close()


def checked_timeout(timeout: float | None) -> float | None:
    if timeout is not None and not (isinstance(timeout, numbers.Real) and timeout >= 0):
        raise ArgumentError(f"a timeout is a number of seconds from 0 up, not {timeout!r}")
    return timeout
