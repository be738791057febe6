"""Where a `Pool` gets its tickets, and the managers that give them: in this process or another."""

import concurrent.futures
import contextlib
import secrets
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from .._errors import IsofError, LeaseEndedError, PoolError
from .model import END_WAIT_S, DeviceInfo, LeaseInfo, LeaseRequest, Member, Overview, Ticket, Wish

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
    def links(self) -> list[tuple[str, str]] | None: ...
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

    def links(self) -> None:
        return None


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
            except ManagerLostError as error:
                now = time.monotonic()
                lost_at = lost_at or now
                if now >= min(lost_at + _RESTART_PATIENCE_S, deadline):
                    doubt = "; the lease may have begun, so see `isof leases`" * bool(wish.hold_s)
                    raise ManagerLostError(f"{error}{doubt}") from None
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

    def links(self) -> list[tuple[str, str]] | None:
        return Overview.model_validate(self._call("GET", "overview")).links


def _segment(lease: str) -> str:
    if not (isinstance(lease, str) and lease.isascii() and lease.isalnum()):
        raise LeaseEndedError(f"you have no lease {lease!r}; `isof leases` lists their ids")
    return lease
