"""ISOF's exceptions. Each message is one line that names the cause."""


class IsofError(Exception):
    """The base of every ISOF error."""


class ArgumentError(IsofError, ValueError):
    """An argument has the wrong type, size or value. Nothing was sent."""


class AccessError(IsofError, IndexError):
    """An access lies outside a buffer, the device's memory or its registers."""


class OutOfMemoryError(IsofError, MemoryError):
    """The device has no room for a buffer."""


class ImageError(IsofError):
    """An image is missing, corrupt or not allowed, or none is loaded."""


class BuildError(IsofError):
    """Sources didn't build. `log` is all that the tools printed."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


class KernelError(IsofError):
    """A kernel crashed, reported a failure, or can't be started."""


class KeyFileError(IsofError):
    """A key file can't be read, written or trusted."""


class AuthenticationError(IsofError):
    """The node refused the key or the mode."""


class BusyError(IsofError):
    """No device became free in time."""


class UnreachableError(IsofError):
    """The node doesn't answer, or was shut down."""


class RestartedError(IsofError):
    """The node restarted, so the device's memory is gone."""


class LeaseEndedError(IsofError):
    """The device was closed, or its lease expired."""


class DeadlineError(IsofError, TimeoutError):
    """A wait reached its timeout."""


class CancelledError(IsofError):
    """A reset ended the operation."""


class ListenError(IsofError):
    """A node can't listen on its address."""


class PrivilegeError(IsofError, PermissionError):
    """Raw Ethernet needs a right that this process lacks."""


class ProtocolError(IsofError):
    """The node speaks another version of the protocol, or breaks it."""


class PoolError(IsofError):
    """A pool can't be reached, or could never satisfy a request."""


class ModelError(IsofError):
    """An ONNX model is corrupt, uses what can't be run, or doesn't fit the devices."""


class DesignError(IsofError):
    """A file of a design, its constraints or its placement can't be read or is malformed."""


class PartitionError(IsofError):
    """No legal placement was found. If `is_proven`, none exists; if not, the search gave up."""

    def __init__(self, message: str, is_proven: bool = False) -> None:
        super().__init__(message)
        self.is_proven = is_proven


# In the order of libisof's `Error`, which starts at 1.
_BY_CODE: tuple[type[IsofError], ...] = (
    ArgumentError,
    AccessError,
    ImageError,
    KernelError,
    AuthenticationError,
    BusyError,
    UnreachableError,
    RestartedError,
    LeaseEndedError,
    DeadlineError,
    CancelledError,
    ProtocolError,
)


def from_code(code: int, message: str) -> IsofError:
    return _BY_CODE[code - 1](message)
