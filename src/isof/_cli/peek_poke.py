"""`isof peek` and `isof poke`: a lease's registers and memory, by hand."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from isof import ArgumentError, Buffer, Device
from isof._cli.options import JsonOption, PoolOption, refuse_given, size_option
from isof._cli.output import print_json, print_line
from isof._cli.visiting import memory_at, visit
from isof._destination import check_writable, replacing
from isof._terminal import progress

_REGISTER_BYTES = 4
_DUMP_BYTES = 256
_LINE_BYTES = 16
_PIECE_BYTES = 16 << 20


def number(text: str) -> int:
    try:
        value = int(text, 0)
    except ValueError:
        value = -1
    if value < 0:
        raise typer.BadParameter(f"expected a number from 0 up, such as 16 or 0x10, got {text!r}")
    return value


AddressArgument = Annotated[
    int,
    typer.Argument(
        metavar="ADDRESS", parser=number, help="A register's offset, or a memory address."
    ),
]
MemoryOption = Annotated[bool, typer.Option("--memory", help="Memory instead of registers.")]
VisitedOption = Annotated[
    str | None, typer.Option("--lease", metavar="ID", help="Needed if you have several leases.")
]


def peek(
    address: AddressArgument,
    count: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=65_536, help="Read N registers.")
    ] = None,
    memory: MemoryOption = False,
    size: Annotated[
        int | None,
        typer.Option(
            "--size", metavar="SIZE", parser=size_option, help="How much memory. Default: 256B."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the memory's bytes in this file.")
    ] = None,
    lease: VisitedOption = None,
    pool: PoolOption = None,
    as_json: JsonOption = False,
) -> None:
    """Read a leased device's registers or memory.

    \b
        isof peek 0x10 --count 4
        isof peek --memory 0x1000 --size 64

    It works beside a program that uses the device. Reading a register can change it: a read of
    offset 0 clears ap_done.
    """
    if memory:
        refuse_given({"--count": count}, "it counts registers; use --size for memory")
    else:
        refuse_given({"--size": size, "--out": out}, "it needs --memory")
    if out:
        refuse_given({"--json": as_json}, "it can't be combined with --out")
        check_writable(out)
    with visit(pool, lease) as device:
        if not memory:
            _show_registers(device, address, count or 1, as_json)
            return
        size = size or max(min(_DUMP_BYTES, device.memory_bytes - address), 1)
        buffer = memory_at(device, address, size)
        if out:
            _save(buffer, out)
        elif as_json:
            print_json({"address": address, "hex": buffer.read().tobytes().hex()})
        else:
            _dump(buffer)


def poke(
    address: AddressArgument,
    values: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="VALUE", help="For registers, numbers. For memory, bytes in hexadecimal."
        ),
    ] = None,
    memory: MemoryOption = False,
    file: Annotated[
        Path | None,
        typer.Option("--file", metavar="FILE", help="Write this file's bytes to the memory."),
    ] = None,
    lease: VisitedOption = None,
    pool: PoolOption = None,
) -> None:
    """Write a leased device's registers or memory.

    \b
        isof poke 0x10 7 0xff
        isof poke --memory 0x1000 de ad be ef

    Several values go to consecutive addresses. It works beside a program that uses the device.
    """
    if not memory:
        refuse_given({"--file": file}, "it needs --memory")
    if bool(values) == bool(file):
        raise typer.BadParameter("give either values, or --memory and --file", param_hint="VALUE")
    with visit(pool, lease) as device:
        if file:
            _send(file, device, address)
        elif memory:
            content = b"".join(map(_hex_bytes, values or ()))
            memory_at(device, address, len(content)).write(content)
        else:
            device.registers.write_many(
                (address + _REGISTER_BYTES * index, number(value))
                for index, value in enumerate(values or ())
            )


def _hex_bytes(text: str) -> bytes:
    # 0x1234 is refused, because it doesn't say which of its bytes comes first.
    try:
        return bytes.fromhex(text)
    except ValueError:
        raise typer.BadParameter(
            f"expected pairs of hex digits in memory order, such as `de ad`, got {text!r}"
        ) from None


def _show_registers(device: Device, first: int, count: int, as_json: bool) -> None:
    offsets = range(first, first + _REGISTER_BYTES * count, _REGISTER_BYTES)
    registers = zip(offsets, device.registers.read_many(offsets), strict=True)
    if as_json:
        print_json([{"offset": offset, "value": value} for offset, value in registers])
        return
    for offset, value in registers:
        print_line(f"{offset:#06x}  {value:#010x}  {value}")


def _pieces(buffer: Buffer) -> Iterator[Buffer]:
    for start in range(0, buffer.size, _PIECE_BYTES):
        yield buffer[start : min(start + _PIECE_BYTES, buffer.size)]


def _dump(buffer: Buffer) -> None:
    for piece in _pieces(buffer):
        content = piece.read().tobytes()
        for at in range(0, len(content), _LINE_BYTES):
            line = content[at : at + _LINE_BYTES]
            text = "".join(chr(byte) if ord(" ") <= byte <= ord("~") else "." for byte in line)
            print_line(f"{piece.address + at:08x}  {line.hex(' '):<{3 * _LINE_BYTES}} |{text}|")


def _save(buffer: Buffer, path: Path) -> None:
    with replacing(path) as stream, progress(f"saving {path}", buffer.size) as advance:
        for piece in _pieces(buffer):
            stream.write(piece.read().data)
            advance(piece.size)


def _send(path: Path, device: Device, address: int) -> None:
    # A pipe doesn't tell its size, so part of it could be written before it proved too long.
    if path.exists() and not path.is_file():
        raise ArgumentError(f"cannot read {path}: it is not a regular file")
    try:
        stream = path.open("rb")
    except OSError as error:
        raise ArgumentError(f"cannot read {path}: {error.strerror}") from None
    with stream:
        buffer = memory_at(device, address, os.fstat(stream.fileno()).st_size)
        with progress(f"sending {path}", buffer.size) as advance:
            for piece in _pieces(buffer):
                piece.write(stream.read(piece.size))
                advance(piece.size)
