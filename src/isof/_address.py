"""`HOST:PORT` addresses."""

import re
import socket

from ._errors import ArgumentError, UnreachableError
from ._wire.codes import Limit

_ADDRESS = re.compile(r"(?:\[([^\]\s]+)\]|([^:\[\]\s/]+))(?::([0-9]{1,5}))?")


def split_address(address: str) -> tuple[str, int]:
    found = _ADDRESS.fullmatch(address.strip())
    if not found or int(found[3] or 0) > 65535:
        raise ArgumentError(
            f"{address!r} is not an address; write HOST:PORT, or [HOST]:PORT for IPv6"
        )
    return found[1] or found[2], int(found[3] or Limit.DEFAULT_PORT)


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def resolve(host: str) -> list[str]:
    """The host's numeric addresses, in the order to try them."""
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_DGRAM)
    except (OSError, UnicodeError) as error:
        raise UnreachableError(f"the host name {host!r} can't be resolved: {error}") from None
    # Unlike the address in the tuple, this form keeps an IPv6 address's interface.
    return [socket.getnameinfo(entry[4], socket.NI_NUMERICHOST)[0] for entry in found]
