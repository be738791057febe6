"""Where users ask for leases, collect them and give them back."""

from collections import Counter
from concurrent.futures import Future
from dataclasses import dataclass, field

from .. import _core
from .._device.direct import cache_key_for
from .._errors import BusyError, LeaseEndedError, PoolError
from .._wire.codes import Purpose
from .._wire.frames import KEY_CONTEXT
from .core import Core, log
from .ledger import Request
from .model import LeaseRequest, Member, Ticket
from .roster import Lease
from .routing import Map

# A client asks again at least this often, so that each end notices the other's death.
LONGEST_WAIT_S = 5.0
_ABANDONED_AFTER_S = LONGEST_WAIT_S + 3
MAX_WAITING_PER_USER = 256


@dataclass
class _Waiter:
    request: Request
    heard_at: float
    checked_against: Map
    news: Future[bool] = field(default_factory=Future)  # Whether the request was withdrawn.


class Desk:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._ledger = core.ledger
        self._endings: list[tuple[Lease, Future[None]]] = []
        self._waiters: dict[tuple[str, str], _Waiter] = {}
        self.outcomes: Counter[str] = Counter()
        core.after_change.append(self._announce)

    def ask(self, user: str, asked: LeaseRequest) -> list[Ticket] | tuple[Future[bool], float]:
        """The tickets; or else a future to wait for, and how long, before asking again."""
        with self._core.changing() as now:
            waiter = self._waiters.get((user, asked.id))
            if not waiter:
                if earlier := self._granted_before(user, asked):
                    return earlier
                waiter = self._enqueue(user, asked, now)
                self._ledger.place(now)
            request, waiter.heard_at = waiter.request, now
            if request.is_ready:
                return self._grant(request, now)
            if not request.slots and waiter.checked_against is not self._core.layout():
                self._refuse_if_impossible(waiter, now)
            if self._ledger.is_overdue(request, now):
                self._withdraw(request, "timed out", now)
                timeout_s = round(request.deadline - request.asked_at, 3)
                why = (
                    "; those that are free are kept for an earlier request"
                    * request.is_behind_others
                )
                raise BusyError(
                    f"the pool did not have {request.wish} free within {timeout_s:g} s{why}"
                )
            if waiter.news.done():
                waiter.news = Future()
            return waiter.news, min(max(request.deadline - now, 0.02), LONGEST_WAIT_S)

    def cancel(self, user: str, request_id: str) -> None:
        """Also ends its leases, if they were handed out and the answer went astray."""
        with self._core.changing() as now:
            if waiter := self._waiters.get((user, request_id)):
                self._withdraw(waiter.request, "cancelled", now)
            for lease in self._leases_of(user, request_id):
                self._ledger.release(lease.id, "its request was cancelled", now)

    def ticket(self, member: Member, lease_id: str) -> Ticket:
        """Not even an admin gets another user's."""
        with self._core.changing():
            return self._ticket(self._own(member.name, lease_id))

    def release(self, member: Member, lease_id: str) -> Future[None]:
        """The future is done once the node has ended the lease, or is lost."""
        with self._core.changing() as now:
            lease = self._own(None if member.role == "admin" else member.name, lease_id)
            ended: Future[None] = Future()
            ended.set_running_or_notify_cancel()  # Whoever stops waiting can't cancel it now.
            self._endings.append((lease, ended))
            reason = "released" if lease.user == member.name else f"revoked by {member.name}"
            self._ledger.release(lease_id, reason, now)
            self._core.save_leases()
            return ended

    def evict(self, user: str, now: float) -> None:
        for waiter in [each for each in self._waiters.values() if each.request.user == user]:
            self._withdraw(waiter.request, "cancelled", now)
        for lease in self._leases_of(user):
            self._ledger.release(lease.id, "its user's access was revoked", now)

    def drop_abandoned(self, now: float) -> None:
        for waiter in list(self._waiters.values()):
            if now >= waiter.heard_at + _ABANDONED_AFTER_S:
                _wake(waiter)  # If it is the manager that has stalled, the caller asks again.
                self._withdraw(waiter.request, "cancelled", now)

    def wake_everyone(self) -> None:
        for waiter in self._waiters.values():
            _wake(waiter)

    def _enqueue(self, user: str, asked: LeaseRequest, now: float) -> _Waiter:
        if sum(name == user for name, _ in self._waiters) >= MAX_WAITING_PER_USER:
            raise BusyError(f"{user} has {MAX_WAITING_PER_USER} requests waiting, the most allowed")
        request = Request(asked.id, user, asked.wish, now, now + asked.timeout_s)
        try:
            self._ledger.submit(request)
        except PoolError:
            self.outcomes["refused"] += 1
            raise
        self._waiters[user, asked.id] = _Waiter(request, now, self._core.layout())
        return self._waiters[user, asked.id]

    def _refuse_if_impossible(self, waiter: _Waiter, now: float) -> None:
        try:
            self._ledger.check_possible(waiter.request.wish)
        except PoolError:
            self._withdraw(waiter.request, "refused", now)
            raise
        waiter.checked_against = self._core.layout()

    def _grant(self, request: Request, now: float) -> list[Ticket]:
        leases = [slot.lease for slot in request.slots if slot.lease]
        try:
            self._core.save_leases(leases)
        except PoolError:
            self._withdraw(request, "failed", now)
            raise
        self._ledger.hand_out(request)
        del self._waiters[request.user, request.id]
        self.outcomes["granted"] += 1
        for lease in leases:
            log("lease began", lease=lease.id, user=lease.user, node=lease.node, slot=lease.slot)
        return [self._ticket(lease) for lease in leases]

    def _granted_before(self, user: str, asked: LeaseRequest) -> list[Ticket]:
        leases = self._leases_of(user, asked.id)
        if len(leases) == asked.wish.count:
            return [self._ticket(lease) for lease in leases]
        if leases:
            self.cancel(user, asked.id)
        return []

    def _withdraw(self, request: Request, outcome: str, now: float) -> None:
        _wake(self._waiters.pop((request.user, request.id)), is_withdrawn=True)
        self._ledger.withdraw(request, now)
        self.outcomes[outcome] += 1

    def _announce(self) -> None:
        for request in self._ledger.ready:
            if waiter := self._waiters.get((request.user, request.id)):
                _wake(waiter)
        self._ledger.ready.clear()
        for ending in [each for each in self._endings if self._has_ended(each[0])]:
            self._endings.remove(ending)
            ending[1].set_result(None)

    def _has_ended(self, lease: Lease) -> bool:
        slots = self._ledger.slots.get(lease.node, ())
        report = slots[lease.slot].report if lease.slot < len(slots) else None
        return not report or not report.tenure or report.epoch != lease.epoch

    def _leases_of(self, user: str, request_id: str | None = None) -> list[Lease]:
        leases = (slot.lease for slot in self._ledger.leased.values() if slot.lease)
        return [each for each in leases if each.user == user and request_id in (None, each.request)]

    def _own(self, user: str | None, lease_id: str) -> Lease:
        slot = self._ledger.leased.get(lease_id)
        if not slot or not slot.lease or user not in (None, slot.lease.user):
            raise LeaseEndedError(f"you have no lease {lease_id!r}; it may have ended")
        return slot.lease

    def _ticket(self, lease: Lease) -> Ticket:
        record = self._ledger.nodes[lease.node]
        terms = {"slot": lease.slot, "boot": lease.boot, "epoch": lease.epoch}
        context = KEY_CONTEXT.pack(purpose=Purpose.LEASE, node=int(lease.node, 16), **terms)
        return Ticket(
            lease=lease.id,
            node=lease.node,
            name=record.name,
            address=record.address or "",
            kind=record.kind,
            memory_bytes=record.memory_bytes,
            key=_core.derive_key(bytes.fromhex(record.key), context).hex(),
            cache_key=cache_key_for(bytes.fromhex(record.key), lease.user).hex(),
            **terms,
        )


def _wake(waiter: _Waiter, *, is_withdrawn: bool = False) -> None:
    if not waiter.news.done() and waiter.news.set_running_or_notify_cancel():
        waiter.news.set_result(is_withdrawn)
