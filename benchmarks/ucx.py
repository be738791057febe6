"""The UCX peer: `ucx_perftest` over TCP, tuned.

What its columns mean, from `src/tools/perf` in UCX's source:

- Only ping-pong tests halve their latency. `ucp_get` is not one, so with one get outstanding
  its latency is a full round trip.
- The percentile covers the last 2048 iterations. The overall figures cover all of them, up to
  the final flush, and leave out the warm-up.
- MB/s counts 2**20 bytes. Only times are read here, so that unit never enters.
"""

import csv
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from . import processes
from .errors import BenchmarkError
from .namespaces import End, Link
from .processes import Command

_PORT = "13337"
_START_TIMEOUT_S = 20
_MORE_THAN_ENOUGH = 1000
_TUNING = ("UCX_TLS=tcp", "UCX_TCP_TX_SEG_SIZE=256k", "UCX_TCP_RX_SEG_SIZE=256k")

# ucx_perftest never writes its source buffer, so it would send the kernel's one page of zeros
# over and over, from cache. These make malloc fill each buffer, on huge pages (glibc 2.35).
_REAL_BUFFERS = (
    "UCX_ALLOC_PRIO=thp,heap",
    "GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.perturb=90",
)


@dataclass(frozen=True)
class Ucx:
    perftest: Path

    @staticmethod
    def find(prefix: Path | None) -> "Ucx | None":
        """The UCX under `prefix`; without one, the UCX on PATH if there is any."""
        found = shutil.which("ucx_perftest", path=prefix / "bin" if prefix else None)
        if prefix and not found:
            raise BenchmarkError(f"there is no bin/ucx_perftest under {prefix}")
        return Ucx(Path(found).absolute()) if found else None

    def version(self) -> str:
        text = processes.run([self.perftest.with_name("ucx_info"), "-v"])
        match = re.search(r"\d+\.\d+\.\d+", text)
        return match[0] if match else "unknown"

    def transfer_s(
        self, link: Link, operation: Literal["put", "get"], size_bytes: int, count: int
    ) -> float:
        """The mean time of `count` transfers, after one that warms up."""
        test = {"put": "ucp_put_bw", "get": "ucp_get"}[operation]
        options = f"-t {test} -s {size_bytes} -n {count} -w 1"
        return self._measure(link, options, _REAL_BUFFERS)["overall_lat"] / 1e6

    def get_round_trip_s(self, link: Link, size_bytes: int, count: int) -> float:
        """The median of `count` gets, one at a time."""
        options = f"-t ucp_get -s {size_bytes} -n {count} -w {count} -O 1"
        return self._measure(link, options, ())["50.0_percentile_lat"] / 1e6

    @contextmanager
    def putting(self, link: Link, size_bytes: int) -> Iterator[None]:
        """Put one buffer after another for the length of the block."""
        options = f"-t ucp_put_bw -s {size_bytes} -n {_MORE_THAN_ENOUGH} -w 0"
        with self._serving(link, options, _REAL_BUFFERS) as client, processes.background(client):
            yield

    @contextmanager
    def _serving(self, link: Link, options: str, settings: tuple[str, ...]) -> Iterator[Command]:
        """Start a server, and give the command of a client for it."""

        def command(end: End) -> Command:
            environment = (*_TUNING, *settings, f"UCX_NET_DEVICES={end.interface}")
            return end.namespace.command("env", *environment, self.perftest, "-p", _PORT)

        with processes.background(command(link.server)):
            _wait_until_listening(link.server)
            yield [*command(link.client), link.server.address, *options.split(), "-f", "-v"]

    def _measure(self, link: Link, options: str, settings: tuple[str, ...]) -> dict[str, float]:
        with self._serving(link, options, settings) as client:
            output = processes.run(client)
        # UCX logs to standard output too, and starts those lines with a bracket.
        lines = [line for line in output.splitlines() if not line.startswith("[")]
        try:
            return {name: float(value) for name, value in next(csv.DictReader(lines)).items()}
        except (StopIteration, TypeError, ValueError):
            raise BenchmarkError(f"can't read ucx_perftest's output: {output!r}") from None


def _wait_until_listening(server: End) -> None:
    # The server's own announcement stays in its buffer when its output is a pipe.
    deadline = time.monotonic() + _START_TIMEOUT_S
    while not processes.run(server.namespace.command("ss", "-Hltn", f"sport = :{_PORT}")):
        if time.monotonic() > deadline:
            raise BenchmarkError(f"ucx_perftest was not listening after {_START_TIMEOUT_S} s")
        time.sleep(0.02)
