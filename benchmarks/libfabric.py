"""The libfabric peer: builds `libfabric.cpp` and runs it across a link.

conda-forge's package has no headers. The ABI is stable, so the program is built against the
system's libfabric, and can then run a newer one from a prefix.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import processes, programs
from .errors import BenchmarkError
from .namespaces import Link
from .processes import Child, Command


class Writer:
    """Both ends sleep between transfers, so they take no time from the other contenders."""

    def __init__(self, client: Child, server: Child) -> None:
        self._client = client
        self._server = server

    def write_for(self, limit_s: float) -> tuple[int, float]:
        """Write the buffer, or as much as the limit allows. Return the bytes and the seconds."""
        self._server.write_line("go")
        self._server.read_line()
        self._client.write_line(str(limit_s))
        delivered_bytes, seconds = self._client.read_line().split()
        return int(delivered_bytes), float(seconds)

    def finish(self) -> None:
        """Wait for the writes that were under way at the limit, and check all."""
        self._server.write_line(self._client.read_line())
        self._server.read_line()


@dataclass(frozen=True)
class Libfabric:
    command: Command

    @staticmethod
    def find(prefix: Path | None) -> "Libfabric | None":
        """The libfabric under `prefix`; without one, the system's if there is any."""
        if prefix is None and not programs.has_header("rdma/fabric.h"):
            return None
        if prefix and not (prefix / "lib" / "libfabric.so.1").exists():
            raise BenchmarkError(f"there is no lib/libfabric.so.1 under {prefix}")
        environment = [f"LD_LIBRARY_PATH={prefix.absolute() / 'lib'}"] if prefix else []
        return Libfabric(["env", *environment, programs.built("libfabric", "-lfabric")])

    def version(self) -> str:
        return processes.run([*self.command, "version"]).strip()

    @contextmanager
    def writer(self, link: Link, size_bytes: int) -> Iterator[Writer]:
        near, far, size = link.client, link.server, str(size_bytes)
        serve = far.namespace.command(*self.command, "serve", far.address, size)
        with processes.background(serve) as server:
            there = server.wait_until_listening().split(":")
            connect = near.namespace.command(*self.command, "connect", near.address, size, *there)
            with processes.background(connect) as client:
                yield Writer(client, server)
