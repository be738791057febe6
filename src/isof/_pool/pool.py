"""A pool as a program sees it."""

import contextlib
import itertools
import operator
import os
import weakref
from collections import deque
from collections.abc import Generator, Iterable, Mapping
from functools import partial
from typing import Any, Self, TypedDict, Unpack

import numpy as np

from .._device.connection import Connection, checked_timeout
from .._device.device import Device
from .._device.dialing import Identity, ProtocolName
from .._device.direct import PathName, open_slot
from .._errors import ArgumentError, ImageError, IsofError, PoolError
from .._flow.pipeline import check_iterable, checked_count, own_constants
from .._sizes import parse_size
from .._wire.codes import Credential
from .model import MAX_DEVICES_PER_REQUEST, DeviceInfo, LeaseInfo, Ticket, Wish
from .replicas import Outputs, Replicas, check_outputs, wire_kernel
from .sources import Source

DEFAULT_TIMEOUT_S = 60.0


class Requirements(TypedDict, total=False):
    node: str | None  # An id, a name or an address.
    kind: str | None
    labels: Mapping[str, str] | None
    subnet: str | None
    memory: int | str | None  # At least this much, such as "2GiB".


class LeaseOptions(Requirements, total=False):
    timeout: float
    path: PathName | None
    protocol: ProtocolName | None


