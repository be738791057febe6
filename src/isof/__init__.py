"""FPGAs on the network: lease one and use it as if it were plugged in."""

from ._device.admin import NodeAdmin, administer
from ._device.buffer import Buffer
from ._device.device import Device
from ._device.direct import open
from ._device.discovery import NodeInfo, discover, scan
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
    PrivilegeError,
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
    "NodeAdmin",
    "NodeInfo",
    "OutOfMemoryError",
    "Pool",
    "PoolError",
    "PrivilegeError",
    "ProtocolError",
    "RestartedError",
    "UnreachableError",
    "administer",
    "connect",
    "discover",
    "embedded",
    "open",
    "scan",
]
