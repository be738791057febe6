"""A model's inputs and outputs, and the forms in which buffers hold them."""

import io
import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
from numpy.lib import format as npy

from .._device.arrays import Array, Layout, Shape, as_array
from .._errors import ArgumentError, ModelError

Normalization = Literal["imagenet", "unit", "signed", "none"]  # Of a picture's values.

_RENAMED = {"float": "float32", "double": "float64", "string": "str"}
_NUMPYS = {"float16", "bool", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))}


def dtype_named(name: str) -> np.dtype[Any] | None:
    """From ONNX Runtime's name for an element type."""
    return np.dtype(_RENAMED.get(name, name)) if name in _RENAMED or name in _NUMPYS else None


@dataclass(frozen=True)
class Tensor:
    """A size that the model leaves open is None, and so is a `shape` of which it says nothing."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...] | None

    @property
    def layout(self) -> Layout | None:
        """That of a buffer with its bare elements, if they are always the same in number."""
        if self.shape is None or not all(self.shape) or self.dtype.kind == "U":
            return None
        return Layout(cast(Shape, self.shape), self.dtype)

    def __str__(self) -> str:
        sizes = ["..."] if self.shape is None else ["?" if n is None else n for n in self.shape]
        return f"{self.dtype.name}[{', '.join(map(str, sizes))}]"

    def fitted_shape(self, shape: Shape, dtype: np.dtype[Any]) -> Shape:
        """An array's shape as this input. It may lack a first axis of size 1."""
        kinds = "iu" if self.dtype.kind in "iu" else self.dtype.kind
        if dtype.kind in kinds:
            for candidate in (shape, (1, *shape)):
                if self._allows(candidate):
                    return candidate
        raise ArgumentError(
            f"the model's input {self.name!r} takes {self}, not {dtype.name}{list(shape)}"
        )

    def fitted(self, value: object) -> Array:
        array = as_array(value)
        if array.dtype.kind == "O" and all(isinstance(each, str) for each in array.flat):
            array = array.astype(str)  # As ONNX Runtime and pandas hold text.
        array = array.reshape(self.fitted_shape(array.shape, array.dtype))
        with suppress(FloatingPointError), np.errstate(all="ignore", over="raise"):
            converted = array.astype(self.dtype, copy=False)
            if converted is array or self.dtype.kind not in "iu" or (converted == array).all():
                return converted
        raise ArgumentError(f"its values don't fit the {self.dtype} of the input {self.name!r}")

    def _allows(self, shape: Shape) -> bool:
        return self.shape is None or (
            len(shape) == len(self.shape)
            and all(own in (None, size) for own, size in zip(self.shape, shape, strict=True))
        )


def framed(array: Array) -> Array:
    """A tensor with no `layout` travels as a .npy file."""
    file = io.BytesIO()
    np.save(file, array)
    return np.frombuffer(file.getbuffer(), np.uint8)


def frame_bytes(frame: Array) -> int:
    """The size of the whole of which `frame` may be only the start."""
    file = io.BytesIO(frame[:4096].data)
    try:
        npy.read_magic(file)
        shape, _, dtype = npy.read_array_header_1_0(file)
    except ValueError:
        raise ModelError("a device gave an output in a form that this ISOF can't read") from None
    return int(file.tell() + math.prod(shape) * dtype.itemsize)


def unframed(frame: Array) -> Array:
    return cast(Array, np.load(io.BytesIO(frame.data)))
