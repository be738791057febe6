"""Builds the peer programs, each from one C++ file beside this one."""

import functools
import os
import shlex
from pathlib import Path

from . import processes
from .errors import BenchmarkError

_SOURCES = Path(__file__).resolve().parent
_PROGRAMS = _SOURCES.parent / "build" / "benchmarks"


@functools.cache
def built(name: str, *libraries: str) -> Path:
    source, program = _SOURCES / f"{name}.cpp", _PROGRAMS / name
    changed = max(file.stat().st_mtime for file in (source, _SOURCES / "peer.hpp"))
    if not program.exists() or program.stat().st_mtime < changed:
        _PROGRAMS.mkdir(parents=True, exist_ok=True)
        processes.run([*_compiler(), "-std=c++20", "-O3", source, "-o", program, *libraries])
    return program


def has_header(header: str) -> bool:
    probe = [*_compiler(), "-include", header, "-E", "-x", "c++", os.devnull]
    try:
        processes.run(probe)
    except BenchmarkError:
        return False
    return True


def _compiler() -> list[str]:
    return shlex.split(os.environ.get("CXX", "c++"))
