"""Runs an experiment, and notes where it ran and what it cost."""

import importlib
import os
import time
from pathlib import Path

from .. import machine
from . import experiments
from .experiments import Options
from .record import Record

_WATCH_S = 1
_BUSY_CORES = 0.3


def run(name: str, options: Options, *, was_busy: bool) -> Record:
    # Imported here, so that a missing extra costs only the experiment that needs it.
    module = importlib.import_module(f"{experiments.__name__}.{name}")
    start, start_cpu_s = time.monotonic(), _cpu_s()
    panels = module.measure(options)
    return Record(
        name=name,
        wall_s=time.monotonic() - start,
        cpu_s=_cpu_s() - start_cpu_s,
        machine=machine.host(),
        is_quick=options.settings.quick,
        was_busy=was_busy,
        panels=panels,
    )


def is_machine_busy() -> bool:
    before_s = _machine_cpu_s()
    time.sleep(_WATCH_S)
    return _machine_cpu_s() - before_s > _BUSY_CORES * _WATCH_S


def _cpu_s() -> float:
    """Of this process and of the children that have ended."""
    return sum(os.times()[:4])


def _machine_cpu_s() -> float:
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")
