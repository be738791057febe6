"""A manager finds a board that joins nothing, through dnsmasq and by a scan."""

import socket
import subprocess
import sys

import pytest
from harness import needs
from harness.waiting import PATIENCE_S, eventually

import isof
from isof._wire.codes import Opcode

pytestmark = pytest.mark.root

FIRST, SECOND = "192.0.2.101", "192.0.2.102"
BY_MAC = "lab/02:00:00:00:00:01"


def at(host):
    return f"{host}:14791"


def lease_lines(*hosts):
    return "".join(f"0 02:00:00:00:00:01 {host} * *\n" for host in hosts)


def await_listed(lab, state, address):
    expected = [(lab.node, state, address)]
    eventually(lambda: lab.listed("node", "state", "address") == expected)


def check_found_then_granted(lab, address):
    await_listed(lab, "found", address)
    with pytest.raises(isof.PoolError, match="can never give"):
        lab.pool.connect().lease(timeout=0)
    lab.enrol()
    lab.run_job()
    [(virtual_id,)] = lab.listed("virtual_id")
    assert virtual_id
    return virtual_id


def check_followed(lab, address, virtual_id):
    await_listed(lab, "online", address)
    lab.run_job()
    assert lab.listed("virtual_id") == [(virtual_id,)]


def test_a_board_is_found_through_dnsmasq_and_followed_to_its_next_address(lab):
    lab.serve("--dhcp-leases", lab.lease_file)
    lab.power_on()
    assert lab.listed("node") == []
    lab.run_dhcp(FIRST)
    virtual_id = check_found_then_granted(lab, at(FIRST))
    lab.run_dhcp(SECOND)
    check_followed(lab, at(SECOND), virtual_id)

    events = [entry for entry in lab.pool.log() if entry["event"].startswith("discovery")]
    assert [entry["event"] for entry in events] == ["discovery failed", "discovery resumed"]
    assert "No such file" in events[0]["problem"]


def test_a_board_is_found_by_a_scan_and_followed_to_its_next_address(lab):
    lab.host.ip("link", "add", "unplugged", "type", "veth")
    board = lab.power_on("--ethernet", "e0")
    lab.serve("--scan", "unplugged", "--scan", "lab")
    virtual_id = check_found_then_granted(lab, BY_MAC)
    board.kill()
    lab.board.ip("link", "set", "e0", "address", "02:00:00:00:00:02")
    lab.power_on("--ethernet", "e0")
    check_followed(lab, "lab/02:00:00:00:00:02", virtual_id)

    [failure] = [entry for entry in lab.pool.log() if entry["event"] == "discovery failed"]
    assert "can't scan unplugged" in failure["problem"]


def test_a_board_found_both_ways_is_used_by_its_ip_address(lab):
    lab.power_on("--ethernet", "e0")
    lab.run_dhcp(FIRST)
    lab.serve("--scan", "lab", "--dhcp-leases", lab.lease_file)
    await_listed(lab, "found", at(FIRST))
    lab.enrol(key="00" * 16)
    eventually(lambda: lab.listed("problem") != [(None,)])
    assert lab.listed("state") == [("offline",)]
    lab.enrol()
    await_listed(lab, "online", at(FIRST))


def test_a_board_that_was_scanned_first_moves_to_its_ip_address(lab):
    lab.power_on("--ethernet", "e0")
    lab.serve("--scan", "lab", "--dhcp-leases", lab.lease_file)
    virtual_id = check_found_then_granted(lab, BY_MAC)
    lab.run_dhcp(FIRST)
    check_followed(lab, at(FIRST), virtual_id)


def test_an_ipv6_board_is_found_among_absent_and_unroutable_hosts(lab):
    lab.host.ip("address", "add", "2001:db8::1/64", "dev", "lab", "nodad")
    lab.board.ip("address", "add", "2001:db8::7/64", "dev", "e0", "nodad")
    absent = [f"192.0.2.{number}" for number in range(2, 252)]
    board = "duid 00:01\n0 1 2001:db8::7 * 00:03\n"
    lab.lease_file.write_text(lease_lines("198.51.100.1", *absent) + board)
    lab.power_on(listen="[::]")
    lab.serve("--dhcp-leases", lab.lease_file)
    check_found_then_granted(lab, at("[2001:db8::7]"))


def test_an_online_nodes_address_is_not_asked(lab):
    lab.board.ip("address", "add", f"{FIRST}/24", "dev", "e0")
    lab.lease_file.write_text(lease_lines(FIRST))
    lab.power_on()
    lab.serve("--dhcp-leases", lab.lease_file)
    check_found_then_granted(lab, at(FIRST))

    # Hosts are asked in the file's order, so the second one's HELLO marks the end of a round.
    lab.board.ip("address", "add", f"{SECOND}/24", "dev", "e0")
    with lab.board.entered():
        capture = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP)
    with capture:
        capture.settimeout(PATIENCE_S)
        lab.lease_file.write_text(lease_lines(FIRST, SECOND))
        asked = []

        def note_packet():
            packet = capture.recv(2048)
            if packet[20 + 8] == Opcode.HELLO:
                asked.append(socket.inet_ntoa(packet[16:20]))
            return SECOND in asked

        eventually(note_packet)
    assert asked == [SECOND]


@pytest.mark.parametrize(
    ("interface", "capability", "reason"),
    [("eth9", "+net_raw", "no interface 'eth9', only lo, lab"), ("lab", "-net_raw", "CAP_NET_RAW")],
)
def test_a_scan_that_cannot_work_is_refused_at_the_start(
    lab, tmp_path, interface, capability, reason
):
    command = [needs.tool("setpriv"), f"--bounding-set={capability}", "--inh-caps=-net_raw"]
    command += [sys.executable, "-m", "isof", "pool", "serve", "--state", tmp_path / "state"]
    done = subprocess.run(
        [*command, "--scan", interface], capture_output=True, text=True, timeout=PATIENCE_S
    )
    [line] = done.stderr.splitlines()
    assert done.returncode != 0
    assert reason in line
    assert not (tmp_path / "state").exists()
