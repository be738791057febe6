"""Match NAME=VALUE arguments with a kernel's manifest, and check them before any data moves."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isof import Argument, ArgumentError
from isof._array_files import ArrayFile, map_array, name_file, own_dtype
from isof._destination import check_writable, real_path
from isof._device.arguments import output_layout
from isof._device.arrays import Layout


@dataclass(frozen=True)
class BufferPlan:
    name: str
    file: ArrayFile
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    contents: NDArray[Any] | None
    """An input's array. Its first `size` elements, in C order, go to the device."""
    is_output: bool

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def size_bytes(self) -> int:
        return self.size * self.dtype.itemsize


@dataclass(frozen=True)
class Plan:
    buffers: list[BufferPlan]
    scalars: dict[str, int | float]


def split_assignments(assignments: Sequence[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for assignment in assignments:
        name, _, value = assignment.partition("=")
        if not name or not value:
            raise ArgumentError(f"expected NAME=VALUE, got '{assignment}'")
        if name in values:
            raise ArgumentError(f"argument {name} is given more than once")
        values[name] = value
    return values


def make_plan(
    kernel: str,
    arguments: Sequence[Argument],
    values: Mapping[str, str],
    waveform: Path | None = None,
) -> Plan:
    _check_names(kernel, arguments, values)
    declared = [argument for argument in arguments if argument.kind == "buffer"]
    scalars = {
        argument.name: _parse_scalar(argument, values[argument.name])
        for argument in arguments
        if argument.kind == "scalar" and argument.name in values
    }
    files = {buffer.name: name_file(values[buffer.name], buffer.dtype) for buffer in declared}
    buffers = _typed(declared, files)
    _check_destinations([(b, files[b.name].path) for b in buffers if b.direction != "in"])
    for name, file in files.items():
        if waveform and real_path(waveform) == real_path(file.path):
            raise ArgumentError(f"{waveform} is the file of {name}; give the waveform its own")
    inputs = [
        _Input(
            buffer, files[buffer.name].path, map_array(files[buffer.name], np.dtype(buffer.dtype))
        )
        for buffer in buffers
        if buffer.direction != "out"
    ]
    counts = {
        length: _settle_length(length, scalars.get(length), inputs)
        for buffer in buffers
        if (length := buffer.length)
    }
    arrays = {each.argument.name: each.array for each in inputs}
    return Plan(
        [
            BufferPlan(
                buffer.name,
                files[buffer.name],
                np.dtype(buffer.dtype),
                _shape(buffer, inputs, counts),
                arrays.get(buffer.name),
                is_output=buffer.direction != "in",
            )
            for buffer in buffers
        ],
        scalars | counts,
    )


@dataclass(frozen=True)
class _Input:
    argument: Argument
    path: Path
    array: NDArray[Any]

    @property
    def items(self) -> int:
        return self.array.size // self.argument.item_size


def _typed(buffers: Sequence[Argument], files: Mapping[str, ArrayFile]) -> list[Argument]:
    """A buffer of any type takes its input's, or that of the first such input, or else bytes."""
    found = {
        buffer.name: own_dtype(files[buffer.name])
        for buffer in buffers
        if not buffer.dtype and buffer.direction != "out"
    }
    first = next((dtype for dtype in found.values() if dtype is not None), None)

    def typed(buffer: Argument) -> Argument:
        dtype = found.get(buffer.name, first)
        if dtype is None or (buffer.length and buffer.item_size % dtype.itemsize):
            dtype = np.dtype("uint8")
        item_size = max(buffer.item_size // dtype.itemsize, 1)
        return buffer.model_copy(update={"dtype": dtype.name, "item_size": item_size})

    return [buffer if buffer.dtype else typed(buffer) for buffer in buffers]


def _check_names(kernel: str, arguments: Sequence[Argument], values: Mapping[str, str]) -> None:
    derivable = {a.length for a in arguments if a.kind == "buffer" and a.direction != "out"}
    forms = {a.name: f"{a.name}={'FILE' if a.kind == 'buffer' else 'NUMBER'}" for a in arguments}
    usage = " ".join(f"[{form}]" if name in derivable else form for name, form in forms.items())
    if unknown := [name for name in values if name not in forms]:
        raise ArgumentError(f"{kernel} has no argument {unknown[0]}; it takes {usage or 'none'}")
    if missing := [name for name in forms if name not in values and name not in derivable]:
        raise ArgumentError(f"{kernel} is missing {', '.join(missing)}; it takes {usage}")


def _parse_scalar(argument: Argument, text: str) -> int | float:
    dtype = np.dtype(str(argument.dtype))
    lowest: int | float
    highest: int | float
    if dtype.kind == "f":
        lowest, highest = float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    else:
        lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    try:
        value = float(text) if dtype.kind == "f" else int(text, 16 if "x" in text.lower() else 10)
    except ValueError:
        value = math.nan  # It is in no range.
    if not lowest <= value <= highest:
        raise ArgumentError(
            f"{argument.name} must be a {dtype.name} from {lowest} to {highest}, got '{text}'"
        )
    return value


def _check_destinations(outputs: Sequence[tuple[Argument, Path]]) -> None:
    seen = set()
    for buffer, path in outputs:
        try:
            if buffer.direction == "inout" and not os.path.lexists(path):
                raise ArgumentError(f"{path} doesn't exist")
            check_writable(path)
            if real_path(path) in seen:
                raise ArgumentError(
                    f"two outputs would be written to {path}; give each its own file"
                )
        except ArgumentError as error:
            if buffer.direction == "out":
                raise
            # It is the default, and all that a kernel.xml gives, so the user may not expect it.
            raise ArgumentError(
                f"{error} ({buffer.name} is inout, so its file is read and then replaced; "
                "a TOML file for `isof build` can give it another direction)"
            ) from None
        seen.add(real_path(path))


def _settle_length(name: str, given: int | float | None, inputs: Sequence[_Input]) -> int:
    """Check a length against the inputs that it counts, or take it from them."""
    counted = [each for each in inputs if each.argument.length == name]
    if given is not None:
        if given < 0:
            raise ArgumentError(f"{name} is a length, so it can't be {given}")
        for each in counted:
            if given > each.items:
                raise ArgumentError(
                    f"{name} is {given}, but {each.path} has only {each.items} items"
                )
        return int(given)
    for each in counted:
        if each.array.size % each.argument.item_size:
            raise ArgumentError(
                f"{each.path} has {each.array.size} elements, "
                f"which is not a whole number of items of {each.argument.item_size}"
            )
    if len({each.items for each in counted}) > 1:
        sizes = ", ".join(f"{each.path} has {each.items} items" for each in counted)
        raise ArgumentError(f"the inputs differ in length ({sizes}); give {name}=NUMBER")
    return counted[0].items


def _shape(
    buffer: Argument, inputs: Sequence[_Input], counts: Mapping[str, int]
) -> tuple[int, ...]:
    for each in inputs:
        # A file that is changed in place keeps the items beyond the count.
        if each.argument is buffer and (buffer.length is None or buffer.direction == "inout"):
            return each.array.shape
    if buffer.length is None:
        raise ArgumentError(
            f"the image gives no length for the output {buffer.name}; "
            "allocate it yourself through the Python API"
        )
    layouts = [(each.argument, Layout(each.array.shape, each.array.dtype)) for each in inputs]
    return output_layout(buffer, counts, layouts).shape
