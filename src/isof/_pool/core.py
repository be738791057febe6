"""The ledger with its lock, its clock and its store: what every part of a manager shares."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from .._errors import PoolError
from .ledger import Ledger
from .roster import Lease, NodeRecord
from .routing import Map
from .store import Store

_logger = logging.getLogger("isof.pool")
_logger.addHandler(logging.NullHandler())


def log(event: str, level: int = logging.INFO, **fields: object) -> None:
    _logger.log(level, event, extra={"fields": fields})


class Core:
    """Its members may be used only inside `changing`, or under `lock`."""

    def __init__(self, store: Store, term_s: float, scrub_s: float) -> None:
        # Reentrant, because the garbage collector may close a pool on any thread.
        self.lock = threading.RLock()
        self.store = store
        self.ledger = Ledger(self.layout, lambda: secrets.token_hex(6), term_s, scrub_s)
        self.links = store.links()
        self.online: set[str] = set()
        self.is_closed = False
        self.after_change: list[Callable[[], None]] = []
        self._layout: Map | None = None
        self._unerased: list[str] = []  # Ended leases that the store still has.
        now = time.monotonic()
        for record in store.nodes():
            self.ledger.put_node(record, now)
        # Where the store has two leases for a slot, the earlier one had ended.
        stored = store.leases()
        latest = {(lease.node, lease.slot): lease for lease in stored}
        for lease in stored:
            has_slot = lease.slot < len(self.ledger.slots.get(lease.node, ()))
            if has_slot and latest[lease.node, lease.slot] == lease:
                self.ledger.restore(_shifted(lease, -wall_clock_lead()), now)
            else:
                self._unerased.append(lease.id)
        for node in self.ledger.nodes:
            self.ledger.restore_quarantine(node, now)

    @contextmanager
    def changing(self) -> Iterator[float]:
        """Gives the time, and afterwards sets in motion whatever the change has made possible."""
        with self.lock:
            if self.is_closed:
                raise PoolError("the pool is closed")
            now = time.monotonic()
            try:
                yield now
            finally:
                self.ledger.place(now)
                self._take_ended()
                for react in self.after_change:
                    react()

    def save_leases(self, added: list[Lease] | None = None) -> None:
        self._take_ended()
        if added or self._unerased:
            lead = wall_clock_lead()
            self.store.change_leases([_shifted(each, lead) for each in added or ()], self._unerased)
            self._unerased = []

    def put_node(self, record: NodeRecord, now: float) -> NodeRecord:
        if record != self.ledger.nodes.get(record.node):
            record = self.store.put_node(record)
            self.ledger.put_node(record, now)
            self.forget_layout()
        return record

    def find(self, name: str) -> NodeRecord:
        nodes = self.ledger.nodes
        found = nodes.get(name) or next((r for r in nodes.values() if name == r.name), None)
        if not found:
            raise PoolError(f"the pool has no node with the id or name {name!r}")
        return found

    def layout(self) -> Map:
        if not self._layout:
            nodes = self.ledger.nodes
            self._layout = Map(nodes.values(), self.links, nodes.keys() - self.online)
        return self._layout

    def forget_layout(self) -> None:
        self._layout = None
        self.ledger.reconsider()

    def _take_ended(self) -> None:
        for lease, reason in self.ledger.ended:
            self._unerased.append(lease.id)
            log("lease ended", lease=lease.id, user=lease.user, node=lease.node, reason=reason)
        self.ledger.ended.clear()


def wall_clock_lead() -> float:
    """The pool runs on the monotonic clock, and stores and shows the wall clock's times."""
    return time.time() - time.monotonic()


def _shifted(lease: Lease, seconds: float) -> Lease:
    ends_at = None if lease.ends_at is None else lease.ends_at + seconds
    return replace(lease, began_at=lease.began_at + seconds, ends_at=ends_at)
