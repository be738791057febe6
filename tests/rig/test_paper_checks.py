"""Each of the evaluation's measurements passes right bytes and finds a wrong one."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import isof
from benchmarks import moves, nodes
from benchmarks.errors import BenchmarkError
from benchmarks.paper.experiments.flows import Flows
from benchmarks.paper.experiments.units import Batch
from benchmarks.rig import OneIn
from benchmarks.rows.patterns import really_losing
from benchmarks.rows.x25519 import Exchanges


@pytest.fixture
def devices(pool):
    with pool.lease_many(2, path="network") as devices:
        yield devices


def flip_a_bit_of_reads(monkeypatch, device):
    read = isof.Buffer.read

    def flipped(buffer, out=None):
        array = read(buffer, out)
        if buffer._connection is device._connection:
            array.view("uint8").flat[-1] ^= 1
        return array

    monkeypatch.setattr(isof.Buffer, "read", flipped)


@pytest.mark.parametrize(
    ("way", "skipped"),
    [("from the host", "write"), ("through the host", "read"), ("direct", "copy_to")],
)
def test_a_move_that_does_nothing_is_found(devices, monkeypatch, way, skipped):
    with moves.between(*devices, 4, 16) as mover:
        assert len(mover.turn(way).seconds) == 16
        mover.prepare(way)
        with monkeypatch.context() as patch:
            patch.setattr(isof.Buffer, skipped, lambda self, out: out)
            mover.move(way)
        with pytest.raises(BenchmarkError, match="byte 0 of 64"):
            mover.check()


def test_a_wrong_byte_in_the_last_flow_is_found(devices, monkeypatch):
    with ThreadPoolExecutor(2) as threads:
        flows = Flows([device.allocate(64, "uint8") for device in devices], threads)
        flows.write_and_read_s()
        flip_a_bit_of_reads(monkeypatch, devices[1])
        with pytest.raises(BenchmarkError, match="byte 63 of 64"):
            flows.write_and_read_s()


def test_a_wrong_secret_is_found(devices, monkeypatch):
    exchanges, kernel = Exchanges(3), devices[0].load("x25519")
    exchanges.run_s(devices[0], kernel)
    flip_a_bit_of_reads(monkeypatch, devices[0])
    with pytest.raises(BenchmarkError, match="wrong result"):
        exchanges.run_s(devices[0], kernel)


def test_a_unit_that_skips_a_value_is_found(devices, monkeypatch):
    batch = Batch(devices, items=4, item_bytes=64)
    batch.items_per_s(2)
    start, counts = isof.Kernel.start, iter([16, 16, 16, 15])
    monkeypatch.setattr(
        isof.Kernel, "start", lambda self, **buffers: start(self, **buffers, count=next(counts))
    )
    with pytest.raises(BenchmarkError, match="unit 1 gave a wrong result for item 3"):
        batch.items_per_s(2)


def test_the_local_path_does_not_pass_for_the_network(pool):
    with pool.lease(path="local") as device, pytest.raises(BenchmarkError, match="got 'local'"):
        nodes.require_network([device])


@pytest.mark.root
def test_a_pattern_that_drops_nothing_is_found(rig):
    with pytest.raises(BenchmarkError, match="to drop 1 in 10"), really_losing(rig, OneIn(10)):
        pass
