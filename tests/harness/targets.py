"""The nodes that the conformance suite runs against.

To add a kind of node, subclass `Target` and list it in `TARGETS`. What a class leaves out, the
suite skips with the reason.
"""

import socket
from contextlib import ExitStack
from functools import partial

import pytest

import isof

from .needs import lacking
from .programs import Program
from .proxy import Impairment, Proxy
from .waiting import eventually


class Target:
    """A node that somebody else runs, known by its address and key file."""

    path = "network"

    def __init__(self, address, key_file, *, plain=False, impairment=None):
        self.address = address
        self.key_file = key_file
        self.sealed = not plain
        self.impairment = impairment
        self._opened = ExitStack()

    def open(self):
        """A device on a new lease, which `tidy` ends."""
        return self.open_impaired()[0] if self.impairment else self.open_at(self.address)

    def open_impaired(self, impairment=None):
        """A device, and the `Proxy` that its packets pass."""
        proxy = self.proxy(impairment)
        return self.open_at(proxy.address), proxy

    def open_at(self, address):
        device = isof.open(address, key_file=self.key_file, plain=not self.sealed)
        return self._opened.enter_context(device)

    def proxy(self, impairment=None):
        proxy = Proxy(self.address, impairment or self.impairment)
        self._opened.callback(proxy.close)
        return proxy

    def kill(self):
        """End the node with no farewell, as a power cut would."""
        pytest.skip("the suite can't kill this node")

    def restart(self):
        """Kill the node, and bring it back with the same address and key."""
        pytest.skip("the suite can't restart this node")

    def stopped(self):
        """A context in which the node is frozen."""
        pytest.skip("the suite can't stop this node")

    def tidy(self):
        """Leave the node running and free for the next test."""
        self._opened.close()
        self.await_free_slot()

    def await_free_slot(self):
        eventually(lambda: isof.discover(self.address).free_slots)

    def close(self):
        self._opened.close()


class SoftwareTarget(Target):
    """`isof node` in a process of its own."""

    def __init__(self, folder, *, host="127.0.0.1", memory="64MiB", environment=None, **options):
        super().__init__(f"{host}:0", folder / "node.key", **options)
        self._options = ["--key-file", self.key_file, "--memory", memory]
        self._options += [] if self.sealed else ["--plain"]
        self._environment = environment
        self._start()

    def kill(self):
        self.program.kill()

    def restart(self):
        self.kill()
        self._start()

    def stopped(self):
        return self.program.stopped()

    def tidy(self):
        if self.program.process.poll() is not None:
            self._opened.close()
            self.restart()
        super().tidy()

    def close(self):
        super().close()
        self.kill()

    def _start(self):
        command = ["-m", "isof", "node", "--listen", self.address, *self._options]
        self.program = Program(*command, environment=self._environment)
        line = self.program.line()
        assert "listening on " in line, line
        self.address = line.rpartition(" ")[2]


def _over_ipv6(folder):
    try:
        with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as probe:
            probe.bind(("::1", 0))
    except OSError:
        lacking("needs IPv6 on loopback")
    return SoftwareTarget(folder, host="[::1]")


LOSSY = Impairment(loss=0.05, duplication=0.05, reordering=0.1, mtu=1500, seed=1)

# Each makes a target, given a folder for its files.
TARGETS = {
    "sealed": SoftwareTarget,
    "plain": partial(SoftwareTarget, plain=True),
    "ipv6": _over_ipv6,
    "lossy": partial(SoftwareTarget, impairment=LOSSY),
    # Keeps the suite fit for a board that has only block RAM.
    "small": partial(SoftwareTarget, memory="16KiB"),
}
