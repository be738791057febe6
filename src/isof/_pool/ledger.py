"""The lease logic: which slot is whose, who waits, and what each node must be told.

It owns no thread, clock, socket or file. A slot's state follows from what its node last reported,
so a manager that restarts needs only its leases to carry on.
"""

import bisect
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from .._errors import PoolError
from .._sizes import format_size
from .._wire.codes import SlotState as Reported
from .._wire.codes import Tenure
from .._wire.registers import AdminRegister
from .free_slots import FreeSlots
from .model import SlotState, Wish
from .placement import by_group, closest
from .roster import Lease, NodeRecord
from .routing import Map

# A slot that was just given back is as good as free, even to a request that won't wait.
_SCRUB_GRACE_S = 2
_LONG_HOLD_S = 60


class Report(NamedTuple):
    """A slot as its node sees it."""

    state: int
    tenure: int
    epoch: int


class Order(NamedTuple):
    action: AdminRegister
    slot: int
    epoch: int
    term_s: float = 0


@dataclass(eq=False)
class Slot:
    node: str
    index: int
    report: Report | None = None  # None while the node is offline.
    lease: Lease | None = None
    is_confirmed: bool = False  # The node has begun the lease.
    renewed_at: float = -math.inf
    must_renew: bool = False
    dirty_since: float | None = None  # Until the node confirms the scrub.
    is_quarantined: bool = False


@dataclass(eq=False)
class Request:
    id: str
    user: str
    wish: Wish
    asked_at: float
    deadline: float
    turn: float = 0
    fits_nothing_free: bool = False  # Then only slots that come free need a look.
    is_behind_others: bool = False  # Enough slots are free, but kept for earlier requests.
    slots: list[Slot] = field(default_factory=list)

    @property
    def is_ready(self) -> bool:
        return bool(self.slots) and all(slot.is_confirmed for slot in self.slots)


def _is_held_for_long(slot: Slot, now: float) -> bool:
    return bool(slot.lease and slot.lease.ends_at and slot.lease.ends_at > now + _LONG_HOLD_S)


