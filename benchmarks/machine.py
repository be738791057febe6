"""The line that says where the figures came from."""

import os
import platform
import re
from pathlib import Path

from . import sockets
from .rounds import Settings


def host() -> str:
    model = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    parts = [
        model[1] if model else platform.machine(),
        f"{len(os.sched_getaffinity(0))} cores",
        f"Linux {platform.release()}",
        f"OpenSSL {sockets.openssl_version()}",
    ]
    return ", ".join(parts)


def describe(settings: Settings) -> str:
    parts = [host(), f"UCX {settings.ucx.version()}" if settings.ucx else "no UCX"]
    if settings.libfabric:
        parts.append(f"libfabric {settings.libfabric.version()}")
    return f"Software node, no FPGA: {', '.join(parts)}."
