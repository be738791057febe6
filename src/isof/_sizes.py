"""Byte counts as people write them."""

import re
from fractions import Fraction

from ._errors import ArgumentError

_PREFIXES = "KMGT"
_SIZE = re.compile(r"\s*([0-9]{1,20}(?:\.[0-9]{1,20})?)\s*(?:([KMGT])(I)?)?(B)?\s*")


def parse_size(size: int | str) -> int:
    """`2GiB` and `2G` are powers of 1024, and `2GB` of 1000, as in GNU tools."""
    found = _SIZE.fullmatch(str(size).upper())
    if not found:
        raise ArgumentError(f"{size!r} is not a size; write it like 4096, 512MiB or 2GB")
    number, prefix, binary, unit = found.groups()
    base = 1000 if unit and not binary else 1024
    return int(Fraction(number) * base ** (_PREFIXES.index(prefix) + 1 if prefix else 0))


def format_size(size_bytes: int) -> str:
    power = min(max(size_bytes.bit_length() - 1, 0) // 10, len(_PREFIXES))
    if power == 0:
        return f"{size_bytes} B"
    return f"{size_bytes / 1024**power:.4g} {_PREFIXES[power - 1]}iB"
