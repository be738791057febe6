"""The TCP, TLS and UDP peers: builds `sockets.cpp` and runs it across a link."""

import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from . import processes, programs
from .namespaces import End, Link
from .processes import Child, Command

_TCP_RTO_MIN_US = 45


def _program() -> Path:
    return programs.built("sockets", "-lssl", "-lcrypto")


def openssl_version() -> str:
    """The system's OpenSSL, which need not be the one in Python's `ssl` module."""
    return processes.run([_program(), "openssl-version"]).strip()


@contextmanager
def _serving(link: Link, protocol: str, *options: str) -> Iterator[Command]:
    """Start a server, and give the command of a client for it."""
    host = link.server.address
    serve = link.server.namespace.command(_program(), protocol, "serve", host, "0", *options)
    with processes.background(serve) as server:
        port = server.wait_until_listening().rpartition(":")[2]
        yield link.client.namespace.command(_program(), protocol, "connect", host, port, *options)


class Stream:
    """Both ends sleep between transfers, so they take no time from the other contenders."""

    def __init__(self, client: Child, count: int) -> None:
        self._client = client
        self._count = count

    def start(self) -> None:
        """Return as the first transfer begins."""
        self._client.write_line("go")
        self._client.read_line()

    def ends_within(self, seconds: float) -> bool:
        return self._client.speaks_within(seconds)

    def finish(self) -> list[float]:
        """Wait until the transfers are over and checked, and return the seconds of each."""
        return [float(self._client.read_line()) for _ in range(self._count)]

    def transfers_s(self) -> list[float]:
        self.start()
        return self.finish()


@contextmanager
def stream(
    link: Link,
    protocol: Literal["tcp", "tls"],
    size_bytes: int,
    *,
    algorithm: str = "cubic",
    count: int = 1,
    rto_min_us: int = 0,
) -> Iterator[Stream]:
    """Open one stream, which makes `count` transfers each time that it is started."""
    options = map(str, (size_bytes, algorithm, count, rto_min_us))
    with _serving(link, protocol, *options) as connect, processes.background(connect) as client:
        opened = Stream(client, count)
        opened.transfers_s()  # Lets the kernel grow the socket buffers.
        yield opened


def allows_rto_min(rto_min_us: int) -> bool:
    """The option needs Linux 6.15, and refuses less than two ticks of the kernel's clock."""
    with socket.socket() as trial:
        try:
            trial.setsockopt(socket.IPPROTO_TCP, _TCP_RTO_MIN_US, rto_min_us)
        except OSError:
            return False
    return True


def tcp_received_bytes(end: End) -> int:
    """The payload that the open TCP sockets there have received in order, each byte once."""
    listing = processes.run(end.namespace.command("ss", "-Htin"))
    return sum(map(int, re.findall(r"\bbytes_received:(\d+)", listing)))


def udp_round_trip_s(link: Link, size_bytes: int, count: int) -> float:
    """The median of `count` round trips, with both ends spinning."""
    with _serving(link, "udp", str(size_bytes)) as connect:
        return float(processes.run([*connect, str(count)]))