def lease_timeout(timeout: float | None) -> float:
    if (checked := checked_timeout(timeout)) is None:
        raise ArgumentError("a lease needs a timeout; use math.inf to wait without end")
    return float(checked)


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

    def __init__(self, source: Source, *, plain: bool = False) -> None:
        self._source = source
        self._plain = plain
        self._connections: weakref.WeakSet[Connection] = weakref.WeakSet()
        # Closed devices' leases. The garbage collector adds to it, and mustn't wait for a lock.
        self._done: deque[str] = deque()
        self._owner_pid = os.getpid()
        self._is_closed = False

    def devices(self) -> list[DeviceInfo]:
        return self._ready().devices()

    def leases(self) -> list[LeaseInfo]:
        """Every user's."""
        return self._ready().leases()

    def links(self) -> list[tuple[str, str]] | None:
        """The pairs of nodes that are neighbours, by id. None if all are."""
        return self._ready().links()

    def lease(
        self,
        *,
        timeout: float = DEFAULT_TIMEOUT_S,
        path: PathName | None = None,
        protocol: ProtocolName | None = None,
        **requirements: Unpack[Requirements],
    ) -> Device:
        """Wait up to `timeout` seconds for a device. The lease ends when it is closed.

        `path` is "local" (shared memory) or "network"; by default, the faster that there is.
        """
        return self.lease_many(1, timeout=timeout, path=path, protocol=protocol, **requirements)[0]

    def lease_many(
        self,
        count: int,
        *,
        timeout: float = DEFAULT_TIMEOUT_S,
        path: PathName | None = None,
        protocol: ProtocolName | None = None,
        **requirements: Unpack[Requirements],
    ) -> Devices:
        """Like `lease`, for `count` devices that can copy to each other: all or nothing."""
        tickets = self._acquire(count, timeout, None, requirements)
        devices = Devices()
        try:
            for ticket in tickets:
                devices.append(self._open(ticket, path, protocol, owns_lease=True))
        except BaseException:
            self._done.extend(ticket.lease for ticket in tickets[len(devices) :])
            devices.close()
            self._give_back()
            raise
        return devices

    def map(
        self,
        image: str | os.PathLike[str],
        items: Iterable[object],
        *,
        kernel: str | None = None,
        constants: Mapping[str, object] | None = None,
        outputs: Outputs | None = None,
        devices: int | None = None,
        in_flight: int | None = None,
        progress: bool = True,
        **options: Unpack[LeaseOptions],
    ) -> Generator[Any, None, None]:
        """Run a kernel on each item, on many devices, and yield the results in order.

        It holds `devices` leases, by default as many as are free, from the first result that is
        asked for to the last. The items of a lost device are redone on another.
        """
        check_iterable(items)
        check_outputs(outputs)
        shared = own_constants(constants)
        count = checked_count("devices", devices)
        in_flight = checked_count("in_flight", in_flight)

        def results() -> Generator[Any, None, None]:
            total, rest = operator.length_hint(items), iter(items)
            if not (first := list(itertools.islice(rest, 1))):
                return
            wire = partial(wire_kernel, image, first[0], shared, outputs)
            replicas = self._replicas(options)
            leased = replicas.lease(count, total or MAX_DEVICES_PER_REQUEST)
            # What happens to be free may be of a kind that can't hold the image.
            tolerated = () if count else (ImageError,)
            with replicas.start(leased, image, kernel, wire, in_flight, tolerated) as pipeline:
                yield from pipeline._map(itertools.chain(first, rest), total or None, progress)

        return results()

    def hold(
        self,
        seconds: float,
        *,
        count: int = 1,
        timeout: float = DEFAULT_TIMEOUT_S,
        **requirements: Unpack[Requirements],
    ) -> list[str]:
        """The ids of leases that outlive programs and debugger stops. Use them with `attach`."""
        if seconds is None:
            raise ArgumentError("a held lease needs a number of seconds")
        return [ticket.lease for ticket in self._acquire(count, timeout, seconds, requirements)]

    def attach(
        self,
        lease: str,
        *,
        visit: bool = False,
        path: PathName | None = None,
        protocol: ProtocolName | None = None,
    ) -> Device:
        """The device of a lease of yours, as its last program left it. Closing it keeps the lease.

        One program uses a lease at a time. With `visit`, you can reach its memory and the kernel's
        registers beside that program, but not load, run, reset or copy.
        """
        # A mapping would keep the next program from taking over from a dead one.
        path = path or ("network" if visit else None)
        return self._open(self._ready().ticket(lease), path, protocol, is_visitor=visit)

    def release(self, lease: str) -> None:
        """End a lease of yours or, as an admin, anyone's."""
        self._ready().release(lease)

    def close(self) -> None:
        """Close every device. Held leases go on, unless the pool is embedded."""
        for connection in list(self._connections):
            connection.close()
        self._give_back()
        self._is_closed = True
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _replicas(self, options: LeaseOptions) -> Replicas:
        return Replicas(
            lambda count, timeout: self.lease_many(count, **(options | {"timeout": timeout})),
            options.get("timeout", DEFAULT_TIMEOUT_S),
        )

    def _ready(self) -> Source:
        if self._is_closed:
            raise PoolError("the pool is closed")
        if os.getpid() != self._owner_pid:
            raise ArgumentError("a pool can't be used after fork(); connect in the child process")
        self._give_back()
        return self._source

    def _acquire(
        self, count: int, timeout: float, hold_s: float | None, requirements: Requirements
    ) -> list[Ticket]:
        timeout_s = lease_timeout(timeout)
        if not isinstance(count, int | np.integer) or count < 1:
            raise ArgumentError(f"a lease is for 1 device or more, not {count}")
        if unknown := requirements.keys() - Requirements.__annotations__.keys():
            raise ArgumentError(f"a lease has no requirement {min(unknown)!r}")
        wish = Wish.checked(
            count=int(count),
            node=requirements.get("node"),
            kind=requirements.get("kind"),
            labels=requirements.get("labels") or {},
            subnet=requirements.get("subnet"),
            memory_bytes=parse_size(requirements.get("memory") or 0),
            hold_s=hold_s,
        )
        return self._ready().acquire(wish, timeout_s)

    def _open(
        self,
        ticket: Ticket,
        path: PathName | None,
        protocol: ProtocolName | None,
        *,
        owns_lease: bool = False,
        is_visitor: bool = False,
    ) -> Device:
        device = open_slot(
            [ticket.address],
            bytes.fromhex(ticket.key),
            Credential.LEASE,
            Identity(int(ticket.node, 16), ticket.slot, ticket.boot, ticket.epoch, is_visitor),
            cache_key=bytes.fromhex(ticket.cache_key),
            plain=self._plain,
            path=path,
            protocol=protocol,
            # Through `self`, so that an open device keeps its pool from being collected.
            on_close=partial(self._note_closed, ticket.lease if owns_lease else None),
        )
        device.lease = ticket.lease
        device._after_close = self._give_back
        self._connections.add(device._connection)
        return device

    def _note_closed(self, lease: str | None) -> None:
        if lease:
            self._done.append(lease)

    def _give_back(self) -> None:
        # Closing the connection has ended the lease. This only spares the manager finding that out.
        while os.getpid() == self._owner_pid and self._done:
            with contextlib.suppress(IsofError, IndexError):
                self._source.release(self._done.popleft())
