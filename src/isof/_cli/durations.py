"""Lengths of time as people write them."""

import math
import re

import typer

_UNITS_S = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,12})?"
_PART = re.compile(rf"({_NUMBER})\s*([dhms])\s*")


def duration_option(text: str | float) -> float:
    """Seconds from `2h`, `1h30m`, `inf`, or a bare number of them."""
    spelled = str(text).strip().lower()
    if spelled == "inf":
        return math.inf
    if re.fullmatch(_NUMBER, spelled):
        return float(spelled)
    if not re.fullmatch(f"(?:{_PART.pattern})+", spelled):
        raise typer.BadParameter(f"{text!r} is not a time; write it like 90s, 15m, 1h30m or 2d")
    return sum(float(number) * _UNITS_S[unit] for number, unit in _PART.findall(spelled))


def format_duration(seconds: float) -> str:
    """In its two largest units."""
    left, parts = max(round(seconds), 0), list[str]()
    for unit, unit_s in _UNITS_S.items():
        count, left = divmod(left, unit_s)
        if count or parts:
            parts.append(f"{count}{unit}")
    return "".join(parts[:2]) or "0s"
