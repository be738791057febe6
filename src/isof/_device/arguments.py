"""Checks a kernel's arguments and lays them out in its registers."""

import operator
import struct
from collections.abc import Mapping, Sequence

import numpy as np

from .._errors import ArgumentError
from .._image.manifest import Argument, Interface
from .._sizes import format_size
from .arrays import Layout
from .buffer import Buffer
from .connection import Connection

Access = tuple[int, int]
Range = tuple[int, int]


class Register:
    """Converts between one argument's value and its one or two words."""

    def __init__(self, argument: Argument) -> None:
        self._argument = argument
        self.offsets = range(argument.offset, argument.offset + 4 * argument.words, 4)
        dtype = np.dtype("uint64" if argument.kind == "buffer" else argument.dtype)
        code = {"int64": "q", "uint64": "Q"}.get(dtype.name, dtype.char)
        self._value = struct.Struct(f"<{code}{4 * argument.words - dtype.itemsize}x")
        self._words = struct.Struct(f"<{argument.words}I")

    def encode(self, value: object) -> list[Access]:
        try:
            words = self._words.unpack(self._value.pack(value))
        except (struct.error, OverflowError, TypeError):
            shown = value if isinstance(value, int | float | np.number) else type(value).__name__
            raise ArgumentError(
                f"{self._argument.name} takes a {self._argument.dtype} number, not {shown}"
            ) from None
        return list(zip(self.offsets, words, strict=True))

    def decode(self, words: Sequence[int]) -> int | float:
        value: int | float = self._value.unpack(self._words.pack(*words))[0]
        return value


