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

    def pack(self, **values: int) -> bytes:
        """Fields that are left out are zero."""
        whole = 0
        for offset, field in self:
            value = values.pop(field.name, 0)
            if value >> field.bits:
                raise ValueError(f"{self.name}.{field.name} has {field.bits} bits, unlike {value}")
            whole |= value << (8 * self.size_bytes - offset - field.bits)
        if values:
            raise ValueError(f"{self.name} has no field {min(values)}")
        return whole.to_bytes(self.size_bytes)

    def unpack(self, record: bytes) -> dict[str, int]:
        """Reads the start of `record`."""
        whole = int.from_bytes(record[: self.size_bytes])
        return {
            field.name: whole >> (8 * self.size_bytes - offset - field.bits) & ~(-1 << field.bits)
            for offset, field in self
        }
