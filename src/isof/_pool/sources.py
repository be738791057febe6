"""Where a `Pool` gets its tickets: a manager in this process or another, or `isof exec`."""

import concurrent.futures
import contextlib
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol
from urllib.parse import quote

from pydantic import TypeAdapter, ValidationError

from .._errors import BusyError, IsofError, LeaseEndedError, PoolError
from .._secret_files import read_secret
from .model import END_WAIT_S, DeviceInfo, LeaseInfo, LeaseRequest, Member, Ticket, Wish

if TYPE_CHECKING:
    from .manager import Manager
    from .remote import Remote

# A request that has been taken outlasts a restart of the manager that is over in this time.
_RESTART_PATIENCE_S = 30


class Source(Protocol):
    def acquire(self, wish: Wish, timeout_s: float) -> list[Ticket]: ...
    def ticket(self, lease: str) -> Ticket: ...
    def release(self, lease: str) -> None: ...
    def devices(self) -> list[DeviceInfo]: ...
    def leases(self) -> list[LeaseInfo]: ...
    def close(self) -> None: ...


def _new_request(wish: Wish, timeout_s: float) -> LeaseRequest:
    return LeaseRequest(id=secrets.token_hex(12), wish=wish, timeout_s=min(timeout_s, 1e9))


class Embedded:
    _MEMBER = Member.model_construct(name="local", role="user")

    def __init__(self, manager: "Manager", close: Callable[[], None]) -> None:
        self._desk = manager.desk
        self.devices = manager.views.devices
        self.leases = manager.views.leases
        self.close = close

    def acquire(self, wish: Wish, timeout_s: float) -> list[Ticket]:
        request = _new_request(wish, timeout_s)
        try:
            while not isinstance(answer := self._desk.ask(self._MEMBER.name, request), list):
                concurrent.futures.wait([answer[0]], answer[1])
        except BaseException:
            with contextlib.suppress(PoolError):
                self._desk.cancel(self._MEMBER.name, request.id)
            raise
        return answer

    def ticket(self, lease: str) -> Ticket:
        return self._desk.ticket(self._MEMBER, lease)

    def release(self, lease: str) -> None:
        concurrent.futures.wait([self._desk.release(self._MEMBER, lease)], END_WAIT_S)


class Served:
    def __init__(self, remote: "Remote") -> None:
        self._call = remote.call
        self.close = remote.close

    def acquire(self, wish: Wish, timeout_s: float) -> list[Ticket]:
        from .remote import ManagerLostError

        request = _new_request(wish, timeout_s)
        deadline = time.monotonic() + timeout_s
        lost_at = None
        while True:
            try:
                if tickets := self._call("POST", "leases", request):
                    return [Ticket.model_validate(ticket) for ticket in tickets]
                lost_at = None
            except ManagerLostError:
                now = time.monotonic()
                lost_at = lost_at or now
                if now >= min(lost_at + _RESTART_PATIENCE_S, deadline):
                    raise
                time.sleep(0.2)
            except KeyboardInterrupt:
                with contextlib.suppress(IsofError):
                    self._call("DELETE", f"requests/{request.id}")
                raise
            left_s = min(max(deadline - time.monotonic(), 0), request.timeout_s)
            request = request.model_copy(update={"timeout_s": left_s})

    def ticket(self, lease: str) -> Ticket:
        return Ticket.model_validate(self._call("GET", f"leases/{_segment(lease)}/ticket"))

    def release(self, lease: str) -> None:
        self._call("DELETE", f"leases/{_segment(lease)}")

    def devices(self) -> list[DeviceInfo]:
        return [DeviceInfo.model_validate(each) for each in self._call("GET", "devices")]

    def leases(self) -> list[LeaseInfo]:
        return [LeaseInfo.model_validate(each) for each in self._call("GET", "leases")]


def _segment(lease: str) -> str:
    if not (isinstance(lease, str) and lease.isascii() and lease.isalnum()):
        raise LeaseEndedError(f"you have no lease {lease!r}; `isof leases` lists their ids")
    return quote(lease)


class Given:
    """The leases that `isof exec` holds for this program. Giving one back doesn't end it."""

    def __init__(self, tickets: Sequence[Ticket]) -> None:
        self._tickets = {ticket.lease: ticket for ticket in tickets}
        self._taken: set[str] = set()
        self._changed = threading.Condition()

    @classmethod
    def read(cls, path: str) -> "Given":
        def parse(fields: object) -> list[Ticket]:
            try:
                return TypeAdapter(list[Ticket]).validate_python(fields)
            except ValidationError:
                raise PoolError(
                    f"{path}, which ISOF_LEASES names, is not from `isof exec`"
                ) from None

        return cls(read_secret(Path(path), "the leases of `isof exec`,", PoolError, parse))

    def acquire(self, wish: Wish, timeout_s: float) -> list[Ticket]:
        if wish.hold_s or wish.labels or wish.subnet:
            raise PoolError("under `isof exec`, give it the labels, subnet and time instead")
        fitting = [
            ticket
            for ticket in self._tickets.values()
            if wish.node in (None, ticket.node, ticket.address)
            and wish.kind in (None, ticket.kind)
            and wish.memory_bytes <= ticket.memory_bytes
        ]
        if len(fitting) < wish.count:
            raise PoolError(
                f"the pool can never give {wish}: `isof exec` leased {len(self._tickets)}, "
                f"of which {len(fitting)} fit"
            )

        def free() -> list[Ticket]:
            return [ticket for ticket in fitting if ticket.lease not in self._taken]

        with self._changed:
            if not self._changed.wait_for(lambda: len(free()) >= wish.count, min(timeout_s, 1e9)):
                raise BusyError(f"the pool had no {wish} free within {timeout_s:g} s")
            chosen = free()[: wish.count]
            self._taken.update(ticket.lease for ticket in chosen)
            return chosen

    def ticket(self, lease: str) -> Ticket:
        if lease not in self._tickets:
            raise LeaseEndedError(f"`isof exec` gave this program no lease {lease!r}")
        return self._tickets[lease]

    def release(self, lease: str) -> None:
        with self._changed:
            self._taken.discard(self.ticket(lease).lease)
            self._changed.notify_all()

    def devices(self) -> list[DeviceInfo]:
        return [
            DeviceInfo(
                **ticket.model_dump(include=set(DeviceInfo.model_fields)),
                name=ticket.node,
                state="leased" if lease in self._taken else "free",
            )
            for lease, ticket in self._tickets.items()
        ]

    def leases(self) -> list[LeaseInfo]:
        raise PoolError("under `isof exec` a program has its devices, but no access to the pool")

    def close(self) -> None:
        self._taken.clear()
