"""The callable thing in a loaded image."""

import contextlib

from .. import _core
from .._errors import ArgumentError, DeadlineError, ImageError, IsofError
from .._image.manifest import Argument, Manifest
from .._wire.registers import KernelRegister, ShellRegister
from .arguments import Register, Signature
from .connection import Connection, checked_timeout
from .futures import Future
from .registers import Registers

RESET = [(ShellRegister.RESET, 1)]

_CONTROL_REGISTERS = {
    register.name.lower(): Register(
        Argument.model_construct(
            name=register.name.lower(), kind="scalar", dtype="uint32", offset=register.value
        )
    )
    for register in KernelRegister
    if register < KernelRegister.FIRST_ARGUMENT
}


class NamedRegisters:
    """A kernel's arguments and control registers, as in `kernel.registers["count"]`."""

    def __init__(self, connection: Connection, signature: Signature) -> None:
        self._connection = connection
        self._signature = signature
        self._registers = Registers(connection)

    def __getitem__(self, name: str) -> int | float:
        register = self._find(name)
        return register.decode(self._registers.read_many(register.offsets))

    def __setitem__(self, name: str, value: int | float) -> None:
        self._registers.write_many(self._find(name).encode(value))

    def _find(self, name: str) -> Register:
        _check_loaded(self._connection, self._signature)
        known = _CONTROL_REGISTERS | self._signature.registers
        if name not in known:
            raise ArgumentError(f"the kernel has no register {name!r}, only {', '.join(known)}")
        return known[name]


class Kernel:
    """From `Device.load`. It takes its arguments by name; a length may be left out."""

    def __init__(self, connection: Connection, manifest: Manifest) -> None:
        self._connection = connection
        self._signature = Signature(manifest, connection)
        connection.loaded = self._signature.load
        self.name = manifest.name
        self.arguments = manifest.arguments
        self.registers = NamedRegisters(connection, self._signature)

    def __call__(self, *, timeout: float | None = None, **arguments: object) -> None:
        """Run the kernel and wait for its interrupt. A timeout or Ctrl-C resets the slot."""
        checked_timeout(timeout)
        request = self._request(arguments)
        try:
            self._connection.client.execute(request, timeout)
        except DeadlineError:
            self._abort()
            raise DeadlineError(
                f"{self._connection.label}: {self.name} didn't finish within {timeout:g} s and was "
                "stopped; its buffers may be partly written"
            ) from None
        except IsofError:
            raise
        except BaseException:
            self._abort()
            raise

    def start(self, **arguments: object) -> Future[None]:
        """Queue a run. Later transfers of its buffers wait for it; register accesses don't."""
        request = self._request(arguments)
        return self._connection.dispatcher.start(request, lambda: None, self, is_transfer=False)

    def __repr__(self) -> str:
        return f"<isof.Kernel {self.name}({', '.join(arg.name for arg in self.arguments)})>"

    def _request(self, arguments: dict[str, object]) -> _core.Request:
        _check_loaded(self._connection, self._signature)
        request = _core.command(_core.Kind.RUN, *self._signature.bind(arguments))
        if self._connection.client.is_faulted():
            self._connection.client.execute(_core.command(_core.Kind.RECONFIGURE, RESET))
        return request

    def _abort(self) -> None:
        # Not waited for, so that Ctrl-C acts at once. Later operations queue behind it.
        with contextlib.suppress(IsofError):
            self._connection.client.post(_core.command(_core.Kind.ABORT, RESET, is_incidental=True))


def _check_loaded(connection: Connection, signature: Signature) -> None:
    if connection.loaded is not signature.load:
        raise ImageError(
            f"{connection.label}: a later load replaced this kernel; use the one that it returned"
        )
