"""Keeps one node in step with the ledger, on its own thread so that a dead one delays no other."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from .._errors import IsofError, UnreachableError
from .ledger import Order
from .link import Link, Reading

Connect = Callable[[str, str, str], Link]  # From a node's id, address and key.

POLL_S = 1.0
_FIRST_SCRUB_POLL_S = 0.002
_PROPOSE_AGAIN_S = 5


@dataclass
class Work:
    """What a node is to be told in one turn."""

    orders: Sequence[Order] = ()
    table: Callable[[], tuple[int, bytes]] | None = None
    next_key: str | None = field(default=None, repr=False)


class Principal(Protocol):
    def ways_to(self, node: str) -> list[tuple[str, str]]:
        """The addresses and keys to try."""

    def reached(self, node: str, address: str, key: str, link: Link, reading: Reading) -> None: ...
    def work_for(self, node: str) -> Work: ...
    def table_is_set(self, node: str) -> None: ...
    def await_tables(self) -> None: ...
    def observe(self, node: str, link: Link, reading: Reading, round_trip_s: float) -> float | None:
        """How long the node can be left alone; None while a slot is being scrubbed."""

    def lose(self, node: str, problem: str) -> None: ...


class Agent:
    def __init__(self, node: str, principal: Principal, connect: Connect) -> None:
        self._node = node
        self._principal = principal
        self._connect = connect
        self._stirred = threading.Event()
        self._is_stopping = False
        self.thread = threading.Thread(target=self._run, name="isof-agent", daemon=True)

    def stir(self) -> None:
        self._stirred.set()

    def stop(self) -> None:
        self._is_stopping = True
        self.stir()

    def _run(self) -> None:
        while not self._is_stopping:
            self._stirred.clear()
            was_reached = False
            try:
                link = self._reach()
                was_reached = True
                try:
                    self._serve(link)
                except IsofError as error:
                    self._report(error)
                finally:
                    link.close()
            except (IsofError, OSError) as error:
                self._report(error)
            if not self._is_stopping:
                self._stirred.wait(0.05 if was_reached else POLL_S)

    def _report(self, error: Exception) -> None:
        if not self._is_stopping:
            self._principal.lose(self._node, str(error))

    def _reach(self) -> Link:
        problems: list[IsofError] = []
        for address, key in self._principal.ways_to(self._node):
            try:
                link = self._connect(self._node, address, key)
            except IsofError as error:
                problems.append(error)
                continue
            try:
                self._principal.reached(self._node, address, key, link, link.read())
            except BaseException:
                link.close()
                raise
            return link
        raise problems[0] if problems else UnreachableError("its address is not known yet")

    def _serve(self, link: Link) -> None:
        scrub_poll_s, propose_at = _FIRST_SCRUB_POLL_S, 0.0
        while not self._is_stopping:
            self._stirred.clear()
            work = self._principal.work_for(self._node)
            if work.table:
                link.set_table(*work.table())
                self._principal.table_is_set(self._node)
            if work.orders:
                self._principal.await_tables()
            for order in work.orders:
                link.carry_out(order)
            asked_at = time.monotonic()
            reading = link.read()
            round_trip_s = time.monotonic() - asked_at
            rest_s = self._principal.observe(self._node, link, reading, round_trip_s)
            if work.next_key and asked_at >= propose_at:
                link.propose_key(work.next_key)
                propose_at = asked_at + _PROPOSE_AGAIN_S
                rest_s = 0.05  # The node ends this connection once it has stored the key.
            is_new_scrub = rest_s or work.orders
            scrub_poll_s = _FIRST_SCRUB_POLL_S if is_new_scrub else min(2 * scrub_poll_s, POLL_S)
            self._stirred.wait(rest_s or scrub_poll_s)
