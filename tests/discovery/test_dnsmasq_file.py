"""The reader of dnsmasq's lease file."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isof import PoolError
from isof._manager.dnsmasq import MAX_FILE_BYTES, LeaseFile

SAMPLE = b"""\
1798776000 02:00:00:00:00:01 192.0.2.101 board-1 01:02:00:00:00:00:01
0 02:00:00:00:00:02 192.0.2.102 * *
3600 20- 192.0.2.103 * ff:00:00:00:01
duid 00:01:00:01:2c:5e:10:00:02:00:00:00:00:fe
1798776000 17 2001:db8::104 board-4 00:03:00:01:02:00:00:00:00:04
1798776000 T18 2001:db8::105 * 00:03:00:01:02:00:00:00:00:05
vendorclass 192.0.2.101 75:64:68:63:70
"""
HOSTS = ["192.0.2.101", "192.0.2.102", "192.0.2.103", "2001:db8::104", "2001:db8::105"]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """One reader for all, as in a manager, so that a stale answer would show."""
    file = LeaseFile(tmp_path_factory.mktemp("dnsmasq") / "leases")

    def read(content):
        file.path.write_bytes(content)
        return [str(host) for host in file.hosts()]

    return read


@pytest.mark.parametrize(
    "content",
    [SAMPLE, SAMPLE * 2, SAMPLE.replace(b"\n", b"\r\n\r\n"), b"\xef\xbb\xbf" + SAMPLE],
    ids=["plain", "repeated", "windows", "byte-order-mark"],
)
def test_every_kind_of_lease_is_read(read, content):
    assert read(content) == HOSTS


def test_a_half_written_file_gives_no_wrong_address(read):
    counts = set()
    for size in range(len(SAMPLE) + 1):
        hosts = read(SAMPLE[:size])
        assert hosts == HOSTS[: len(hosts)]
        counts.add(len(hosts))
    assert counts == set(range(len(HOSTS) + 1))


@given(garbage=st.binary(), at=st.integers(0, SAMPLE.count(b"\n")))
def test_garbage_costs_no_other_line(read, garbage, at):
    lines = SAMPLE.splitlines()
    lines.insert(at, garbage)
    assert read(b"\n".join(lines)) == HOSTS


@pytest.mark.parametrize(
    "address",
    [
        *("0.0.0.0", "255.255.255.255", "224.0.0.1", "::", "ff02::1", "::ffff:224.0.0.1"),
        *("fe80::1%eth0", "board.example", "192.0.2.256", "192.0.2", "192.0.2.7:80"),
    ],
)
def test_what_is_not_one_hosts_address_is_left_out(read, address):
    assert read(f"0 02:00:00:00:00:09 {address} * *\n".encode() + SAMPLE) == HOSTS


def test_a_large_file_is_read_to_its_end(read):
    hosts = [f"198.18.{number >> 8}.{number & 255}" for number in range(30_000)]
    assert read("".join(f"0 02:00:00:00:00:01 {host} * *\n" for host in hosts).encode()) == hosts


def test_another_servers_file_is_named_as_such(read):
    with pytest.raises(PoolError, match="no line of a lease as dnsmasq writes it"):
        read(b"lease 192.0.2.101 {\n  binding state active;\n}\n")
    assert read(b"duid 00:01:00:01\n\n") == []


def test_what_cannot_be_read_is_explained(tmp_path):
    file = LeaseFile(tmp_path / "leases")
    with pytest.raises(PoolError, match=r"can't read the lease file .*leases: No such file"):
        file.hosts()
    os.mkfifo(file.path)
    with pytest.raises(PoolError, match="not a plain file"):
        file.hosts()
    file.path.unlink()
    file.path.write_bytes(bytes(MAX_FILE_BYTES + 1))
    with pytest.raises(PoolError, match=f"more than {MAX_FILE_BYTES} bytes"):
        file.hosts()
