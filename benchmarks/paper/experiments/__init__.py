"""One module for each experiment. Its `measure` takes the options and returns panels."""

from dataclasses import dataclass
from pathlib import Path

from ...rounds import Settings

NAMES = (
    "completion",
    "shell",
    "paths",
    "loss",
    "flows",
    "latency",
    "units",
    "scaleout",
    "inference",
    "ecdh",
)


@dataclass(frozen=True)
class Options:
    settings: Settings
    models: Path
    all_batches: bool = False
