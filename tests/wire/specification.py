"""The layouts and codes as the protocol pages give them. Nothing here comes from the product."""

import re
from dataclasses import dataclass
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"
PAGES = sorted(DOCS.glob("protocol*.md"))


@dataclass(frozen=True)
class Record:
    size_bytes: int
    fields: dict  # The offset and the width of each, in bits.

    def pack(self, **values):
        bits = ["0"] * 8 * self.size_bytes
        for name, value in values.items():
            offset, width = self.fields[name]
            assert 0 <= value < 1 << width, name
            bits[offset : offset + width] = f"{value:0{width}b}"
        return int("".join(bits), 2).to_bytes(self.size_bytes)

    def unpack(self, data):
        bits = "".join(f"{byte:08b}" for byte in data[: self.size_bytes])
        return {name: int(bits[at : at + width], 2) for name, (at, width) in self.fields.items()}


def _tables():
    """Each table whose heading starts with a name in backticks: name, size, and rows."""
    for page in PAGES:
        for table in re.findall(r"(?:^\|.*\n)+", page.read_text(), re.MULTILINE):
            head, _, *rows = [re.split(r" *\| *", line)[1:-1] for line in table.splitlines()]
            if title := re.fullmatch(r"`(\w+)`(?:, (\d+) bytes)?", head[0]):
                yield title[1], title[2], [(name.strip("`"), *rest) for name, *rest in rows]


def _bit_offset(text):
    byte, _, bit = text.partition(".")
    return 8 * int(byte) + int(bit or 0)


TABLES = list(_tables())
RECORDS = {
    title: Record(int(size), {name: (_bit_offset(at), int(bits)) for name, at, bits, *_ in rows})
    for title, size, rows in TABLES
    if size
}
CODES = {
    title: {name: int(value, 0) for name, value, *_ in rows}
    for title, size, rows in TABLES
    if not size
}
# The name of each opcode's extension or body.
BODIES = {
    int(value, 0): body.strip("`")
    for title, _, rows in TABLES
    if title == "Opcode"
    for _, value, _, body, _ in rows
}
