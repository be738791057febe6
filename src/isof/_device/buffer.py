"""Typed ranges of a device's memory."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, SupportsIndex, TypeVar, overload

import numpy as np

from .. import _core
from .._errors import AccessError, ArgumentError
from .._wire.codes import Region
from .arrays import Array, Shape, ShapeLike, as_shape, check_fit, fit, raw_bytes
from .connection import Connection
from .copying import Copy, prepare_copy
from .futures import Future

Out = TypeVar("Out")


@dataclass
class Allocation:
    """The memory that a buffer shares with its slices."""

    connection: Connection
    address: int
    size_bytes: int
    is_freed: bool = False


class Buffer:
    """An array in a device's memory, from `Device.allocate` or `Device.to_device`."""

    def __init__(self, allocation: Allocation, address: int, shape: Shape, dtype: np.dtype[Any]):
        self._allocation = allocation
        self._connection = allocation.connection
        self.address = address
        self.shape = shape
        self.dtype = dtype
        self.size = math.prod(shape)
        self.nbytes: int = self.size * dtype.itemsize

    def write(self, array: object) -> None:
        """Copy an array or buffer-protocol object of the same dtype and size to the device."""
        self._connection.client.execute(self._write_request(array))

    def write_async(self, array: object) -> Future[None]:
        """Like `write`. Leave the array unchanged until the future is done."""
        request = self._write_request(array)
        return self._connection.dispatcher.start(request, lambda: None, self, is_transfer=True)

    @overload
    def read(self, out: None = None) -> Array: ...
    @overload
    def read(self, out: Out) -> Out: ...
    def read(self, out: object = None) -> object:
        """Copy the buffer into `out`, or into a new array, and return that."""
        request, finish = self._read_request(out)
        self._connection.client.execute(request)
        return finish()

    @overload
    def read_async(self, out: None = None) -> Future[Array]: ...
    @overload
    def read_async(self, out: Out) -> Future[Out]: ...
    def read_async(self, out: object = None) -> Future[Any]:
        """Like `read`."""
        request, finish = self._read_request(out)
        return self._connection.dispatcher.start(request, finish, self, is_transfer=True)

    def copy_to(self, other: "Buffer") -> None:
        """Copy to a buffer of the same dtype and size, from node to node, past this host."""
        copy = self._copy(other)
        try:
            copy.start()
            copy.future.result()
        except BaseException:
            copy.future.cancel()
            raise

    def copy_to_async(self, other: "Buffer") -> Future[None]:
        """Like `copy_to`. The copy takes its place in the order of both devices, on their nodes."""
        copy = self._copy(other)
        copy.start()
        return copy.future

    def _copy(self, other: "Buffer") -> Copy:
        if not isinstance(other, Buffer):
            raise ArgumentError(f"copy_to takes a buffer, not {type(other).__name__}")
        check_fit(other.shape, other.dtype, self.shape, self.dtype, "source")
        for buffer in (self, other):
            buffer._check_usable_on(buffer._connection)
        return prepare_copy(
            self._connection, self.address, other._connection, other.address, self.nbytes
        )

    def reshape(self, shape: ShapeLike) -> "Buffer":
        """The same memory in another shape of the same size."""
        shape = as_shape(shape)
        if math.prod(shape) != self.size:
            raise ArgumentError(f"a buffer of shape {self.shape} can't take the shape {shape}")
        return Buffer(self._allocation, self.address, shape, self.dtype)

    def __getitem__(self, index: SupportsIndex | slice) -> "Buffer":
        """A part of the first axis, in the same memory. Unlike NumPy, it refuses to clip."""
        length = len(self)
        if isinstance(index, slice):
            if index.step not in (None, 1):
                raise ArgumentError("a buffer's slice has no step; read it and slice the array")
            start = 0 if index.start is None else self._position(index.start, length)
            stop = length if index.stop is None else self._position(index.stop, length)
            shape = (max(stop - start, 0), *self.shape[1:])
        else:
            start = self._position(index, length - 1)
            shape = self.shape[1:]
        row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize
        return Buffer(self._allocation, self.address + start * row_bytes, shape, self.dtype)

    def __array__(self, *arguments: object, **options: object) -> Array:
        raise ArgumentError("a buffer is on its device; use its read() or copy_to()")

    def __len__(self) -> int:
        if not self.shape:
            raise ArgumentError("a buffer of shape () has no axis")
        return self.shape[0]

    def free(self) -> None:
        """Give back the memory of the buffer and its slices. Queued operations still finish."""
        allocation = self._allocation
        if self.nbytes != allocation.size_bytes:
            raise ArgumentError("a slice can't be freed; free the buffer that it came from")
        if not allocation.is_freed:
            allocation.is_freed = True
            self._connection.allocator.free(allocation.address, allocation.size_bytes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.free()

    def __repr__(self) -> str:
        return f"<isof.Buffer {self.dtype}{list(self.shape)} at {self.address:#x}>"

    def _position(self, index: SupportsIndex, highest: int) -> int:
        try:
            position = operator.index(index)
        except TypeError:
            raise ArgumentError(
                f"a buffer takes a number or a slice on its first axis, not {index!r}"
            ) from None
        if not -len(self) <= position <= highest:
            raise AccessError(f"index {position} lies outside a buffer of shape {self.shape}")
        return position + len(self) if position < 0 else position

    def _check_usable_on(self, connection: Connection) -> None:
        if self._allocation.is_freed:
            raise ArgumentError("the buffer has been freed")
        if connection is not self._connection:
            raise ArgumentError("the buffer belongs to another device")

    def _request(self, kind: _core.Kind, contiguous: Array) -> _core.Request:
        self._check_usable_on(self._connection)
        return _core.transfer(kind, Region.MEMORY, self.address, raw_bytes(contiguous))

    def _write_request(self, data: object) -> _core.Request:
        array, is_direct = fit(data, self.shape, self.dtype)
        if not is_direct:
            array = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        return self._request(_core.Kind.WRITE, array)

    def _read_request(self, out: object) -> tuple[_core.Request, Callable[[], object]]:
        if out is None:
            out = np.empty(self.shape, self.dtype)
        array, is_direct = fit(out, self.shape, self.dtype)
        # An array that owns its data and isn't the caller's is a copy, as of a list.
        if not array.flags.writeable or (array.flags.owndata and array is not out):
            raise ArgumentError("`out` must be a writable array or buffer-protocol object")
        landing = array if is_direct else np.empty(array.shape, array.dtype.newbyteorder("<"))

        def finish() -> object:
            if not is_direct:
                array[...] = landing
            return out

        return self._request(_core.Kind.READ, landing), finish
