"""The benchmark's own checks and sums, which its published figures rest on."""

import threading

import pytest

import isof
from benchmarks.errors import BenchmarkError
from benchmarks.flows import Flow
from benchmarks.payload import Payload
from benchmarks.results import MB, Figure, Result, percentile_99
from benchmarks.rows.congestion import jain_index


@pytest.fixture
def device(pool):
    with pool.lease(path="network") as device:
        yield device


@pytest.mark.parametrize("offset", [0, 300_001, MB - 1])
def test_one_wrong_byte_is_found(device, offset):
    payload = Payload(MB)
    buffer = payload.allocate_on(device)
    payload.write_and_read_s(buffer)
    byte = buffer[offset : offset + 1]
    byte.write(byte.read() ^ 1)
    with pytest.raises(BenchmarkError, match=f"byte {offset} of {MB} came back wrong"):
        payload.read_s(buffer)


@pytest.mark.parametrize("skipped", ["write", "read"])
@pytest.mark.parametrize("piece_bytes", [None, 4])
def test_a_transfer_that_does_nothing_is_found(device, monkeypatch, skipped, piece_bytes):
    payload = Payload(64)
    buffer = payload.allocate_on(device)
    payload.write_and_read_s(buffer)
    monkeypatch.setattr(isof.Buffer, skipped, lambda self, array: None)
    with pytest.raises(BenchmarkError, match="byte 0 of 64"):
        if piece_bytes:
            payload.write_and_read_pieces_s(buffer, piece_bytes)
        else:
            payload.write_and_read_s(buffer)


@pytest.mark.parametrize("operation", ["write", "read"])
def test_a_flow_finds_pieces_that_were_cut_short(device, monkeypatch, operation):
    flow = Flow(device, operation, MB)
    flow.prepare()
    whole = getattr(isof.Buffer, f"{operation}_async")
    monkeypatch.setattr(
        isof.Buffer, f"{operation}_async", lambda self, array: whole(self[:100], array[:100])
    )
    flow.run(threading.Event())
    with pytest.raises(BenchmarkError, match="byte 100 of"):
        flow.check()


@pytest.mark.parametrize(("shares", "index"), [([3, 3], 1), ([5, 0, 0, 0], 0.25), ([1, 3], 0.8)])
def test_jains_index(shares, index):
    assert jain_index(shares) == pytest.approx(index)


@pytest.mark.parametrize(("slow", "p99"), [(10, 1), (11, 200)])
def test_p99_shows_the_slow_ones_once_they_pass_one_percent(slow, p99):
    assert percentile_99([200] * slow + [1] * (1000 - slow)) == p99


@pytest.mark.parametrize(("peer", "holds"), [([399], False), ([400], True), ([], None)])
def test_a_target_of_times_lower(peer, holds):
    result = Result("p99", Figure([1], "µs"), "≥", 400, Figure(peer, "µs"), times_lower=True)
    assert result.holds is holds
