"""Reads dnsmasq's lease file, whose lines are of these kinds:

EXPIRY MAC IPV4-ADDRESS HOSTNAME CLIENT-ID
EXPIRY IAID IPV6-ADDRESS HOSTNAME CLIENT-DUID
duid SERVER-DUID, and others that begin with a word
"""

import ipaddress
from pathlib import Path

from .._device.discovery import Host
from .._errors import PoolError

MAX_FILE_BYTES = 16 << 20


class LeaseFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._content = b""
        self._hosts: list[Host] = []

    def hosts(self) -> list[Host]:
        """The leased addresses. dnsmasq rewrites the file in place, so some may be missing."""
        content = self._read()
        if content != self._content:
            lines = content.decode("utf-8-sig", "replace").splitlines()
            hosts = list(dict.fromkeys(filter(None, map(_leased_host, lines))))
            if not hosts and any(map(_is_foreign, lines[:-1])):
                raise PoolError(f"{self.path} has no line of a lease as dnsmasq writes it")
            self._content, self._hosts = content, hosts
        return self._hosts

    def _read(self) -> bytes:
        try:
            # Opening a pipe would wait for its writer.
            if self.path.exists() and not self.path.is_file():
                raise PoolError(f"the lease file {self.path} is not a plain file")
            with self.path.open("rb") as file:
                content = file.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            raise PoolError(f"can't read the lease file {self.path}: {error.strerror}") from None
        if len(content) > MAX_FILE_BYTES:
            raise PoolError(f"the lease file {self.path} has more than {MAX_FILE_BYTES} bytes")
        return content


def _is_foreign(line: str) -> bool:
    return bool(line.strip()) and not line.startswith("duid ")


def _leased_host(line: str) -> Host | None:
    # The expiry isn't compared with the clock: dnsmasq removes what has expired, and its builds
    # for hosts without a clock write the lease's length there.
    match line.split(maxsplit=3):
        # Only a field after it shows that the address wasn't cut short.
        case [expiry, _, address, _] if expiry.isdecimal() and "%" not in address:
            try:
                host = ipaddress.ip_address(address)
            except ValueError:
                return None
            host = getattr(host, "ipv4_mapped", None) or host
            is_one_host = not (host.is_multicast or host.is_unspecified or host.is_reserved)
            return host if is_one_host or host.is_loopback else None
    return None
