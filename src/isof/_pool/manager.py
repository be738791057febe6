"""A pool's manager, whether served over HTTPS or embedded in a program."""

import contextlib
import threading

from .agent import Connect
from .core import Core
from .desk import Desk
from .fleet import Fleet
from .link import AdminLink
from .registry import Registry
from .store import Store, StoreError
from .views import Views

DEFAULT_TERM_S = 300.0
DEFAULT_SCRUB_S = 30.0
_TICK_S = 0.25


class Manager:
    """Any thread may use its parts."""

    def __init__(
        self,
        store: Store,
        *,
        term_s: float = DEFAULT_TERM_S,
        scrub_s: float = DEFAULT_SCRUB_S,
        sets_routes: bool = True,
        connect: Connect = AdminLink,
    ) -> None:
        """A node ends a lease that isn't renewed for `term_s`.

        A slot whose scrub isn't confirmed within `scrub_s` is quarantined.
        """
        self.core = Core(store, term_s, scrub_s)
        self._fleet = Fleet(self.core, connect, sets_routes=sets_routes)
        self.desk = Desk(self.core)
        self.registry = Registry(self.core, self._fleet)
        self.views = Views(self.core, self._fleet, self.registry)
        with self.core.changing():
            for node in self.core.ledger.nodes:
                self._fleet.adopt(node)
        self._closed = threading.Event()
        threading.Thread(target=self._keep_time, name="isof-pool", daemon=True).start()

    def close(self) -> None:
        """Leases go on, and a manager on the same store takes them over."""
        with self.core.lock:
            if self.core.is_closed:
                return
            self.core.is_closed = True
            self.desk.wake_everyone()
            self.core.store.close()
        self._closed.set()
        self._fleet.close()

    def _keep_time(self) -> None:
        while not self._closed.wait(_TICK_S):
            with self.core.lock:
                if not self.core.is_closed:
                    self._tick()

    def _tick(self) -> None:
        with self.core.changing() as now:
            self.core.ledger.expire(now)
            self.desk.drop_abandoned(now)
            self._fleet.tend_quarantine(now)
            # The store keeps the problem for the health check, and the next tick tries again.
            with contextlib.suppress(StoreError):
                self.core.save_leases()
                if self.core.store.problem:
                    self.core.store.put_links(self.core.links)
