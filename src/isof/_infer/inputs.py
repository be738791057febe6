"""Arrays and files as a model's inputs."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import numpy as np

from .._array_files import ArrayFile, map_array, own_dtype
from .._device.arrays import Array
from .._errors import ArgumentError
from . import infer_extra
from .tensors import Normalization, Tensor

if TYPE_CHECKING:
    from .pictures import PictureReader

_ARRAY_SUFFIXES = (".npy", ".npz")


class InputReader:
    def __init__(
        self,
        tensors: Sequence[Tensor],
        normalization: Normalization | None,
        example: Mapping[str, Array] | None = None,
    ) -> None:
        """With an `example`, every input must have its shapes."""
        if normalization not in (None, *get_args(Normalization)):
            known = ", ".join(get_args(Normalization))
            raise ArgumentError(f"the normalization is one of {known}, not {normalization!r}")
        self._tensors = {tensor.name: tensor for tensor in tensors}
        self._normalization = normalization
        self._shapes = {name: array.shape for name, array in (example or {}).items()}

    def pictures(self, tensor: Tensor | None = None) -> "PictureReader":
        with infer_extra():
            from .pictures import PictureReader

        return PictureReader(tensor or self._only_tensor(), self._normalization)

    def check(self, item: object) -> None:
        """All that can be told without reading a picture."""
        if isinstance(item, str | os.PathLike) and os.path.isdir(item):  # noqa: PTH112 (can't fail)
            raise ArgumentError(f"it is a folder; name its files, as in {Path(item, '*')}")
        if is_picture(item):
            self.pictures()
        else:
            self.read(item)

    def read(self, item: object) -> dict[str, Array]:
        """From an array, a file, or a mapping from the inputs' names to either."""
        if isinstance(item, str | os.PathLike) and Path(item).suffix.lower() == ".npz":
            item = _read_archive(Path(item))
            if len(item) == len(self._tensors) == 1:
                [item] = item.values()
        values = item if isinstance(item, Mapping) else {self._only_tensor().name: item}
        if values.keys() != self._tensors.keys():
            raise ArgumentError(
                f"it has {', '.join(map(repr, values)) or 'nothing'}, and the model's inputs are "
                f"{', '.join(map(repr, self._tensors))}"
            )
        arrays = {
            name: tensor.fitted(self._array(tensor, values[name]))
            for name, tensor in self._tensors.items()
        }
        for name, shape in self._shapes.items():
            if arrays[name].shape != shape:
                raise ArgumentError(
                    f"the model was split for {name!r} of the shape {list(shape)}, not "
                    f"{list(arrays[name].shape)}; give every input one shape, or don't split it"
                )
        return arrays

    def _only_tensor(self) -> Tensor:
        if len(self._tensors) > 1:
            raise ArgumentError(
                f"the model has the inputs {', '.join(map(repr, self._tensors))}; give them "
                "together, in a .npz file or a dict"
            )
        return next(iter(self._tensors.values()))

    def _array(self, tensor: Tensor, value: object) -> object:
        if not isinstance(value, str | os.PathLike):
            return value
        if is_picture(value):
            return self.pictures(tensor).read(Path(value))
        file = ArrayFile(Path(value), raw=False)
        return map_array(file, own_dtype(file, "biufcSU") or tensor.dtype)


def is_picture(item: object) -> bool:
    return isinstance(item, str | os.PathLike) and Path(item).suffix.lower() not in _ARRAY_SUFFIXES


def label_of(item: object, index: int) -> str:
    return os.fspath(item) if isinstance(item, str | os.PathLike) else f"input {index}"


def naming(item: object, index: int, error: ArgumentError) -> ArgumentError:
    name = label_of(item, index)
    is_named = str(error).startswith((f"{name} ", f"cannot read {name}:"))
    return error if is_named else ArgumentError(f"{name}: {error}")


def _read_archive(path: Path) -> dict[str, Array]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            return dict(archive)
    except OSError as error:
        raise ArgumentError(f"can't read it: {error.strerror or error}") from None
    except Exception as error:  # A damaged archive fails in many ways.
        raise ArgumentError(f"it is not a whole .npz file of plain arrays: {error}") from None