class Signature:
    def __init__(self, interface: Interface, connection: Connection) -> None:
        self._interface = interface
        self.load = object()  # The connection holds this, since holding us would keep it alive.
        self._connection = connection
        self.registers = {arg.name: Register(arg) for arg in interface.arguments}
        self._buffers = [arg for arg in interface.arguments if arg.kind == "buffer"]
        self._dtypes = {arg.name: np.dtype(arg.dtype) for arg in self._buffers if arg.dtype}
        self._scalars = [arg.name for arg in interface.arguments if arg.kind == "scalar"]

    def bind(self, values: Mapping[str, object]) -> tuple[list[Access], list[Range], list[Range]]:
        """The register writes for a run, and the ranges of memory that it reads and writes."""
        if unknown := values.keys() - self.registers.keys():
            raise self._error(f"has no argument {min(unknown)!r}")
        buffers = {arg.name: self._buffer(arg, values) for arg in self._buffers}
        scalars = self.settle(values, buffers)
        accesses = self._encode(scalars, buffers)
        inputs, outputs = [], []
        for arg in self._buffers:
            buffer = buffers[arg.name]
            used_bytes = buffer.nbytes
            if arg.length:
                used_bytes = _count(scalars, arg.length) * arg.item_size * arg.element_bytes
            if (buffer.address + used_bytes - 1) >> self._interface.address_bits > 0:
                raise self._out_of_reach(arg)
            accesses += self.registers[arg.name].encode(buffer.address)
            if arg.direction != "out":
                inputs.append((buffer.address, used_bytes))
            if arg.direction != "in":
                outputs.append((buffer.address, used_bytes))
        return accesses, inputs, outputs

    def settle(
        self, values: Mapping[str, object], buffers: Mapping[str, Buffer | Layout]
    ) -> dict[str, object]:
        """Every scalar: as given, or from the inputs that it counts, or else the outputs."""
        return {
            name: values[name] if name in values else self._derive(name, buffers)
            for name in self._scalars
        }

    def check(self, scalars: Mapping[str, object], layouts: Mapping[str, Layout]) -> None:
        """Raises what `bind` would for buffers of those forms."""
        for arg in self._buffers:
            self._check_dtype(arg, layouts[arg.name])
        self._encode(scalars, layouts)

    def bind_some(self, values: Mapping[str, object]) -> list[Access]:
        """The register writes for just those arguments."""
        if unknown := values.keys() - self.registers.keys():
            raise self._error(f"has no argument {min(unknown)!r}")
        words = dict(values)
        for arg in self._buffers:
            if arg.name in values:
                buffer = self._buffer(arg, values)
                if (buffer.address + buffer.nbytes - 1) >> self._interface.address_bits > 0:
                    raise self._out_of_reach(arg)
                words[arg.name] = buffer.address
        return [access for name in words for access in self.registers[name].encode(words[name])]

    def _encode(
        self, scalars: Mapping[str, object], buffers: Mapping[str, Buffer | Layout]
    ) -> list[Access]:
        """The scalars' register writes, if the buffers are as long as those say."""
        accesses = [each for name in scalars for each in self.registers[name].encode(scalars[name])]
        for arg in self._buffers:
            if arg.length:
                _check_length(arg, buffers[arg.name], _count(scalars, arg.length))
        return accesses

    def _buffer(self, arg: Argument, values: Mapping[str, object]) -> Buffer:
        if arg.name not in values:
            raise self._error(f"needs the argument {arg.name!r}")
        buffer = values[arg.name]
        if not isinstance(buffer, Buffer):
            raise ArgumentError(
                f"{arg.name} takes a buffer from to_device() or allocate(), "
                f"not {type(buffer).__name__}"
            )
        buffer._check_usable_on(self._connection)
        self._check_dtype(arg, buffer)
        return buffer

    def _check_dtype(self, arg: Argument, buffer: Buffer | Layout) -> None:
        if arg.dtype and buffer.dtype != self._dtypes[arg.name]:
            raise ArgumentError(
                f"{arg.name} takes {arg.dtype}, but its buffer holds {buffer.dtype}"
            )

    def _derive(self, name: str, buffers: Mapping[str, Buffer | Layout]) -> int:
        counted = [arg for arg in self._buffers if arg.length == name]
        settling = [arg for arg in counted if arg.direction != "out"] or counted
        counts = {
            divmod(_elements(arg, buffers[arg.name]), arg.item_size)
            for arg in settling
            if arg.name in buffers
        }
        if len(counts) != 1 or min(counts)[1] != 0:
            raise self._error(f"needs the argument {name!r}, which its buffers don't settle")
        return min(counts)[0]

    def _out_of_reach(self, arg: Argument) -> ArgumentError:
        bits = self._interface.address_bits
        return ArgumentError(
            f"{self._interface.name} has {bits}-bit addresses, and {arg.name} ends past the first "
            f"{format_size(1 << bits)} of the memory; allocate it before larger buffers"
        )

    def _error(self, problem: str) -> ArgumentError:
        return ArgumentError(
            f"{self._interface.name} {problem}; its arguments are {', '.join(self.registers)}"
        )


def output_layout(
    arg: Argument, scalars: Mapping[str, object], inputs: Sequence[tuple[Argument, Layout]]
) -> Layout:
    """An output that has a length takes the shape of an input of its own size."""
    assert arg.length
    count = _count(scalars, arg.length)
    for other, layout in inputs:
        is_alike = (other.length, other.item_size) == (arg.length, arg.item_size)
        is_alike &= bool(other.dtype) == bool(arg.dtype)
        if is_alike and _elements(other, layout) == count * arg.item_size:
            return Layout(layout.shape, np.dtype(arg.dtype or layout.dtype))
    shape = (count,) if arg.item_size == 1 else (count, arg.item_size)
    return Layout(shape, np.dtype(arg.dtype or "uint8"))


def _count(scalars: Mapping[str, object], name: str) -> int:
    try:
        return operator.index(scalars[name])  # type: ignore[arg-type]
    except TypeError:
        raise ArgumentError(f"{name} is a length, so it takes a whole number") from None


def _elements(arg: Argument, buffer: Buffer | Layout) -> int:
    return buffer.size if arg.dtype else buffer.nbytes


def _check_length(arg: Argument, buffer: Buffer | Layout, count: int) -> None:
    if not 0 <= count * arg.item_size <= _elements(arg, buffer):
        raise ArgumentError(
            f"{arg.length}={count} needs {count * arg.item_size} "
            f"{'elements' if arg.dtype else 'bytes'} in {arg.name}, "
            f"which has {_elements(arg, buffer)}"
        )
