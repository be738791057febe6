"""A slot's 32-bit registers and its interrupts."""

import operator
from collections.abc import Iterable, Mapping
from typing import SupportsIndex

from .. import _core
from .._errors import AccessError, ArgumentError
from .._wire.registers import ShellRegister
from .connection import Connection, checked_timeout

_NEVER_IN_OFFSET = ~(min(ShellRegister) - 4)  # The shell's registers start at a power of two.


def _whole_number(value: SupportsIndex, role: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise ArgumentError(f"a register's {role} is a whole number, not {value!r}") from None


def _checked_value(value: SupportsIndex) -> int:
    value = _whole_number(value, "value")
    if not 0 <= value < 1 << 32:
        raise ArgumentError(f"a register holds 0 to 0xffffffff, not {value}")
    return value


class Registers:
    """The kernel's registers, by byte offset. Each access runs exactly once, in order."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._client = connection.client

    def read(self, offset: SupportsIndex) -> int:
        # The calls that this spares the usual offset are a twentieth of a round trip.
        if type(offset) is not int or offset & _NEVER_IN_OFFSET:
            offset = self._checked_offset(offset)
        return self._client.read_register(offset)

    def write(self, offset: SupportsIndex, value: SupportsIndex, *, reply: bool = True) -> None:
        """With `reply=False` it returns at once, and a failure is raised by a later call."""
        access = [(self._checked_offset(offset), _checked_value(value))]
        if reply:
            self._client.execute(_core.command(_core.Kind.COMMAND, access))
        else:
            self._client.post(_core.command(_core.Kind.POST, access))

    def read_many(self, offsets: Iterable[SupportsIndex]) -> list[int]:
        return self._execute([(self._checked_offset(offset), None) for offset in offsets])

    def write_many(self, values: Mapping[int, int] | Iterable[tuple[int, int]]) -> None:
        """Write a mapping from offsets to values, or such pairs, in their order."""
        pairs = values.items() if isinstance(values, Mapping) else values
        self._execute([(self._checked_offset(at), _checked_value(value)) for at, value in pairs])

    def _execute(self, accesses: list[tuple[int, int | None]]) -> list[int]:
        most = self._connection.facts["command_steps"]
        values = []
        for first in range(0, len(accesses), most):
            command = _core.command(_core.Kind.COMMAND, accesses[first : first + most])
            values += self._client.execute(command)
        return values

    def _checked_offset(self, offset: SupportsIndex) -> int:
        offset = _whole_number(offset, "offset")
        if offset & _NEVER_IN_OFFSET:
            raise AccessError(
                f"{self._connection.label}: the slot has no register at offset {offset:#x}; "
                "offsets are multiples of 4"
            )
        return offset


class Interrupts:
    """The interrupts of a kernel that is started through its registers."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def wait(self, timeout: float | None = None) -> int:
        """Take one interrupt, which may have come already. Returns its number in this lease."""
        request = _core.command(_core.Kind.INTERRUPT, [])
        return self._connection.client.execute(request, checked_timeout(timeout))[0]