class Ledger:
    """After each call, its owner deals with `stirred`, `ready`, `ended` and `quarantined`."""

    def __init__(
        self, layout: Callable[[], Map], new_id: Callable[[], str], term_s: float, scrub_s: float
    ) -> None:
        self._layout = layout
        self._new_id = new_id
        self._term_s = term_s
        self._scrub_s = scrub_s
        self.nodes: dict[str, NodeRecord] = {}
        self.slots: dict[str, list[Slot]] = {}
        self.leased: dict[str, Slot] = {}  # By the ids of the leases that have been handed out.
        self.queue: list[Request] = []
        self._boots: dict[str, int] = {}
        self._free: FreeSlots[Slot] = FreeSlots()
        self._dirty: set[Slot] = set()
        self._preparing: dict[Slot, Request] = {}
        self._turn = 0.0
        self._served_until: dict[str, float] = {}
        self._may_place = False

        self.stirred: set[str] = set()  # Nodes that have orders.
        self.ready: list[Request] = []
        self.ended: list[tuple[Lease, str]] = []
        self.quarantined: list[Slot] = []

    def state(self, slot: Slot) -> SlotState:
        if slot.lease:
            return "leased" if slot.is_confirmed else "preparing"
        if slot.dirty_since is not None:
            return "quarantined" if slot.is_quarantined else "scrubbing"
        if not slot.report:
            return "offline"
        if slot.report.state != Reported.FREE:
            return "leased"
        return "drained" if self.nodes[slot.node].is_drained else "free"

    def has_leases(self, node: str) -> bool:
        return any(slot.lease for slot in self.slots[node])

    def put_node(self, record: NodeRecord, now: float) -> None:
        self.nodes[record.node] = record
        slots = self.slots.setdefault(record.node, [])
        slots += [Slot(record.node, index) for index in range(len(slots), record.slots)]
        while len(slots) > record.slots:
            self._discard(slots.pop(), "its slot no longer exists", now)
        for slot in slots:
            self._free.discard(slot)
            self._refile(slot)
        self._may_place = True

    def reconsider(self) -> None:
        """The layout has changed."""
        self._may_place = True

    def remove_node(self, node: str, now: float) -> None:
        for slot in self.slots[node]:
            self._discard(slot, "its node was removed", now)
        del self.slots[node], self.nodes[node]

    def restore(self, lease: Lease, now: float) -> None:
        """Takes over a lease that an earlier run of the manager handed out."""
        slot = self.leased[lease.id] = self.slots[lease.node][lease.slot]
        slot.lease, slot.is_confirmed, slot.renewed_at, slot.must_renew = lease, True, now, True

    def restore_quarantine(self, node: str, now: float) -> None:
        for slot in self.slots[node]:
            if slot.index in self.nodes[node].quarantined and not slot.lease:
                self._set_dirty(slot, now)
                slot.is_quarantined = True
                self.quarantined.append(slot)

    def submit(self, request: Request) -> None:
        self.check_possible(request.wish)
        # Start-time fair queueing: each user's requests take turns with the other users'.
        turns = (each.turn + each.wish.count for each in self.queue if each.user == request.user)
        request.turn = max(self._turn, self._served_until.get(request.user, 0), *turns)
        bisect.insort(self.queue, request, key=lambda each: each.turn)
        self._may_place = True

    def is_overdue(self, request: Request, now: float) -> bool:
        if request.slots or now < request.deadline:
            return False
        return now >= request.deadline + _SCRUB_GRACE_S or not any(
            slot.report and not slot.is_quarantined and self.nodes[slot.node].fits(request.wish)
            for slot in self._dirty
        )

    def withdraw(self, request: Request, now: float) -> None:
        self._unplace(request, now)
        self.queue.remove(request)

    def hand_out(self, request: Request) -> None:
        """The request is ready, and its leases have been stored."""
        self.queue.remove(request)
        self._turn = max(self._turn, request.turn)
        self._served_until[request.user] = request.turn + request.wish.count
        if not self.queue:
            self._served_until.clear()
        for slot in request.slots:
            assert slot.lease
            del self._preparing[slot]
            self.leased[slot.lease.id] = slot

    def release(self, lease_id: str, reason: str, now: float) -> None:
        self._vacate(self.leased[lease_id], reason, now)

    def orders(self, node: str, now: float) -> list[Order]:
        """Carry them out, then read the slots and call `observe` or `lose`, before asking again."""
        return [order for slot in self.slots[node] for order in self._orders(slot, now)]

    def observe(self, node: str, boot: int, reports: Sequence[Report], now: float) -> None:
        self._boots[node] = boot
        for slot, report in zip(self.slots[node], reports, strict=True):
            slot.report = report
            if slot.lease:
                self._compare(slot, slot.lease, boot, now)
            if not slot.lease:
                is_clean = report.state == Reported.FREE or report.tenure == Tenure.DIRECT
                self._set_dirty(slot, None if is_clean else now)
            self._refile(slot)

    def lose(self, node: str, now: float) -> None:
        """The node doesn't answer. Its leases may go on, since their hosts may still reach it."""
        for slot in self.slots[node]:
            slot.report, slot.must_renew = None, True
            if slot in self._preparing:
                self._unplace(self._preparing[slot], now)
            self._refile(slot)
        self._may_place = True

    def expire(self, now: float) -> None:
        for slot in list(self.leased.values()):
            assert slot.lease
            if now >= (slot.lease.ends_at or math.inf):
                self._vacate(slot, "its time was up", now)
            elif not slot.report and now >= slot.renewed_at + self._term_s:
                self._vacate(slot, "its node stayed out of reach", now)
        for slot in self._dirty:
            assert slot.dirty_since is not None
            if not slot.is_quarantined and now >= slot.dirty_since + self._scrub_s:
                slot.is_quarantined = self._may_place = True
                self.quarantined.append(slot)

    def place(self, now: float) -> None:
        """Gives free slots to the requests whose turn it is."""
        if not self._may_place:
            return
        self._may_place = False
        new = self._free.take_new()
        # Otherwise small requests would starve a large one. While that also waits for a lease that
        # is held for long, ordinary ones may use what it keeps.
        kept_from_all: set[Slot] = set()
        kept_from_holds: set[Slot] = set()
        for request in self.queue:
            wish = request.wish
            if request.fits_nothing_free and not any(self._those_that_fit(wish, new)):
                continue
            request.fits_nothing_free = request.is_behind_others = False
            if request.slots or not self._free:
                continue
            kept = kept_from_holds if wish.hold_s else kept_from_all
            # One device needs only the first that isn't kept. Several need the choice of all.
            enough = len(kept) + 1 if wish.count == 1 else None
            fitting = list(islice(self._those_that_fit(wish, self._free), enough))
            spare = [slot for slot in fitting if slot not in kept]
            request.fits_nothing_free = not fitting
            request.is_behind_others = len(spare) < wish.count <= len(fitting)
            if chosen := self._choose(wish.count, spare):
                self._prepare(request, chosen, now)
            elif spare:
                for group in self._gatherings(wish, self._is_in_service):
                    wanted = set(spare).intersection(group)
                    kept_from_holds |= wanted
                    if sum(not _is_held_for_long(slot, now) for slot in group) >= wish.count:
                        kept_from_all |= wanted

    def _those_that_fit(self, wish: Wish, slots: Iterable[Slot]) -> Iterator[Slot]:
        return (slot for slot in slots if self.nodes[slot.node].fits(wish))

    def _choose(self, count: int, fitting: list[Slot]) -> list[Slot]:
        if len(fitting) < count:
            return []
        return fitting[:1] if count == 1 else closest(count, fitting, self._layout())

    def _is_in_service(self, slot: Slot) -> bool:
        return (
            bool(slot.report) and not slot.is_quarantined and not self.nodes[slot.node].is_drained
        )

    def _fitting(self, wish: Wish) -> Iterator[Slot]:
        return (s for node, r in self.nodes.items() if r.fits(wish) for s in self.slots[node])

    def _gatherings(self, wish: Wish, counts: Callable[[Slot], bool]) -> list[list[Slot]]:
        """The groups of slots that could each meet the wish."""
        slots = list(filter(counts, self._fitting(wish)))
        return [group for group in by_group(slots, self._layout()) if len(group) >= wish.count]

    def check_possible(self, wish: Wish) -> None:
        if any(self._fitting(wish)) if wish.count == 1 else self._gatherings(wish, bool):
            return
        if wish.node and any(r.is_called(wish.node) and not r.slots for r in self.nodes.values()):
            return  # It has yet to say what it has.
        fitting = len(list(self._fitting(wish)))
        reason = f"it has {sum(map(len, self.slots.values()))}, of which {fitting} fit"
        largest = max((record.memory_bytes for record in self.nodes.values()), default=0)
        if wish.node and not any(self.nodes[node].is_called(wish.node) for node in self.nodes):
            reason = "it has no such node"
        elif fitting >= wish.count:
            reason += ", but not that many in one subnet with links between them"
        elif wish.memory_bytes > largest > 0:
            reason += f"; the largest has {format_size(largest)} of memory"
        raise PoolError(f"the pool can never give {wish}: {reason}")

    def _prepare(self, request: Request, slots: list[Slot], now: float) -> None:
        request.slots = slots
        for slot in slots:
            assert slot.report
            slot.lease = Lease(
                id=self._new_id(),
                request=request.id,
                user=request.user,
                node=slot.node,
                slot=slot.index,
                boot=self._boots[slot.node],
                epoch=slot.report.epoch + 1,
                began_at=now,
                ends_at=now + request.wish.hold_s if request.wish.hold_s else None,
            )
            self._preparing[slot] = request
            self._free.discard(slot)
            self.stirred.add(slot.node)

    def _orders(self, slot: Slot, now: float) -> Iterator[Order]:
        lease, report = slot.lease, slot.report
        if not report:
            return
        if not lease:
            if report.tenure >= Tenure.MANAGED:
                yield Order(AdminRegister.END_LEASE, slot.index, report.epoch)
            return
        if not slot.is_confirmed:
            action = AdminRegister.BEGIN_HELD_LEASE if lease.ends_at else AdminRegister.BEGIN_LEASE
        elif slot.must_renew or now >= slot.renewed_at + self._term_s / 5:
            action = AdminRegister.RENEW_LEASE
        else:
            return
        slot.renewed_at, slot.must_renew = now, False
        left_s = max((lease.ends_at or math.inf) - now, 0)
        yield Order(action, slot.index, lease.epoch, min(self._term_s, left_s))

    def _compare(self, slot: Slot, lease: Lease, boot: int, now: float) -> None:
        report = slot.report
        assert report
        tenure = Tenure.HELD if lease.ends_at else Tenure.MANAGED
        if boot != lease.boot:
            self._vacate(slot, "its node restarted", now)
        elif (report.epoch, report.tenure) == (lease.epoch, tenure):
            was_confirmed, slot.is_confirmed = slot.is_confirmed, True
            if not was_confirmed and self._preparing[slot].is_ready:
                self.ready.append(self._preparing[slot])
        elif slot.is_confirmed or report.epoch >= lease.epoch:
            self._vacate(slot, "its program closed it or fell silent, or its time was up", now)

    def _vacate(self, slot: Slot, reason: str, now: float) -> None:
        if slot in self._preparing:
            self._unplace(self._preparing[slot], now)
        elif slot.lease:
            del self.leased[slot.lease.id]
            self.ended.append((slot.lease, reason))
            self._clear(slot, now)

    def _unplace(self, request: Request, now: float) -> None:
        """All or nothing: it gives up every slot, and keeps its turn."""
        slots, request.slots = request.slots, []
        for slot in slots:
            del self._preparing[slot]
            self._clear(slot, now)
        self._may_place = True

    def _clear(self, slot: Slot, now: float) -> None:
        slot.lease, slot.is_confirmed = None, False
        self._set_dirty(slot, now)
        self.stirred.add(slot.node)

    def _discard(self, slot: Slot, reason: str, now: float) -> None:
        self._vacate(slot, reason, now)
        self._set_dirty(slot, None)
        self._free.discard(slot)

    def _set_dirty(self, slot: Slot, since: float | None) -> None:
        if since is None:
            slot.dirty_since, slot.is_quarantined = None, False
            self._dirty.discard(slot)
        elif slot.dirty_since is None:
            slot.dirty_since = since
            self._dirty.add(slot)

    def _refile(self, slot: Slot) -> None:
        if self.state(slot) != "free":
            self._free.discard(slot)
        elif slot not in self._free:
            # The smallest memory that will do, so that large ones stay for those who need them.
            record = self.nodes[slot.node]
            self._free.add(slot, (record.memory_bytes, record.virtual_id, slot.index))
            self._may_place = True
