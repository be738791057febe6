"""Looks for nodes that can't join by themselves, and tells the registry of them."""

import ipaddress
import logging
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from .._address import split_address
from .._device import discovery
from .._device.discovery import Host, NodeInfo
from .._errors import IsofError
from .._pool.core import log
from .._pool.manager import Manager
from .._wire.codes import Limit
from .dnsmasq import LeaseFile

_PAUSE_S = 2
_ANSWER_WAIT_S = 0.3
# Each absent host takes an entry of the kernel's neighbour table for seconds. It has 1,024 by
# default, and once it is full the manager can't reach its own nodes.
MAX_SILENT_PER_ROUND = 256
PREFERRED_FOR_S = 10


class Rota:
    """Whom to ask: the hosts that answered last time, and the others in turn, new ones first."""

    def __init__(self) -> None:
        self._round = 0
        self._asked_in: dict[Host, int] = {}

    def next_round(self, hosts: Iterable[Host], answered: Collection[Host]) -> list[Host]:
        self._round += 1
        self._asked_in = {host: self._asked_in.get(host, 0) for host in hosts}
        by_turn = sorted(self._asked_in, key=self._asked_in.__getitem__)
        chosen = [host for host in by_turn if host in answered]
        chosen += [host for host in by_turn if host not in answered][:MAX_SILENT_PER_ROUND]
        self._asked_in |= dict.fromkeys(chosen, self._round)
        return chosen


class Preference:
    """One address for each node: IPv4 before IPv6 before MAC, which only its own link reaches.

    A node keeps the better one for a while, so that one lost answer doesn't change its address.
    """

    def __init__(self) -> None:
        self._best: dict[str, tuple[int, float]] = {}

    def choose(self, infos: Iterable[NodeInfo], now: float) -> list[NodeInfo]:
        self._best = {node: best for node, best in self._best.items() if now < best[1]}
        chosen: dict[str, NodeInfo] = {}
        for info in sorted(infos, key=lambda info: (_rank(info), info.address)):
            best_rank, _ = self._best.get(info.node, (_rank(info), 0))
            if info.node not in chosen and _rank(info) <= best_rank:
                chosen[info.node] = info
                self._best[info.node] = (_rank(info), now + PREFERRED_FOR_S)
        return list(chosen.values())


def _rank(info: NodeInfo) -> int:
    return 2 if "/" in info.address else 1 if info.address.startswith("[") else 0


class Finder:
    def __init__(
        self, manager: Manager, lease_file: Path | None, interfaces: Sequence[str]
    ) -> None:
        self._manager = manager
        self._ways: dict[str, Callable[[], list[NodeInfo]]] = {
            interface: partial(discovery.scan, interface) for interface in interfaces
        }
        if lease_file:
            self._ways[str(lease_file.absolute())] = partial(self._ask, LeaseFile(lease_file))
        self._rota = Rota()
        self._answered: set[Host] = set()
        self._preference = Preference()
        self._problems: dict[str, str] = {}
        self._is_closed = threading.Event()

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._run, name="isof-finder", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._is_closed.set()
            thread.join()

    def _run(self) -> None:
        while not self._is_closed.is_set():
            infos = [info for way in self._ways for info in self._look(way)]
            self._manager.registry.note_found(self._preference.choose(infos, time.monotonic()))
            self._is_closed.wait(_PAUSE_S)

    def _look(self, way: str) -> list[NodeInfo]:
        """A file or an interface may come and go, so a problem is logged once and outlived."""
        try:
            infos = self._ways[way]()
        except (IsofError, OSError) as error:
            if self._problems.get(way) != str(error):
                log("discovery failed", logging.WARNING, source=way, problem=str(error))
            self._problems[way] = str(error)
            return []
        if self._problems.pop(way, None):
            log("discovery resumed", source=way)
        return infos

    def _ask(self, lease_file: LeaseFile) -> list[NodeInfo]:
        core = self._manager.core
        with core.lock:
            addresses = [core.ledger.nodes[node].address for node in core.online]
        online = _hosts_of(address for address in addresses if address)
        wanted = (host for host in lease_file.hosts() if host not in online)
        hosts = self._rota.next_round(wanted, self._answered)
        infos = discovery.ask_each(hosts, Limit.DEFAULT_PORT, timeout_s=_ANSWER_WAIT_S)
        self._answered = _hosts_of(info.address for info in infos)
        return infos


def _hosts_of(addresses: Iterable[str]) -> set[Host]:
    """Of those at the default port. A host with a node on another may have one there too."""
    places = (split_address(address) for address in addresses if "/" not in address)
    return {ipaddress.ip_address(host) for host, port in places if port == Limit.DEFAULT_PORT}
