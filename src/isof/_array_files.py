"""Tell a buffer's file format from its name, and map the file without copying it."""

import math
import os
import re
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ._errors import ArgumentError

_RAW_PREFIX = "raw:"
_RAW_SUFFIX = re.compile(r"|\.(bin|raw|dat|data|([uif]|u?int|float)(8|16|32|64))")
_TYPES = {"u": "uint", "i": "int", "f": "float"}
_SAMPLE_BYTES = 4096
_SIGNATURES = {
    npy.MAGIC_PREFIX: "a .npy file; rename it to end in .npy",
    b"PK\x03\x04": "a .npz or zip archive; save the one array with numpy.save",
    b"\x1f\x8b\x08": "a gzip file; unpack it first",
}
_TEXT = "text; convert it with numpy.loadtxt and numpy.save"


@dataclass(frozen=True)
class ArrayFile:
    path: Path
    raw: bool
    forced: bool = False
    """The user wrote `raw:`, so the contents are taken as they are."""


def name_file(value: str, dtype: str | None) -> ArrayFile:
    """Parse a buffer's value. An unknown suffix is refused, as any bytes would pass for raw."""
    path = Path(os.path.expanduser(value.removeprefix(_RAW_PREFIX)))  # noqa: PTH111 (it can't fail)
    suffix = path.suffix.lower()
    if value.startswith(_RAW_PREFIX):
        return ArrayFile(path, raw=True, forced=True)
    if suffix == ".npy":
        return ArrayFile(path, raw=False)
    if raw := _RAW_SUFFIX.fullmatch(suffix):
        if raw[2] and dtype and (named := _TYPES[raw[2][0]] + raw[3]) != dtype:
            raise ArgumentError(
                f"{path}: its name says {named}, but the argument is {dtype}; "
                f"write {_RAW_PREFIX}{path} if the name is wrong"
            )
        return ArrayFile(path, raw=True)
    raise ArgumentError(
        f"{path}: {suffix} files are not supported; use one array in a .npy file (numpy.save) "
        f"or a raw file (.bin, .raw, .dat, or {_RAW_PREFIX}{path} to take it as bare bytes)"
    )


def own_dtype(file: ArrayFile, kinds: str = "biufc") -> np.dtype[Any] | None:
    """The type of a .npy file's numbers, if it can be told."""
    if not file.raw and file.path.is_file():
        with suppress(OSError), file.path.open("rb") as stream:
            found = _read_npy_header(file.path, stream)[2]
            return found.newbyteorder("=") if found.kind in kinds else None
    return None


def map_array(file: ArrayFile, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Map the file read-only. A .npy file keeps its own memory order and byte order."""
    try:
        status = file.path.stat()
        # Checked before opening, which would block on a pipe with no writer.
        if not stat.S_ISREG(status.st_mode):
            raise ArgumentError(f"cannot read {file.path}: it is not a regular file")
        with file.path.open("rb") as stream:
            if file.raw:
                return _map_raw(file, stream, status.st_size, dtype)
            return _map_npy(file.path, stream, status.st_size, dtype)
    except OSError as error:
        raise ArgumentError(f"cannot read {file.path}: {error.strerror}") from error


def _map_raw(
    file: ArrayFile, stream: BinaryIO, size_bytes: int, dtype: np.dtype[Any]
) -> NDArray[Any]:
    if not file.forced and (other := _recognise(stream.read(_SAMPLE_BYTES))):
        raise ArgumentError(
            f"{file.path} looks like {other}, or write {_RAW_PREFIX}{file.path} "
            f"if it is raw {dtype.name} data"
        )
    if size_bytes % dtype.itemsize:
        raise ArgumentError(
            f"{file.path} has {size_bytes} bytes, "
            f"which is not a multiple of {dtype.itemsize}, the size of one {dtype.name}"
        )
    if size_bytes == 0:  # An empty file can't be mapped.
        return np.empty(0, dtype)
    return np.memmap(stream, dtype.newbyteorder("<"), mode="r")


def _map_npy(path: Path, stream: BinaryIO, size_bytes: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    shape, fortran_order, found = _read_npy_header(path, stream)
    if found.hasobject:
        raise ArgumentError(
            f"{path} holds Python objects, which are never unpickled; save it as {dtype.name}"
        )
    if found.newbyteorder("=") != dtype:
        raise ArgumentError(
            f"{path} holds {found}, but the kernel takes {dtype.name}; "
            f"convert it with array.astype('{dtype.name}')"
        )
    offset = stream.tell()
    expected_bytes, data_bytes = math.prod(shape) * dtype.itemsize, size_bytes - offset
    if data_bytes != expected_bytes:
        fault = (
            "is truncated" if data_bytes < expected_bytes else "holds more than one array's data"
        )
        raise ArgumentError(
            f"{path} {fault}: shape {shape} takes {expected_bytes} bytes, but it has {data_bytes}"
        )
    if expected_bytes == 0:
        return np.empty(shape, dtype)
    return np.memmap(stream, found, "r", offset, shape, "F" if fortran_order else "C")


def _read_npy_header(path: Path, stream: BinaryIO) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    # numpy.load would map the file too, but its errors can't tell these faults apart.
    sample = stream.read(_SAMPLE_BYTES)
    if not npy.MAGIC_PREFIX.startswith(sample[: len(npy.MAGIC_PREFIX)]):
        other = _recognise(sample)
        advice = f"it looks like {other}" if other else f"if it is raw, write {_RAW_PREFIX}{path}"
        raise ArgumentError(f"{path} is not a .npy file: {advice}")
    stream.seek(0)
    damaged = ArgumentError(f"{path} is truncated or damaged: its .npy header can't be read")
    try:
        version = npy.read_magic(stream)
        # Version 3 differs from 2 only in the encoding of field names.
        read = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        shape, fortran_order, found = read(stream)
    except Exception as error:  # The header is Python source, and fails in as many ways.
        raise damaged from error
    if version not in ((1, 0), (2, 0), (3, 0)) or any(extent < 0 for extent in shape):
        raise damaged
    return shape, fortran_order, found


def _recognise(sample: bytes) -> str | None:
    """Name the format that a file starts like, with the way to convert it."""
    for signature, description in _SIGNATURES.items():
        if sample.startswith(signature):
            return description
    encoding = "utf-16" if sample.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    text = sample.decode(encoding, errors="replace")
    # A table of numbers is mostly ASCII. Exports leave the odd NUL or colour code, but no more.
    readable = len(re.findall(r"[ -~\t\r\n]", text))
    controls = sum(map(str.isascii, text)) - readable
    return _TEXT if readable > 0.75 * len(text) and controls <= 0.05 * len(text) else None
