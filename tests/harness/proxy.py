"""A UDP relay on loopback that loses, repeats, delays, holds and records datagrams."""

import heapq
import itertools
import random
import select
import socket
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from isof._address import join_address
from isof._wire.codes import Opcode

_LONGEST_DELAY_S = 0.003


@dataclass(frozen=True)
class Impairment:
    """Each chance holds for each datagram, in both directions."""

    loss: float = 0
    duplication: float = 0
    reordering: float = 0
    mtu: int = 1500
    seed: int = 0


@dataclass(frozen=True)
class Packet:
    to_node: bool
    data: bytes
    host: object = None  # Who sent it or is to get it, if a shared proxy took it.


def to_node(packet):
    return packet.to_node


def from_node(packet):
    return not packet.to_node


def is_handshake(packet):
    return packet.data[0] >= Opcode.HELLO


def everything(packet):
    return True


def at_random(chance, seed=0):
    """Picks some of the packets to the node."""
    dice = random.Random(seed)
    return lambda packet: packet.to_node and dice.random() < chance


def socket_to(address):
    host, _, port = address.rpartition(":")
    family, kind, _, _, remote = socket.getaddrinfo(host.strip("[]"), port, 0, socket.SOCK_DGRAM)[0]
    connected = socket.socket(family, kind)
    connected.connect(remote)
    return connected


def _roomy(side):
    side.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
    return side


class Proxy:
    """Serves one host at a time: answers go to whoever sent last.

    A `shared` one acts as a NAT does, and gives each sender a port of its own toward the node.
    """

    def __init__(self, node_address, impairment=None, *, shared=False):
        self.impairment = impairment or Impairment()
        self.seen = []
        self.held = []
        self._should_hold = None
        self._dice = random.Random(self.impairment.seed)
        self._delayed = []
        self._order = itertools.count()
        self._host = None
        self._is_closing = False
        self._node_address = node_address
        self._is_shared = shared
        self._front, self.address = self._open_front()
        self._backs = {None: _roomy(self._open_back())}
        self._forgotten = []
        _roomy(self._front)
        self._thread = threading.Thread(target=self._relay, name="proxy", daemon=True)
        self._thread.start()

    @contextmanager
    def holding(self, should_hold):
        """Keep these packets back. They are lost, unless `release` delivers them late."""
        self._should_hold = should_hold
        try:
            yield
        finally:
            self._should_hold = None

    def release(self):
        late, self.held = self.held, []
        assert late, "no packet was held back"
        for packet in late:
            self.send(packet)

    def send(self, packet):
        # A dead node's closed port is just loss here.
        with suppress(ConnectionRefusedError):
            if packet.to_node:
                self._send_to_node(self._backs[packet.host], self._wrap(packet.data))
            else:
                self._front.sendto(self._wrap(packet.data), packet.host or self._host)

    @property
    def address_at_node(self):
        """Where the node sees an unshared proxy's packets come from."""
        return "{}:{}".format(*self._backs[None].getsockname())

    def change_port(self):
        """Forget the port toward the node, as a NAT does. What goes there from now on is lost."""
        self._forgotten.append(self._backs[None])
        self._backs[None] = _roomy(self._open_back())

    def close(self):
        self._is_closing = True
        self._thread.join()
        for side in (self._front, *self._backs.values(), *self._forgotten):
            side.close()

    def _header_bytes(self):
        return 48 if self._node_address.startswith("[") else 28

    def _open_front(self):
        # A node that listens on IPv6 alone couldn't copy through an IPv4 proxy.
        is_ipv6 = self._node_address.startswith("[")
        front = socket.socket(socket.AF_INET6 if is_ipv6 else socket.AF_INET, socket.SOCK_DGRAM)
        front.bind(("::1" if is_ipv6 else "127.0.0.1", 0))
        return front, join_address(*front.getsockname()[:2])

    def _open_back(self):
        return socket_to(self._node_address)

    def _send_to_node(self, back, data):
        back.send(data)

    def _wrap(self, data):
        return data

    def _unwrap(self, data):
        return data

    def _relay(self):
        is_drained = False
        # A host's farewell must still reach the node, or its slot would stay leased.
        while not is_drained:
            is_closing = self._is_closing
            wait_s = 0.001 if self._delayed or is_closing else 0.01
            hosts = {back: host for host, back in self._backs.items()}
            readable = select.select([self._front, *hosts], [], [], wait_s)[0]
            is_drained = is_closing and not readable and not self._delayed
            for side in readable:
                with suppress(BlockingIOError, ConnectionRefusedError):
                    data, sender = side.recvfrom(1 << 16, socket.MSG_DONTWAIT)
                    data = self._unwrap(data)
                    if side is self._front:
                        self._take(Packet(True, data, self._admit(sender)))
                    else:
                        self._take(Packet(False, data, hosts[side]))
            while self._delayed and self._delayed[0][0] <= time.monotonic():
                self.send(heapq.heappop(self._delayed)[-1])

    def _admit(self, sender):
        self._host = sender
        host = sender if self._is_shared else None
        if host not in self._backs:
            self._backs[host] = _roomy(self._open_back())
        return host

    def _take(self, packet):
        impairment, roll, should_hold = self.impairment, self._dice.random, self._should_hold
        if len(packet.data) + self._header_bytes() > impairment.mtu:
            return
        is_held = should_hold and should_hold(packet)
        if is_held:
            self.held.append(packet)
        self.seen.append(packet)
        if is_held or roll() < impairment.loss:
            return
        for _ in range(1 + (roll() < impairment.duplication)):
            if roll() < impairment.reordering:
                due = time.monotonic() + roll() * _LONGEST_DELAY_S
                heapq.heappush(self._delayed, (due, next(self._order), packet))
            else:
                self.send(packet)
