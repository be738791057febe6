"""A client and servers around a router that loses packets, is a bottleneck, or goes down.

A plain veth pair carries GSO batches whole, and would lose 40 datagrams at a time. Here the ends
cut their batches up before sending and merge them after receiving, as network cards do, so the
router sees wire packets, of TCP and UDP alike.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Literal, NamedTuple

from . import processes
from .namespaces import End, Link, Namespace, join, namespace

BOTTLENECK_GBPS = 1

Direction = Literal["to server", "to client"]

_BOTTLENECK = f"tbf rate {BOTTLENECK_GBPS}gbit burst 32k limit 64k"
# With no queue in front of it, veth drops bursts by itself.
_DEEP_QUEUE = "pfifo limit 10000"
_NO_OFFLOADS = "tso off gso off tx-udp-segmentation off gro off"
_LOSSES = "ip rig losses"
_MARKS = "ip rig marks"
_MTU_BYTES = 1500
_MILLION = 1_000_000


@dataclass(frozen=True)
class RandomLoss:
    percent: float

    @property
    def match(self) -> str:
        return f"numgen random mod {_MILLION} < {round(self.percent / 100 * _MILLION)}"

    def __str__(self) -> str:
        return f"{self.percent:g}% loss"


@dataclass(frozen=True)
class OneIn:
    """The paper's patterns: the last of every so many packets is dropped."""

    packets: int

    @property
    def percent(self) -> float:
        return 100 / self.packets

    @property
    def match(self) -> str:
        return f"numgen inc mod {self.packets} == {self.packets - 1}"

    def __str__(self) -> str:
        return f"1 in {self.packets}"


Loss = RandomLoss | OneIn
NO_LOSS = RandomLoss(0)


class Count(NamedTuple):
    offered: int
    dropped: int


class Rig:
    """Every setting may be changed while traffic flows. `link` leads to the first server."""

    def __init__(self, router: Namespace, client: End, servers: Sequence[End]) -> None:
        self.links = [Link(f"MTU {_MTU_BYTES}", client, server) for server in servers]
        self.link = self.links[0]
        self._router = router
        self._exits: dict[Direction, str] = {"to client": _port(0), "to server": _port(1)}
        self._nft(
            f"add table ip rig; add chain {_LOSSES} {{ type filter hook forward priority 0; }}"
        )
        self.set_loss(NO_LOSS)

    def set_loss(self, loss: Loss) -> None:
        """Lose packets in each direction of `link` by itself. This restarts `losses`."""
        script = [f"flush chain {_LOSSES}"]
        for direction, interface in self._exits.items():
            rule = f"add rule {_LOSSES} oif {interface}"
            script.append(f'{rule} counter comment "offered {direction}"')
            # With no loss too, so that the dice cost the senders' cores the same.
            script.append(f'{rule} {loss.match} counter drop comment "dropped {direction}"')
        self._nft("; ".join(script))

    @contextmanager
    def losing(self, loss: Loss) -> Iterator[None]:
        self.set_loss(loss)
        try:
            yield
        finally:
            self.set_loss(NO_LOSS)

    def losses(self, direction: Direction) -> Count:
        """The wire packets since the last `set_loss`."""
        packets = self._counters(_LOSSES)
        return Count(packets[f"offered {direction}"], packets[f"dropped {direction}"])

    @contextmanager
    def bottleneck(self, direction: Direction) -> Iterator[None]:
        """Hold one direction to 1 Gbps of Ethernet frames, behind a queue of 64 KB."""
        _set_queue(self._router, self._exits[direction], _BOTTLENECK)
        try:
            yield
        finally:
            _set_queue(self._router, self._exits[direction], _DEEP_QUEUE)

    def overflows(self, direction: Direction) -> Count:
        """The wire packets at the queue, since a bottleneck began or ended there."""
        show = ("tc", "-json", "-statistics", "qdisc", "show", "dev", self._exits[direction])
        queue = json.loads(processes.run(self._router.command(*show)))[0]
        return Count(queue["packets"] + queue["drops"], queue["drops"])

    @contextmanager
    def marking(self, direction: Direction, above_gbps: float) -> Iterator[Callable[[], int]]:
        """Mark ECN-capable packets beyond a rate as congested, and give a count of the marks."""
        # In full packets, because a limit in bytes would let a whole second's worth pass at once.
        rate = f"{round(above_gbps * 1e9 / 8 / _MTU_BYTES)}/second burst 16 packets"
        self._nft(
            f"add chain {_MARKS} {{ type filter hook forward priority 1; }}; "
            f"add rule {_MARKS} oif {self._exits[direction]} limit rate over {rate} "
            'ip ecn != not-ect ip ecn set ce counter comment "marked"'
        )
        try:
            yield lambda: self._counters(_MARKS)["marked"]
        finally:
            self._nft(f"flush chain {_MARKS}")

    @contextmanager
    def default_tcp(self, algorithm: str) -> Iterator[None]:
        """Choose the algorithm of new connections, for a peer that can't."""
        ends = (self.link.client, self.link.server)
        for end in ends:
            _set_default_route(end, algorithm)
        try:
            yield
        finally:
            for end in ends:
                _set_default_route(end, "cubic")

    @contextmanager
    def outage(self) -> Iterator[None]:
        """Take down the link between the router and the first server."""
        self._router.ip("link", "set", self._exits["to server"], "down")
        try:
            yield
        finally:
            self._router.ip("link", "set", self._exits["to server"], "up")

    def _counters(self, chain: str) -> dict[str, int]:
        """Packets, by their rule's comment."""
        return {
            entry["rule"]["comment"]: step["counter"]["packets"]
            for entry in json.loads(self._nft(f"list chain {chain}"))["nftables"]
            for step in entry.get("rule", {}).get("expr", [])
            if "counter" in step
        }

    def _nft(self, script: str) -> str:
        # One script is one transaction, so no packet sees half of a change.
        return processes.run(self._router.command("nft", "--json", script))


