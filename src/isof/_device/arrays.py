"""Fits users' arrays and buffer-protocol objects to a buffer's type and shape."""

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._errors import ArgumentError

Array = NDArray[Any]
Shape = tuple[int, ...]
ShapeLike = SupportsIndex | Sequence[SupportsIndex]


class Layout(NamedTuple):
    """A buffer's form, before it is allocated."""

    shape: Shape
    dtype: np.dtype[Any]

    @classmethod
    def checked(cls, shape: ShapeLike, dtype: DTypeLike) -> "Layout":
        return cls(as_shape(shape), device_dtype(dtype))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


def device_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """The little-endian form, which is how devices hold numbers."""
    try:
        dtype = np.dtype(dtype)
    except TypeError as error:
        raise ArgumentError(str(error)) from None
    if dtype.hasobject or dtype.itemsize == 0 or dtype.subdtype:
        raise ArgumentError(f"a device can't hold the dtype {dtype}; use one of a fixed size")
    return dtype.newbyteorder("<")


def as_shape(shape: ShapeLike) -> Shape:
    try:
        sizes = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    except TypeError:
        raise ArgumentError(f"a shape is made of whole numbers, and {shape!r} is not") from None
    if any(size < 0 for size in sizes):
        raise ArgumentError(f"the shape {sizes} has a negative size")
    return sizes


def as_array(data: object) -> Array:
    """A view of `data` wherever it has memory to view."""
    if type(data) is not np.ndarray and np.ma.is_masked(data):
        raise ArgumentError("a device can't hold a mask; choose values for it with filled()")
    try:
        # NumPy would take `bytes` for one string.
        return np.asarray(memoryview(data) if isinstance(data, bytes) else data)
    except ArgumentError:
        raise
    except ValueError as error:
        raise ArgumentError(f"the data is not an array: {error}") from None


def fit(data: object, shape: Shape, dtype: np.dtype[Any]) -> tuple[Array, bool]:
    """`data` as an array, and whether its memory is already laid out as the buffer's is."""
    array = as_array(data)
    size = math.prod(shape)
    if array.dtype == np.uint8 and not isinstance(data, np.ndarray):
        # Bytes have no type of their own, so they fit any buffer of their size.
        if array.nbytes != size * dtype.itemsize:
            raise ArgumentError(
                f"the buffer has {size * dtype.itemsize} bytes, but the data has {array.nbytes}"
            )
        return array, array.flags.c_contiguous
    check_fit(shape, dtype, array.shape, array.dtype, "array")
    return array, array.flags.c_contiguous and array.dtype == dtype


def check_fit(
    shape: Shape, dtype: np.dtype[Any], given: Shape, given_dtype: np.dtype[Any], role: str
) -> None:
    """Shapes must be equal, unless one of them is flat."""
    if given_dtype != dtype and given_dtype.newbyteorder("<") != dtype:
        raise ArgumentError(
            f"the buffer holds {dtype}, but the {role} holds {given_dtype}"
            + "; convert it with astype()" * (role == "array")
        )
    if given != shape and (math.prod(given) != math.prod(shape) or min(len(given), len(shape)) > 1):
        raise ArgumentError(f"the buffer has the shape {shape}, but the {role} has {given}")


def raw_bytes(contiguous: Array) -> Array:
    return contiguous.reshape(-1).view(np.uint8)
