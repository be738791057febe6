"""`isof node`."""

import signal
import stat
from pathlib import Path

import pytest

import isof


def test_a_missing_key_file_is_created_and_then_kept(cli):
    first = cli.serve()
    assert "software node" in first.line
    assert "created key file node.key" in first.line
    assert stat.S_IMODE(first.key_file.stat().st_mode) == 0o600
    key = first.key_file.read_bytes()

    second = cli.serve()
    assert "created" not in second.line
    assert second.key_file.read_bytes() == key


def test_options_reach_the_node(cli):
    info = isof.discover(cli.serve("--slots", "3", "--plain", memory="2MiB").address)
    assert (info.slots, info.memory_bytes, info.plain_allowed) == (3, 2 << 20, True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_it_cleanly(cli, served, number):
    served.process.send_signal(number)
    outcome = cli.finish(served.process)
    assert (outcome.returncode, outcome.stdout, outcome.stderr) == (0, "", "")


def test_a_port_in_use(cli, served):
    line = cli.fail("node", "--listen", served.address, "--key-file", "node.key")
    assert served.address in line
    assert "in use" in line
    assert isof.discover(served.address).free_slots == 1


@pytest.mark.parametrize("address", ["127.0.0.1:port", "127.0.0.1:70000"])
def test_a_bad_address(cli, wrong_key, address):
    assert address in cli.fail("node", "--listen", address, "--key-file", wrong_key)


def test_a_damaged_key_file_is_neither_shown_nor_replaced(cli):
    Path("node.key").write_text("almost-a-secret")
    Path("node.key").chmod(0o600)
    line = cli.fail("node", "--listen", "127.0.0.1:0", "--key-file", "node.key")
    assert "node.key" in line
    assert "almost-a-secret" not in line
