"""Reach a lease's registers and memory beside whatever program is using it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import isof
from isof._cli.pool_access import connect_to_leases, is_under_exec, manager_of
from isof._device.buffer import Allocation


@contextmanager
def visit(pool: Path | None, lease: str | None) -> Iterator[isof.Device]:
    """With no `lease`, the user's only one."""
    with connect_to_leases(pool) as source:
        if lease is None:
            lease = _only(_own_leases(pool, source))
        with source.attach(lease, visit=True, path="network") as device:
            yield device


def _own_leases(pool: Path | None, source: isof.Pool) -> list[str]:
    from isof._pool.given import Given

    if is_under_exec(pool):
        return list(Given(os.environ["ISOF_LEASES"]).tickets)
    with manager_of(pool) as manager:
        user = manager.call("GET", "whoami")["name"]
    return [each.id for each in source.leases() if each.user == user]


def _only(leases: list[str]) -> str:
    if not leases:
        raise isof.PoolError("you have no lease; take one with `isof lease --for 1h`")
    if len(leases) > 1:
        shown = ", ".join(leases[:8]) + ", ..." * (len(leases) > 8)
        raise isof.PoolError(f"you have {len(leases)} leases ({shown}); choose with --lease ID")
    return leases[0]


def memory_at(device: isof.Device, address: int, size_bytes: int) -> isof.Buffer:
    """Those bytes, whichever program has allocated them."""
    if address + size_bytes > device.memory_bytes:
        raise isof.AccessError(
            f"node {device.address}: the range {address:#x} to {address + size_bytes:#x} "
            f"passes the end of the device's memory at {device.memory_bytes:#x}"
        )
    allocation = Allocation(device._connection, address, size_bytes)
    return isof.Buffer(allocation, address, (size_bytes,), np.dtype(np.uint8))
