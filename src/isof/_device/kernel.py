"""The callable thing in a loaded image."""

import contextlib
import os
from contextlib import AbstractContextManager

from .. import _core
from .._errors import AccessError, ArgumentError, DeadlineError, ImageError, IsofError, KernelError
from .._image.manifest import Argument, Interface
from .._wire.registers import KernelRegister, ShellRegister
from .arguments import Register, Signature
from .connection import Connection, checked_timeout
from .futures import Future
from .match_table import MatchTable
from .registers import Registers
from .streams import Stream
from .waveform import recording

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

    def __init__(self, connection: Connection, interface: Interface) -> None:
        self._connection = connection
        self._signature = Signature(interface, connection)
        connection.loaded = self._signature.load
        self.name = interface.name
        self.arguments = interface.arguments
        self._rules = interface.rules
        self._table: MatchTable | None = None
        self.registers = NamedRegisters(connection, self._signature)

    def __call__(self, /, *, timeout: float | None = None, **arguments: object) -> None:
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
        except KernelError as error:
            raise self._with_detail(error) from None
        except IsofError:
            raise
        except BaseException:
            self._abort()
            raise

    def start(self, /, **arguments: object) -> Future[None]:
        """Queue a run. Later transfers of its buffers wait for it; register accesses don't."""
        request = self._request(arguments)
        return self._connection.dispatcher.start(request, lambda: None, self, is_transfer=False)

    def match_table(self, /, **arguments: object) -> MatchTable:
        """Reset a streaming kernel, set those of its arguments, and open its table of rules."""
        connection, signature = self._connection, self._signature
        _check_loaded(connection, signature)
        settings = signature.bind_some(arguments)
        size = 0
        with contextlib.suppress(AccessError):  # A shell with no match table lacks the register.
            size = connection.client.read_register(ShellRegister.RULES)
        if not size:
            cause = "this node passes it no messages" if self._rules else "it has no stream ports"
            raise ImageError(f"{connection.label}: {self.name} can't stream, since {cause}")
        if earlier := self._table:
            earlier.close()
        connection.client.execute(connection.plan_reset(_core.Kind.RECONFIGURE))
        Registers(connection).write_many(settings)
        self._table = MatchTable(connection, size, lambda: connection.loaded is signature.load)
        return self._table

    def stream(self, /, *, max_message_bytes: int | None = None, **arguments: object) -> Stream:
        """A match table with one rule, whose answers come back here. They close together."""
        table = self.match_table(**arguments)
        try:
            stream = table.add(max_message_bytes=max_message_bytes).connect()
        except BaseException:
            table.close()
            raise
        stream._after_close = table.close
        return stream

    @property
    def cycles(self) -> int | None:
        """The clock cycles from the latest finished run's start to its end, in a simulation."""
        _check_loaded(self._connection, self._signature)
        reads = [(ShellRegister.CYCLES + at, None) for at in (0, 4)]
        low, high = self._connection.client.execute(_core.command(_core.Kind.COMMAND, reads))
        return high << 32 | low or None

    def output(self) -> str:
        """What the slot's kernels have printed since the last call, up to the latest MiB."""
        earlier, self._connection.unread_output = self._connection.unread_output, ""
        return earlier + self._connection.take_output()

    def waveform(self, path: str | os.PathLike[str]) -> AbstractContextManager[None]:
        """Record a simulated kernel's signals during a `with` block, into a VCD file.

        The file is written even if a run fails or times out, and then ends there.
        """
        self._make_ready()
        return recording(self._connection, self.name, path)

    def __repr__(self) -> str:
        return f"<isof.Kernel {self.name}({', '.join(arg.name for arg in self.arguments)})>"

    def _request(self, arguments: dict[str, object]) -> _core.Request:
        _check_loaded(self._connection, self._signature)
        request = _core.command(_core.Kind.RUN, *self._signature.bind(arguments))
        self._make_ready()
        return request

    def _make_ready(self) -> None:
        _check_loaded(self._connection, self._signature)
        if self._connection.client.is_faulted():
            self._connection.client.execute(self._connection.plan_reset(_core.Kind.RECONFIGURE))

    def _with_detail(self, error: KernelError) -> KernelError:
        with contextlib.suppress(IsofError):
            if (detail := self._connection.message()) and self._connection.client.is_faulted():
                what, *rest = str(error).split("; ")
                rest = [part for part in rest if not part.startswith("kernel.output()")]
                return KernelError("; ".join([f"{what} ({detail})", *rest]))
        return error

    def _abort(self) -> None:
        # Not waited for, so that Ctrl-C acts at once. Later operations queue behind it.
        with contextlib.suppress(IsofError):
            reset = self._connection.plan_reset(_core.Kind.ABORT, is_incidental=True)
            self._connection.client.post(reset)


def _check_loaded(connection: Connection, signature: Signature) -> None:
    if connection.loaded is not signature.load:
        raise ImageError(
            f"{connection.label}: a later load replaced this kernel; use the one that it returned"
        )
