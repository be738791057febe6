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

_IPV4_AND_UDP_HEADER_BYTES = 28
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


def to_node(packet):
    return packet.to_node


def from_node(packet):
    return not packet.to_node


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


class Proxy:
    """Serves one host at a time: answers go to whoever sent last."""

    def __init__(self, node_address, impairment=None):
        self.impairment = impairment or Impairment()
        self.seen = []
        self.held = []
        self._should_hold = None
        self._dice = random.Random(self.impairment.seed)
        self._delayed = []
        self._order = itertools.count()
        self._host = None
        self._is_closing = False
        self._back = socket_to(node_address)
        self._front = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._front.bind(("127.0.0.1", 0))
        for side in (self._front, self._back):
            side.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
        self.address = "{}:{}".format(*self._front.getsockname())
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
                self._back.send(packet.data)
            else:
                self._front.sendto(packet.data, self._host)

    def close(self):
        self._is_closing = True
        self._thread.join()
        self._front.close()
        self._back.close()

    def _relay(self):
        is_drained = False
        # A host's farewell must still reach the node, or its slot would stay leased.
        while not is_drained:
            is_closing = self._is_closing
            wait_s = 0.001 if self._delayed or is_closing else 0.01
            readable = select.select([self._front, self._back], [], [], wait_s)[0]
            is_drained = is_closing and not readable and not self._delayed
            for side in readable:
                with suppress(BlockingIOError, ConnectionRefusedError):
                    data, sender = side.recvfrom(1 << 16, socket.MSG_DONTWAIT)
                    if side is self._front:
                        self._host = sender
                    self._take(Packet(side is self._front, data))
            while self._delayed and self._delayed[0][0] <= time.monotonic():
                self.send(heapq.heappop(self._delayed)[-1])

    def _take(self, packet):
        impairment, roll, should_hold = self.impairment, self._dice.random, self._should_hold
        if len(packet.data) + _IPV4_AND_UDP_HEADER_BYTES > impairment.mtu:
            return
        self.seen.append(packet)
        if should_hold and should_hold(packet):
            self.held.append(packet)
            return
        if roll() < impairment.loss:
            return
        for _ in range(1 + (roll() < impairment.duplication)):
            if roll() < impairment.reordering:
                due = time.monotonic() + roll() * _LONGEST_DELAY_S
                heapq.heappush(self._delayed, (due, next(self._order), packet))
            else:
                self.send(packet)
