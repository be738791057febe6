"""FPGAs on the network: lease one and use it as if it were plugged in."""

from ._device.buffer import Buffer
from ._device.device import Device
from ._device.direct import NodeInfo, discover, open
from ._device.futures import Future
from ._device.kernel import Kernel
from ._errors import (
    AccessError,
    ArgumentError,
    AuthenticationError,
    BusyError,
    CancelledError,
    DeadlineError,
    ImageError,
    IsofError,
    KernelError,
    KeyFileError,
    LeaseEndedError,
    ListenError,
    OutOfMemoryError,
    PoolError,
    ProtocolError,
    RestartedError,
    UnreachableError,
)
from ._image.manifest import Argument
from ._pool.ledger import DeviceInfo
from ._pool.pool import Devices, Pool, connect, embedded

__all__ = [
    "AccessError",
    "Argument",
    "ArgumentError",
    "AuthenticationError",
    "Buffer",
    "BusyError",
    "CancelledError",
    "DeadlineError",
    "Device",
    "DeviceInfo",
    "Devices",
    "Future",
    "ImageError",
    "IsofError",
    "Kernel",
    "KernelError",
    "KeyFileError",
    "LeaseEndedError",
    "ListenError",
    "NodeInfo",
    "OutOfMemoryError",
    "Pool",
    "PoolError",
    "ProtocolError",
    "RestartedError",
    "UnreachableError",
    "connect",
    "discover",
    "embedded",
    "open",
]
