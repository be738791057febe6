"""A private pool of software nodes that live in this process."""

import contextlib
import functools
import os
import weakref
from typing import Self

import numpy as np

from .._device.connection import checked_timeout
from .._device.device import Device
from .._device.dialing import ProtocolName
from .._device.direct import PathName, open_slot
from .._errors import ArgumentError, PoolError
from .._keys import NodeKey
from .._node.node import Node, default_memory_bytes
from .._sizes import parse_size
from .ledger import DeviceInfo, Ledger, Wish

MAX_NODES = 64
_DEFAULT_TIMEOUT_S = 60.0


class Devices(list[Device]):
    """From `Pool.lease_many`: a list whose devices are closed together."""

    def close(self) -> None:
        for device in self:
            device.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Pool:
    """From `isof.connect` or `isof.embedded`."""

    def __init__(self, nodes: list[tuple[Node, NodeKey]], *, plain: bool) -> None:
        self._nodes = {node.node: (node, key) for node, key in nodes}
        self._plain = plain
        self._open_devices: weakref.WeakSet[Device] = weakref.WeakSet()
        self._ledger = Ledger(
            [
                DeviceInfo(node.node, node.address, slot, "software", node.memory_bytes)
                for node, _ in nodes
                for slot in range(node.slots)
            ]
        )

    def devices(self) -> list[DeviceInfo]:
        return self._ledger.devices()

    def lease(
        self,
        *,
        timeout: float = _DEFAULT_TIMEOUT_S,
        node: str | None = None,
        kind: str | None = None,
        memory: int | str = 0,
        path: PathName | None = None,
        protocol: ProtocolName = "irdma",
    ) -> Device:
        """Wait up to `timeout` seconds for a device with at least `memory`, such as "2GiB".

        `path` is "local" (shared memory) or "network"; by default, the faster that there is.
        """
        return self.lease_many(
            1, timeout=timeout, node=node, kind=kind, memory=memory, path=path, protocol=protocol
        )[0]

    def lease_many(
        self,
        count: int,
        *,
        timeout: float = _DEFAULT_TIMEOUT_S,
        node: str | None = None,
        kind: str | None = None,
        memory: int | str = 0,
        path: PathName | None = None,
        protocol: ProtocolName = "irdma",
    ) -> Devices:
        """Like `lease`, for `count` devices: all or nothing."""
        if checked_timeout(timeout) is None:
            raise ArgumentError("a lease needs a timeout; use math.inf to wait without end")
        if not isinstance(count, int | np.integer) or count < 1:
            raise ArgumentError(f"a lease is for 1 device or more, not {count}")
        chosen = self._ledger.take(Wish(count, node, kind, parse_size(memory or 0)), timeout)
        devices = Devices()
        try:
            for slot in chosen:
                devices.append(self._open(slot, path, protocol))
        except BaseException:
            for slot in chosen[len(devices) :]:
                self._ledger.give_back(slot)
            devices.close()
            raise
        return devices

    def close(self) -> None:
        """End every lease and stop the nodes."""
        self._ledger.close()
        for device in list(self._open_devices):
            device.close()
        for node, _ in self._nodes.values():
            node.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self, slot: DeviceInfo, path: PathName | None, protocol: ProtocolName) -> Device:
        # Through `self`, so that an open device keeps its pool from being collected.
        on_close = functools.partial(self._give_back, slot)
        secret = self._nodes[slot.node][1].secret
        device = open_slot(
            [slot.address],
            secret,
            plain=self._plain,
            slot=slot.slot,
            path=path,
            protocol=protocol,
            on_close=on_close,
        )
        self._open_devices.add(device)
        return device

    def _give_back(self, slot: DeviceInfo) -> None:
        self._ledger.give_back(slot)


def embedded(
    nodes: int = 1, *, slots: int = 1, memory: int | str | None = None, plain: bool = False
) -> Pool:
    """A private pool of software nodes on loopback, gone when closed or when its program dies.

    `memory` is per slot. By default the slots share half of the host's.
    """
    if not 1 <= nodes <= MAX_NODES:
        raise ArgumentError(f"an embedded pool has 1 to {MAX_NODES} nodes, not {nodes}")
    memory_bytes = (
        default_memory_bytes(nodes * max(slots, 1)) if memory is None else parse_size(memory)
    )
    started = []
    with contextlib.ExitStack() as on_failure:
        for _ in range(nodes):
            key = NodeKey.generate()
            node = Node("127.0.0.1:0", key, memory_bytes=memory_bytes, slots=slots, plain=plain)
            started.append((on_failure.enter_context(node), key))
        on_failure.pop_all()
    return Pool(started, plain=plain)


def connect(access_file: str | os.PathLike[str] | None = None) -> Pool:
    """The pool that the access file or `ISOF_POOL` names; with neither, an embedded one."""
    if named := access_file or os.environ.get("ISOF_POOL"):
        raise PoolError(
            f"can't reach the pool that {os.fspath(named)!r} names: this ISOF has only embedded "
            "pools; unset ISOF_POOL, or open a node by its address"
        )
    return embedded()
