"""FPGAs on the network: lease one and use it as if it were plugged in."""

import importlib
from typing import TYPE_CHECKING

from ._errors import (
    AccessError,
    ArgumentError,
    AuthenticationError,
    BuildError,
    BusyError,
    CancelledError,
    DeadlineError,
    DesignError,
    ImageError,
    IsofError,
    KernelError,
    KeyFileError,
    LeaseEndedError,
    ListenError,
    ModelError,
    OutOfMemoryError,
    PartitionError,
    PoolError,
    PrivilegeError,
    ProtocolError,
    RestartedError,
    UnreachableError,
)

# The rest is imported on first use. With NumPy and pydantic that takes a quarter of a second,
# and the `isof` command must be ready for Ctrl-C before then.
_HOMES = {
    "._build.api": ("build",),
    "._device.admin": ("NodeAdmin", "administer"),
    "._device.buffer": ("Buffer",),
    "._device.device": ("Device",),
    "._device.direct": ("open",),
    "._device.discovery": ("NodeInfo", "discover", "scan"),
    "._device.futures": ("Future",),
    "._device.kernel": ("Kernel",),
    "._device.grants": ("Grant",),
    "._device.match_table": ("MatchTable", "Rule"),
    "._device.streams": ("Stream", "open_stream"),
    "._flow.pipeline": ("Pipeline",),
    "._graph.graph": ("Graph",),
    "._image.manifest": ("Argument",),
    "._infer.engine": ("Engine",),
    "._infer.model": ("Model", "infer"),
    "._pool.connecting": ("connect", "embedded"),
    "._pool.model": ("DeviceInfo", "LeaseInfo"),
    "._pool.pool": ("Devices", "Pool"),
}

if TYPE_CHECKING:
    from ._build.api import build
    from ._device.admin import NodeAdmin, administer
    from ._device.buffer import Buffer
    from ._device.device import Device
    from ._device.direct import open
    from ._device.discovery import NodeInfo, discover, scan
    from ._device.futures import Future
    from ._device.grants import Grant
    from ._device.kernel import Kernel
    from ._device.match_table import MatchTable, Rule
    from ._device.streams import Stream, open_stream
    from ._flow.pipeline import Pipeline
    from ._graph.graph import Graph
    from ._image.manifest import Argument
    from ._infer.engine import Engine
    from ._infer.model import Model, infer
    from ._pool.connecting import connect, embedded
    from ._pool.model import DeviceInfo, LeaseInfo
    from ._pool.pool import Devices, Pool
else:

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(home, __name__), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})


__all__ = [
    "AccessError",
    "Argument",
    "ArgumentError",
    "AuthenticationError",
    "Buffer",
    "BuildError",
    "BusyError",
    "CancelledError",
    "DeadlineError",
    "DesignError",
    "Device",
    "DeviceInfo",
    "Devices",
    "Engine",
    "Future",
    "Grant",
    "Graph",
    "ImageError",
    "IsofError",
    "Kernel",
    "KernelError",
    "KeyFileError",
    "LeaseEndedError",
    "LeaseInfo",
    "ListenError",
    "MatchTable",
    "Model",
    "ModelError",
    "NodeAdmin",
    "NodeInfo",
    "OutOfMemoryError",
    "PartitionError",
    "Pipeline",
    "Pool",
    "PoolError",
    "PrivilegeError",
    "ProtocolError",
    "RestartedError",
    "Rule",
    "Stream",
    "UnreachableError",
    "administer",
    "build",
    "connect",
    "discover",
    "embedded",
    "infer",
    "open",
    "open_stream",
    "scan",
]
