"""What a process at rest holds, and how much more of it counts as a leak."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Holdings(NamedTuple):
    memory_kib: int
    descriptors: int  # But for TCP's.
    connections: int  # TCP sockets.
    threads: int


_ALLOWED = Holdings(memory_kib=4096, descriptors=0, connections=2, threads=0)
_ALLOWED_BY_KIND = {
    # Its nodes share one heap, which swings by about 3 MiB.
    "box": _ALLOWED._replace(memory_kib=8192),
    # Its callers' idle connections, and the threads that served them, are kept for a while.
    "manager": _ALLOWED._replace(connections=30, threads=8),
}
_CONNECTION_KIB = 512  # TLS buffers.


def holdings_of(pid: int) -> Holdings:
    process = Path("/proc", str(pid))
    rows = (process / "net" / "tcp").read_text().splitlines()[1:]
    tcp = {f"socket:[{row.split()[9]}]" for row in rows}
    files = []
    for descriptor in (process / "fd").iterdir():
        with suppress(FileNotFoundError):
            files.append(str(descriptor.readlink()))
    connections = sum(file in tcp for file in files)
    threads = len(list((process / "task").iterdir()))
    # Not the pages of files, which come and go with the host's cache.
    sizes = re.findall(
        r"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)", (process / "status").read_text(), re.MULTILINE
    )
    memory_kib = sum(map(int, sizes))
    return Holdings(memory_kib, len(files) - connections, connections, threads)


def leaks(process: str, before: Holdings, after: Holdings) -> list[str]:
    allowed = _ALLOWED_BY_KIND.get(process.partition("-")[0], _ALLOWED)
    buffers_kib = _CONNECTION_KIB * max(after.connections - before.connections, 0)
    allowed = allowed._replace(memory_kib=allowed.memory_kib + buffers_kib)
    return [
        f"{process}: {name} grew from {then} to {now}, and may grow by {most}"
        for name, then, now, most in zip(Holdings._fields, before, after, allowed, strict=True)
        if now - then > most
    ]
