"""The line that says where the figures came from."""

import os
import platform
import re
from pathlib import Path

from . import sockets
from .ucx import Ucx


def describe(ucx: Ucx | None) -> str:
    model = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    parts = [
        model[1] if model else platform.machine(),
        f"{len(os.sched_getaffinity(0))} cores",
        f"Linux {platform.release()}",
        f"OpenSSL {sockets.openssl_version()}",
        f"UCX {ucx.version()}" if ucx else "no UCX",
    ]
    return f"Software node, no FPGA: {', '.join(parts)}."
