"""Private network namespaces, and the links built from them.

Loopback gets a namespace too, because some peers listen on every address they can see.
"""

import ctypes
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import processes
from .errors import BenchmarkError
from .processes import Command

_CLONE_NEWNET = 0x40000000

# UCX can't choose its TCP algorithm, and would run far slower on a host whose default is BBR.
# A route's choice holds for every socket that doesn't make its own once connected.
_CUBIC = ("congctl", "cubic")


@dataclass(frozen=True)
class Namespace:
    name: str

    def command(self, *command: str | Path) -> Command:
        """Wrap a command so that it runs in here, under the wrapper's own process id."""
        return ["ip", "netns", "exec", self.name, *command]

    def ip(self, *arguments: str) -> str:
        return processes.run(["ip", "-netns", self.name, *arguments])

    def set_sysctl(self, name: str, value: int) -> None:
        with self.entered():
            Path("/proc/sys", name).write_text(str(value))

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Move the calling thread in here. Sockets and threads that it makes stay inside."""
        with (
            Path("/proc/thread-self/ns/net").open("rb") as outside,
            Path("/run/netns", self.name).open("rb") as inside,
        ):
            _switch_to(inside.fileno())
            try:
                yield
            finally:
                _switch_to(outside.fileno())


@dataclass(frozen=True)
class End:
    namespace: Namespace
    interface: str
    address: str

    def traffic_bytes(self) -> int:
        """What the interface has sent and received, headers included."""
        counters = self._facts()["stats64"]
        return int(counters["rx"]["bytes"] + counters["tx"]["bytes"])

    def mac_address(self) -> str:
        return str(self._facts()["address"])

    def _facts(self) -> Any:
        return json.loads(
            self.namespace.ip("-json", "-statistics", "link", "show", self.interface)
        )[0]


@dataclass(frozen=True)
class Link:
    name: str
    client: End
    server: End

    def reversed(self) -> "Link":
        return Link(self.name, self.server, self.client)


def _switch_to(descriptor: int) -> None:
    # os.setns needs Python 3.12.
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, _CLONE_NEWNET) != 0:
        raise BenchmarkError(f"can't enter a network namespace: {os.strerror(ctypes.get_errno())}")


def require_root() -> None:
    if os.geteuid() != 0:
        raise BenchmarkError("this needs root, to make network namespaces; run it with sudo")


@contextmanager
def namespace(role: str) -> Iterator[Namespace]:
    """A new namespace with loopback up. Removing it removes its interfaces."""
    require_root()
    made = Namespace(f"isof-bench-{role}-{secrets.token_hex(4)}")
    processes.run(["ip", "netns", "add", made.name])
    try:
        made.ip("link", "set", "lo", "up")
        yield made
    finally:
        processes.run(["ip", "netns", "delete", made.name])


def join(first: End, second: End, *, mtu_bytes: int) -> None:
    """Make the two ends, as a veth pair with the kernel's default offloads."""
    far_side = ("peer", "name", second.interface, "netns", second.namespace.name)
    first.namespace.ip("link", "add", first.interface, "type", "veth", *far_side)
    for near, far in ((first, second), (second, first)):
        near.namespace.ip("address", "add", f"{near.address}/24", "dev", near.interface)
        near.namespace.ip("link", "set", near.interface, "mtu", str(mtu_bytes), "up")
        near.namespace.ip("route", "add", far.address, "dev", near.interface, *_CUBIC)


@contextmanager
def loopback() -> Iterator[Link]:
    with namespace("loopback") as inside:
        end = End(inside, "lo", "127.0.0.1")
        inside.ip("route", "replace", "local", end.address, "dev", "lo", "table", "local", *_CUBIC)
        yield Link("loopback", end, end)


@contextmanager
def veth() -> Iterator[Link]:
    with namespace("client") as near, namespace("server") as far:
        client, server = End(near, "e0", "192.0.2.1"), End(far, "e0", "192.0.2.2")
        join(client, server, mtu_bytes=1500)
        yield Link("MTU 1500", client, server)
