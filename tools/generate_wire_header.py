"""Write libisof's wire header from the definition in `isof._wire`. Usage: OUTPUT"""

import sys
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path

import source_package

source_package.expose()

from isof._wire import codes, frames, registers  # noqa: E402
from isof._wire.layout import Field, Layout  # noqa: E402

# Numbers that are combined and compared, unlike codes, which only name a case.
PLAIN_NUMBERS = (codes.Capability, registers.KernelRegister, registers.ControlBit)


def constants(numbers: type[IntEnum]) -> Iterator[str]:
    for name, number in numbers.__members__.items():
        yield f"k{name.title().replace('_', '')} = {number.value}"


def enumeration(numbers: type[IntEnum]) -> str:
    if numbers is codes.Limit:
        return "\n".join(f"inline constexpr uint32_t {item};" for item in constants(numbers))
    body = ", ".join(constants(numbers))
    if numbers in PLAIN_NUMBERS:
        return f"struct {numbers.__name__} {{ static constexpr uint32_t {body}; }};"
    width = 8 if max(numbers) < 256 else 32
    return f"enum class {numbers.__name__} : uint{width}_t {{ {body} }};"


def field_type(field: Field) -> str:
    if field.codes:
        return field.codes.__name__
    if field.bits == 1:
        return "bool"
    if field.bits == 128:
        return "Block"
    return "uint32_t" if field.bits <= 32 else "uint64_t"


def record(layout: Layout) -> str:
    places = [(f"<{offset}, {field.bits}>", field.name) for offset, field in layout]
    return "\n".join(
        [
            f"struct {layout.name} {{",
            f"  static constexpr size_t kBytes = {layout.size_bytes};",
            *(f"  {field_type(field)} {field.name}{{}};" for _, field in layout),
            "  void store(uint8_t* out) const {",
            "    std::memset(out, 0, kBytes);",
            *(f"    put_bits{place}(out, {name});" for place, name in places),
            "  }",
            f"  static {layout.name} load([[maybe_unused]] const uint8_t* in) {{",
            f"    {layout.name} record;",
            *(f"    get_bits{place}(in, record.{name});" for place, name in places),
            "    return record;",
            "  }",
            "};",
        ]
    )


def header() -> Iterator[str]:
    yield "// Generated from src/isof/_wire. Edit the definition there."
    yield '#pragma once\n#include "wire/bits.hpp"\nnamespace isof {'
    for value in (*vars(codes).values(), *vars(registers).values()):
        if isinstance(value, type) and issubclass(value, IntEnum) and value is not IntEnum:
            yield enumeration(value)
    yield from (record(value) for value in vars(frames).values() if isinstance(value, Layout))
    yield "}  // namespace isof\n"


if __name__ == "__main__":
    output = Path(sys.argv[1])
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text("\n".join(header()))
