"""Writes the Wireshark dissector: tables from the wire definition, then the Lua that uses them."""

import re
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path

from .._wire import frames
from .._wire.codes import Limit, Opcode
from .._wire.layout import Field, Layout

_BODIES = {
    Opcode.WRITE: frames.RETH,
    Opcode.READ: frames.RETH,
    Opcode.READ_RESPONSE: frames.READ_RESPONSE,
    Opcode.ACK: frames.ACK,
    Opcode.COMMAND: frames.COMMAND,
    Opcode.REPLY: frames.REPLY,
    Opcode.EVENT: frames.EVENT,
    Opcode.KEEP_ALIVE: frames.KEEP_ALIVE,
    Opcode.CLOSE: frames.CLOSE,
    Opcode.CHALLENGE: frames.CHALLENGE,
    Opcode.HELLO: frames.HELLO,
    Opcode.INFO: frames.INFO,
    Opcode.CONNECT: frames.CONNECT,
    Opcode.ACCEPT: frames.ACCEPT,
    Opcode.NOTICE: frames.NOTICE,
}
_OTHER_LAYOUTS = (
    frames.BTH,
    frames.ROUTING_HEADER,
    frames.STEP,
    frames.EVENT_COUNTERS,
    frames.ROUTE,
)
_HEXADECIMAL = {
    "address",
    "boot",
    "capabilities",
    "connection",
    "node",
    "offset",
    "partition",
    "r_key",
    "value",
}


def lua_source() -> str:
    return "\n".join([*_tables(), "", Path(__file__).with_name("dissect.lua").read_text()])


def _tables() -> Iterator[str]:
    yield "-- A Wireshark dissector for ISOF's iRDMA and iDMA, written by `isof dissector`."
    yield f"local LIMIT = {_values(Limit)}"
    yield f"local OPCODE = {_values(Opcode)}"
    yield f"local OPCODE_NAMES = {_names(Opcode)}"
    yield "local LAYOUTS = {"
    for layout in dict.fromkeys([*_OTHER_LAYOUTS, *_BODIES.values()]):
        yield from _layout(layout)
    yield "}"
    yield "local BODIES = {"
    for opcode, layout in _BODIES.items():
        yield f"  [OPCODE.{opcode.name}] = LAYOUTS.{layout.name},"
    yield "}"


def _layout(layout: Layout) -> Iterator[str]:
    prefix = re.sub(r"(?<!^)(?=[A-Z])", "_", layout.name).lower()
    yield f'  {layout.name} = {{title = "{layout.name}", prefix = "{prefix}",'
    yield f"    size = {layout.size_bytes}, fields = {{"
    for offset, field in layout:
        yield f"      {_field(offset, field)},"
    yield "  }},"


def _field(offset: int, field: Field) -> str:
    parts = [f'name = "{field.name}"', f"offset = {offset}", f"bits = {field.bits}"]
    if field.name in _HEXADECIMAL:
        parts.append("is_hex = true")
    if field.codes:
        parts.append(f"names = {_names(field.codes)}")
    return f"{{{', '.join(parts)}}}"


def _names(codes: type[IntEnum]) -> str:
    return "{" + ", ".join(f'[{code.value}] = "{code.name}"' for code in codes) + "}"


def _values(codes: type[IntEnum]) -> str:
    pairs = (f"{name} = {code.value}" for name, code in codes.__members__.items())
    return "{" + ", ".join(pairs) + "}"
