"""The TCP, TLS and UDP peers: builds `sockets.cpp` and runs it across a link."""

import functools
import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from . import processes
from .namespaces import Link
from .processes import Command

_SOURCE = Path(__file__).resolve().with_suffix(".cpp")
_PROGRAM = _SOURCE.parents[1] / "build" / "benchmarks" / "sockets"


@functools.cache
def _program() -> Path:
    if not _PROGRAM.exists() or _PROGRAM.stat().st_mtime < _SOURCE.stat().st_mtime:
        _PROGRAM.parent.mkdir(parents=True, exist_ok=True)
        compiler = shlex.split(os.environ.get("CXX", "c++"))
        processes.run(
            [*compiler, "-std=c++20", "-O3", _SOURCE, "-o", _PROGRAM, "-lssl", "-lcrypto"]
        )
    return _PROGRAM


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


@contextmanager
def stream(
    link: Link, protocol: Literal["tcp", "tls"], size_bytes: int, *, algorithm: str = "cubic"
) -> Iterator[Callable[[], float]]:
    """Open one stream, and give a function that returns the seconds of one checked transfer.

    Both ends sleep between transfers, so they take no time from the other contenders.
    """
    with (
        _serving(link, protocol, str(size_bytes), algorithm) as connect,
        processes.background(connect) as client,
    ):

        def transfer() -> float:
            client.write_line("go")
            return float(client.read_line())

        transfer()  # Lets the kernel grow the socket buffers.
        yield transfer


def udp_round_trip_s(link: Link, size_bytes: int, count: int) -> float:
    """The median of `count` round trips, with both ends spinning."""
    with _serving(link, "udp", str(size_bytes)) as connect:
        return float(processes.run([*connect, str(count)]))
