"""Addresses: `HOST:PORT` for UDP, and `INTERFACE/MAC` for raw Ethernet."""

import ipaddress
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ._errors import ArgumentError, PrivilegeError, UnreachableError
from ._wire.codes import Limit

_UDP = re.compile(r"(?:\[([^\]\s]+)\]|([^:\[\]\s/]+))(?::([0-9]{1,5}))?")
_ETHERNET = re.compile(r"([^/\s]+)/([0-9A-Fa-f]{2}(?:[:-][0-9A-Fa-f]{2}){5})")
_IPV4_PREFIX = bytes(10) + b"\xff\xff"


class Endpoint(NamedTuple):
    """An address as frames carry it. IPv4 is mapped into IPv6, and port 0 means a MAC address."""

    address: bytes
    port: int
    interface: int = 0

    def __str__(self) -> str:
        if self.port == 0:
            return self.address[:6].hex(":")
        host = ipaddress.IPv6Address(self.address)
        scope = f"%{socket.if_indextoname(self.interface)}" if self.interface else ""
        return join_address(f"{host.ipv4_mapped or host}{scope}", self.port)


def split_address(address: str) -> tuple[str, int]:
    found = _UDP.fullmatch(address.strip())
    if not found or int(found[3] or 0) > 65535:
        raise ArgumentError(
            f"{address!r} is not an address; write HOST:PORT, or [HOST]:PORT for IPv6"
        )
    return found[1] or found[2], int(found[3] or Limit.DEFAULT_PORT)


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def canonical(address: str) -> str:
    """The address as messages and listings show it."""
    if _ETHERNET.fullmatch(address.strip()):
        return address.strip()
    return join_address(*split_address(address))


def resolve(address: str, *, to_listen: bool = False) -> list[Endpoint]:
    """The address's endpoints, in the order to try them."""
    if not to_listen and (found := _ETHERNET.fullmatch(address.strip())):
        return [Endpoint(mac_address(found[2]), 0, interface_index(found[1]))]
    host, port = split_address(address)
    if port == 0 and not to_listen:
        raise ArgumentError(f"no node listens on port 0, as in {address!r}")
    try:
        entries = socket.getaddrinfo(host, None, type=socket.SOCK_DGRAM)
    except (OSError, UnicodeError) as error:
        raise UnreachableError(f"the host name {host!r} can't be resolved: {error}") from None
    return [
        Endpoint(
            (_IPV4_PREFIX + socket.inet_pton(family, str(place[0])))[-16:],
            port,
            place[3] if len(place) == 4 else 0,
        )
        for family, _, _, _, place in entries
    ]


def as_nodes_see(address: str) -> Endpoint:
    """For a route. A node has one Ethernet interface, whose name this host need not share."""
    if not isinstance(address, str):
        raise ArgumentError(f"{address!r} is not an address; write HOST:PORT or INTERFACE/MAC")
    if found := _ETHERNET.fullmatch(address.strip()):
        return Endpoint(mac_address(found[2]), 0)
    return resolve(address)[0]


def is_ethernet(address: str) -> bool:
    return "/" in address


def numeric(address: str) -> str:
    """With its host name looked up."""
    return canonical(address) if is_ethernet(address) else str(resolve(address)[0])


def mac_address(text: str) -> bytes:
    return bytes.fromhex(re.sub("[:-]", "", text)).ljust(16, b"\0")


def interface_index(name: str) -> int:
    try:
        return socket.if_nametoindex(name)
    except (OSError, ValueError):
        names = ", ".join(name for _, name in socket.if_nameindex())
        raise ArgumentError(f"this host has no interface {name!r}, only {names}") from None


@contextmanager
def raw_ethernet_rights() -> Iterator[None]:
    """Explains a refusal to open a packet socket."""
    try:
        yield
    except PermissionError:
        raise PrivilegeError(
            "iDMA on raw Ethernet needs CAP_NET_RAW: run as root or with that capability, "
            "or use iDMA in UDP, with a HOST:PORT address"
        ) from None


def is_loopback(address: str) -> bool:
    if is_ethernet(address):
        return False
    host = ipaddress.IPv6Address(resolve(address)[0].address)
    return (host.ipv4_mapped or host).is_loopback
