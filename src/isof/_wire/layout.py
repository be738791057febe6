"""Fixed big-endian records of bit fields."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum


@dataclass(frozen=True)
class Field:
    name: str
    bits: int
    codes: type[IntEnum] | None = None


def reserved(bits: int) -> Field:
    """Bits that are sent as zero and ignored on receipt."""
    return Field("", bits)


class Layout:
    """Fields in wire order, most significant bit first."""

    def __init__(self, name: str, size_bytes: int, *fields: Field) -> None:
        bits = sum(field.bits for field in fields)
        if bits != 8 * size_bytes:
            raise ValueError(f"{name} should have {8 * size_bytes} bits, but has {bits}")
        self.name = name
        self.size_bytes = size_bytes
        self._fields = fields

    def __iter__(self) -> Iterator[tuple[int, Field]]:
        """Each named field, with its offset in bits."""
        offset = 0
        for field in self._fields:
            if field.name:
                yield offset, field
            offset += field.bits
