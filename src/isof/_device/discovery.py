"""Asking nodes what they are. This needs no key."""

import secrets
import socket
import time
from dataclasses import dataclass

from .. import _core
from .._address import canonical, interface_index, raw_ethernet_rights, resolve
from .._errors import ArgumentError, UnreachableError
from .._keys import node_name
from .._wire import frames
from .._wire.codes import Capability, Limit, Opcode
from .connection import checked_timeout
from .device import kind_name
from .dialing import try_each

_INFO_BYTES = frames.BTH.size_bytes + frames.INFO.size_bytes
_BROADCASTS = 3
_MAX_FOUND = 4096
_MAX_SCAN_S = 3600


@dataclass(frozen=True)
class NodeInfo:
    """What a node tells anyone who asks. None of it is authenticated."""

    node: str
    address: str
    kind: str
    version: int
    boot: int
    slots: int
    free_slots: int
    memory_bytes: int
    plain_allowed: bool
    mtu: int | None  # A scan doesn't measure it.


def _node_info(address: str, facts: dict[str, int]) -> NodeInfo:
    return NodeInfo(
        node=node_name(facts["node"]),
        address=address,
        kind=kind_name(facts["kind"]),
        version=facts["newest_version"],
        boot=facts["boot"],
        slots=facts["slots"],
        free_slots=facts["free_slots"],
        memory_bytes=facts["memory_bytes"],
        plain_allowed=bool(facts["capabilities"] & Capability.PLAIN),
        mtu=facts.get("mtu"),
    )


def discover(address: str) -> NodeInfo:
    """Ask the node at `HOST:PORT` or `INTERFACE/MAC`."""
    name = canonical(address)
    return _node_info(name, try_each(resolve(address), lambda to: _core.discover(name, to[0])))


def scan(interface: str, *, timeout: float = 0.3) -> list[NodeInfo]:
    """Broadcast on an Ethernet interface, and list the nodes that answer within the timeout."""
    interface_index(interface)
    if timeout is None or (checked_timeout(timeout) or 0) > _MAX_SCAN_S:
        raise ArgumentError(f"a scan's timeout is at most {_MAX_SCAN_S} s, not {timeout}")
    nonce = secrets.randbits(128)
    hello = frames.BTH.pack(opcode=Opcode.HELLO, partition=Limit.DEFAULT_PARTITION, idma=1)
    hello = (hello + frames.HELLO.pack(nonce=nonce)).ljust(_INFO_BYTES, b"\0")
    found: dict[str, NodeInfo] = {}
    with raw_ethernet_rights():
        port = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
    with port:
        try:
            port.bind((interface, Limit.ETHER_TYPE))
            for _ in range(_BROADCASTS):
                everyone = (interface, Limit.ETHER_TYPE, 0, 0, b"\xff" * 6)
                port.sendto(len(hello).to_bytes(2) + hello, everyone)
                _gather(port, nonce, time.monotonic() + timeout / _BROADCASTS, found)
        except OSError as error:
            raise UnreachableError(f"can't scan {interface}: {error.strerror}") from None
    return [found[address] for address in sorted(found)]


def _gather(port: socket.socket, nonce: int, deadline: float, found: dict[str, NodeInfo]) -> None:
    while (left := deadline - time.monotonic()) > 0 and len(found) < _MAX_FOUND:
        port.settimeout(left)
        try:
            received, (interface, *_, mac) = port.recvfrom(2 + _INFO_BYTES)
        except TimeoutError:
            return
        frame = received[2:]
        if len(frame) == _INFO_BYTES and frames.BTH.unpack(frame)["opcode"] == Opcode.INFO:
            facts = frames.INFO.unpack(frame[frames.BTH.size_bytes :])
            if facts["nonce"] == nonce:
                address = f"{interface}/{mac.hex(':')}"
                found[address] = _node_info(address, facts)
