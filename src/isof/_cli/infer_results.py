"""What `isof infer` shows and saves of a model's outputs."""

import json
import math
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from isof import ArgumentError
from isof._destination import check_writable, real_path, replacing
from isof._device.arrays import Array
from isof._infer.model import Model
from isof._infer.tensors import Tensor

Outputs = Mapping[str, Array]
Save = Callable[[str, Outputs | None], None]  # None is for an input that failed.

_TOP = 3
_MOST_SHOWN = 8
_MAX_CLASSES_BYTES = 16 << 20


class Describer:
    """A row of scores is shown by its highest, and another output by its values or its form."""

    def __init__(self, model: Model, classes_file: Path | None) -> None:
        self._classes: list[str] = []
        self._classes_file = classes_file
        if classes_file:
            self._classes = _read_classes(classes_file)
            self._check_classes(model.outputs)
        else:
            with suppress(ValueError, TypeError, RecursionError):
                self._classes = list(map(str, json.loads(model.metadata.get("classes", "[]"))))

    def check(self, outputs: Outputs) -> None:
        """For a model that leaves its outputs' sizes open."""
        self._check_classes([Tensor(name, a.dtype, a.shape) for name, a in outputs.items()])

    def as_json(self, outputs: Outputs) -> dict[str, object]:
        return {
            name: {
                "dtype": array.dtype.name,
                "shape": array.shape,
                "highest": [
                    {"index": index, "class": label, "value": value}
                    for index, label, value in self._highest(array)
                ],
            }
            for name, array in outputs.items()
        }

    def as_text(self, outputs: Outputs) -> str:
        lead = len(outputs) > 1
        return "; ".join(f"{name}: " * lead + self._text(each) for name, each in outputs.items())

    def _check_classes(self, outputs: Sequence[Tensor]) -> None:
        shapes = [(None,) if each.shape is None else each.shape for each in outputs]
        if self._classes_file and {None, len(self._classes)}.isdisjoint(chain(*shapes)):
            raise ArgumentError(
                f"{self._classes_file} names {len(self._classes)} classes, and the model gives "
                f"{' and '.join(map(str, outputs))}"
            )

    def _text(self, array: Array) -> str:
        highest = self._highest(array)
        if array.size <= _MOST_SHOWN and not (highest and highest[0][1]):
            return " ".join(str(array).split())
        if not highest:
            return f"{array.dtype.name}{list(array.shape)}"
        return ", ".join(f"{label or f'#{at}'} ({value:.3g})" for at, label, value in highest)

    def _highest(self, array: Array) -> list[tuple[int, str | None, float]]:
        is_row = array.size == max(array.shape, default=0) > 1
        if not (is_row and array.dtype.kind == "f" and np.isfinite(array).all()):
            return []
        row = array.ravel()
        is_named = row.size == len(self._classes)
        return [
            (at, self._classes[at] if is_named else None, float(row[at]))
            for at in np.argsort(-row, kind="stable")[:_TOP].tolist()
        ]


def _read_classes(path: Path) -> list[str]:
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_CLASSES_BYTES + 1)
        if len(content) > _MAX_CLASSES_BYTES:
            raise ArgumentError(f"{path} is larger than {_MAX_CLASSES_BYTES >> 20} MiB")
        return [line.strip() for line in content.decode("utf-8-sig").rstrip().splitlines()]
    except OSError as error:
        raise ArgumentError(f"can't read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ArgumentError(f"{path} is not UTF-8 text; save it as UTF-8") from None


@contextmanager
def saving(path: Path | None, model: Model, inputs: Sequence[str]) -> Iterator[Save]:
    """The file takes each result as it comes, and appears once all have."""
    if path is None:
        yield lambda _name, _outputs: None
        return
    if path.suffix.lower() not in (".npy", ".npz"):
        raise ArgumentError(f"--out takes a .npy or a .npz file, not {path}")
    if real_path(path) in map(real_path, [model.path, *map(Path, inputs)]):
        raise ArgumentError(f"{path} is one of the inputs; give --out another file")
    check_writable(path)
    with replacing(path) as file, ExitStack() as stack:
        writer = (
            _Archive(stack.enter_context(zipfile.ZipFile(file, "w")))
            if path.suffix.lower() == ".npz"
            else _Rows(file, model, len(inputs))
        )
        yield writer.save
        if writer.is_empty:
            raise ArgumentError(f"no input was done, so {path} was not written")


class _Archive:
    """An array for each input, under its name; or under INPUT:OUTPUT for several outputs."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._names: set[str] = set()

    @property
    def is_empty(self) -> bool:
        return not self._names

    def save(self, name: str, outputs: Outputs | None) -> None:
        if not outputs or name in self._names:
            return
        self._names.add(name)
        key = name.encode(errors="backslashreplace").decode()
        for output, array in outputs.items():
            member = f"{key}:{output}.npy" if len(outputs) > 1 else f"{key}.npy"
            with self._archive.open(member, "w", force_zip64=True) as file:
                npy.write_array(file, array, allow_pickle=False)


class _Rows:
    """A lone input's output as it is. For several, a row for each, of NaN if it failed."""

    def __init__(self, file: BinaryIO, model: Model, count: int) -> None:
        if len(model.outputs) > 1:
            raise ArgumentError("the model has several outputs; give --out a .npz file")
        if count > 1 and model.outputs[0].dtype.kind != "f":
            raise ArgumentError(
                f"an output of {model.outputs[0].dtype.name} has no NaN to mark an input that "
                "failed; give --out a .npz file"
            )
        self._file, self._count = file, count
        self._failed = 0
        self._first: Array | None = None

    @property
    def is_empty(self) -> bool:
        return self._first is None

    def save(self, name: str, outputs: Outputs | None) -> None:
        if outputs:
            [array] = outputs.values()
            if self._first is None:
                self._begin(array)
            elif array.shape != self._first.shape:
                raise ArgumentError(
                    f"the output of {name} has another shape than the first; give --out a .npz file"
                )
        else:
            self._failed += 1
        while self._first is not None and self._failed:
            self._file.write(np.full_like(self._first, math.nan).tobytes())
            self._failed -= 1
        if outputs:
            self._file.write(array.tobytes())

    def _begin(self, array: Array) -> None:
        self._first = array
        row = array.shape[1:] if array.shape[:1] == (1,) else array.shape
        shape = array.shape if self._count == 1 else (self._count, *row)
        header = {"descr": npy.dtype_to_descr(array.dtype), "fortran_order": False, "shape": shape}
        npy.write_array_header_1_0(self._file, header)
