"""How a program finds the door at which a node on its own host hands out a slot's memory."""

import hashlib
from pathlib import Path


def host_identity() -> bytes:
    """Equal only for threads that see the same abstract Unix sockets."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_bytes()
    namespace = Path("/proc/thread-self/ns/net").stat().st_ino
    return hashlib.sha256(boot + namespace.to_bytes(8)).digest()[:16]


def door_address(name: bytes) -> str:
    return f"\0isof-{name.hex()}"