@contextmanager
def rig(servers: int = 1) -> Iterator[Rig]:
    """A new rig, with no loss and no bottleneck."""
    with ExitStack() as stack:
        router = stack.enter_context(namespace("router"))
        router.set_sysctl("net/ipv4/ip_forward", 1)
        ends = [
            _attach(stack.enter_context(namespace(role)), router, number)
            for number, role in enumerate(["client", *["server"] * servers])
        ]
        yield Rig(router, ends[0], ends[1:])


def _port(number: int) -> str:
    return f"r{number}"


def _attach(host: Namespace, router: Namespace, number: int) -> End:
    # 198.18.0.0/15 is set aside for benchmarks.
    end = End(host, "e0", f"198.18.{number}.2")
    gateway = End(router, _port(number), _gateway_of(end))
    join(end, gateway, mtu_bytes=_MTU_BYTES)
    for each in (end, gateway):
        processes.run(
            each.namespace.command("ethtool", "-K", each.interface, *_NO_OFFLOADS.split())
        )
    processes.run(host.command("ethtool", "-K", end.interface, "gro", "on"))
    _set_queue(router, gateway.interface, _DEEP_QUEUE)
    _set_default_route(end, "cubic")
    # Otherwise a TCP connection would start from what the one before learned under other loss.
    host.set_sysctl("net/ipv4/tcp_no_metrics_save", 1)
    return end


def _gateway_of(end: End) -> str:
    return f"{end.address.rpartition('.')[0]}.1"


def _set_default_route(end: End, algorithm: str) -> None:
    end.namespace.ip("route", "replace", "default", "via", _gateway_of(end), "congctl", algorithm)


def _set_queue(router: Namespace, interface: str, queue: str) -> None:
    processes.run(
        router.command("tc", "qdisc", "replace", "dev", interface, "root", *queue.split())
    )
