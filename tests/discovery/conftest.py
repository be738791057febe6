"""A manager's host and a board, each in a network namespace of its own, joined by a cable."""

import subprocess
from contextlib import ExitStack, closing

import pytest
from harness import needs
from harness.jobs import check_add_one
from harness.pools import ServedPool
from harness.programs import Program
from harness.waiting import PATIENCE_S

from benchmarks.namespaces import namespace
from isof._keys import create_key_file, node_name
from isof._pool.model import Enrolment

# It takes the place of udhcpc's own script, which would write /etc/resolv.conf.
_CONFIGURE = """#!/bin/sh
[ "$1" = bound ] || exit 0
ip -4 address flush dev "$interface"
ip address add "$ip/$mask" dev "$interface"
"""


class Lab:
    """The board is an `isof node` that joins nothing. Its interface is `e0`, the host's `lab`."""

    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack
        self.lease_file = folder / "dnsmasq.leases"
        self._key = create_key_file(folder / "board.key")
        self.node = node_name(self._key.node)
        self.board = stack.enter_context(namespace("board"))
        self.host = stack.enter_context(namespace("host"))
        far_end = ("peer", "name", "e0", "netns", self.board.name)
        self.host.ip("link", "add", "lab", "up", "type", "veth", *far_end)
        self.host.ip("address", "add", "192.0.2.1/24", "dev", "lab")
        self.board.ip("link", "set", "e0", "address", "02:00:00:00:00:01", "up")
        stack.enter_context(self.host.entered())

    def serve(self, *options):
        self.pool = self._stack.enter_context(closing(ServedPool(self._folder, *options)))
        return self.pool

    def power_on(self, *options, listen="0.0.0.0"):
        command = ["-m", "isof", "node", "--listen", listen, "--memory", "16MiB", *options]
        with self.board.entered():
            program = Program(*command, "--key-file", self._folder / "board.key")
        self._stack.enter_context(program)
        line = program.line()
        assert "listening on " in line, line
        return program

    def run_dhcp(self, address):
        """A whole exchange, with a dnsmasq that has only this address to give."""
        script = self._folder / "configure"
        script.write_text(_CONFIGURE)
        script.chmod(0o700)
        # With --no-daemon it writes no pid file, and port 0 turns DNS off.
        server = [needs.tool("dnsmasq"), "--no-daemon", "--conf-file=/dev/null", "--port=0"]
        server += ["--no-resolv", "--no-hosts", "--no-ping", "--log-facility=-", "--interface=lab"]
        server += [f"--dhcp-range={address},{address}", f"--dhcp-leasefile={self.lease_file}"]
        client = [needs.tool("busybox"), "udhcpc", "-f", "-q", "-n", "-T", "1", "-t", "20"]
        client += ["-i", "e0", "-s", script]
        with subprocess.Popen(self.host.command(*server)) as dnsmasq:
            try:
                subprocess.run(self.board.command(*client), check=True, timeout=PATIENCE_S)
            finally:
                dnsmasq.terminate()

    def listed(self, *fields):
        """These fields of each node in the overview."""
        nodes = self.pool.call("GET", "overview")["nodes"]
        return [tuple(node[field] for field in fields) for node in nodes]

    def enrol(self, key=None):
        self.pool.call(
            "POST", "nodes", Enrolment(node=self.node, key=key or self._key.secret.hex())
        )

    def run_job(self):
        with self.pool.connect().lease(node=self.node, timeout=PATIENCE_S) as device:
            assert device.path == "network"
            check_add_one(device, 4096)


@pytest.fixture
def lab(tmp_path):
    with ExitStack() as stack:
        yield Lab(tmp_path, stack)
