"""An Ethernet segment in a network namespace of its own, and a proxy for its frames."""

import itertools
import socket
from contextlib import contextmanager

from benchmarks.namespaces import namespace

from .proxy import Proxy

_ETHER_TYPE = 0x88B5


class Segment:
    """Interfaces on one bridge. Hosts use the one named `HOST`."""

    HOST = "host"

    def __init__(self, inside):
        self.namespace = inside
        self._numbers = itertools.count(1)
        self._macs = {}
        inside.ip("link", "add", "switch", "up", "type", "bridge")
        self.add_station(self.HOST)

    @classmethod
    @contextmanager
    def private(cls):
        with namespace("segment") as inside:
            yield cls(inside)

    def add_station(self, name=None):
        """Plug in a new interface, and return its name."""
        number = next(self._numbers)
        name, port = name or f"station{number}", f"port{number}"
        self._macs[name] = mac = (0x02 << 40 | number).to_bytes(6).hex(":")
        self.namespace.ip("link", "add", name, "address", mac, "up", "type", "veth", "peer", port)
        self.namespace.ip("link", "set", port, "master", "switch", "up")
        return name

    def address_of(self, station):
        """As a host writes it."""
        return f"{self.HOST}/{self._macs[station]}"


class EthernetProxy(Proxy):
    """Two more stations: hosts talk to one, and the node to the other."""

    def __init__(self, segment, node_address, impairment=None):
        self._segment = segment
        self._node_mac = bytes.fromhex(node_address.partition("/")[2].replace(":", ""))
        super().__init__(node_address, impairment)

    def _header_bytes(self):
        return 2  # A length, because Ethernet pads short frames.

    def _open_front(self):
        front = self._open_back()
        return front, self._segment.address_of(front.getsockname()[0])

    def _open_back(self):
        station = self._segment.add_station()
        with self._segment.namespace.entered():
            port = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
        port.bind((station, _ETHER_TYPE))
        return port

    def _wrap(self, data):
        return len(data).to_bytes(2) + data

    def _unwrap(self, data):
        return data[2:][: int.from_bytes(data[:2])]

    def _send_to_node(self, back, data):
        back.sendto(data, (back.getsockname()[0], _ETHER_TYPE, 0, 0, self._node_mac))
