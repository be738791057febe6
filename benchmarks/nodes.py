"""An `isof node` process at the far end of a link, and devices opened on it from the near end."""

import sysconfig
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import isof

from . import processes
from .errors import BenchmarkError
from .namespaces import Link

# The command that belongs to this interpreter, whatever sudo has done to PATH.
ISOF = Path(sysconfig.get_path("scripts"), "isof")


@dataclass(frozen=True)
class Node:
    link: Link
    pid: int
    address: str
    key_file: Path
    plain: bool

    def on_ethernet(self) -> "Node":
        """The same node by its MAC address, if it serves Ethernet and no router is between."""
        return replace(
            self, address=f"{self.link.client.interface}/{self.link.server.mac_address()}"
        )

    @contextmanager
    def open(self, protocol: Literal["irdma", "idma"] = "irdma") -> Iterator[isof.Device]:
        with (
            self.link.client.namespace.entered(),
            isof.open(
                self.address, key_file=self.key_file, plain=self.plain, protocol=protocol
            ) as device,
        ):
            require_network([device], plain=self.plain)
            yield device


def require_network(devices: Iterable[isof.Device], *, plain: bool = False) -> None:
    for device in devices:
        if device.path != "network" or device.sealed == plain:
            raise BenchmarkError(
                f"expected path 'network' and sealed={not plain}, "
                f"got {device.path!r} and sealed={device.sealed}"
            )


@contextmanager
def serve(
    link: Link,
    *,
    plain: bool = False,
    slots: int = 1,
    ethernet: bool = False,
    memory_mib: int = 6 << 10,
) -> Iterator[Node]:
    """`memory_mib` is shared among the slots."""
    if not ISOF.exists():
        raise BenchmarkError(f"{ISOF} is missing; install ISOF for this interpreter")
    with tempfile.TemporaryDirectory(prefix="isof-bench-") as directory:
        key_file = Path(directory, "node.key")
        options = ["--listen", f"{link.server.address}:0", "--key-file", str(key_file)]
        options += ["--slots", str(slots), "--memory", f"{memory_mib // slots}MiB"]
        options += ["--plain"] if plain else []
        options += ["--ethernet", link.server.interface] if ethernet else []
        with processes.background(link.server.namespace.command(ISOF, "node", *options)) as child:
            yield Node(link, child.pid, child.wait_until_listening(), key_file, plain)
