"""Leasing from a private pool."""

import gc
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.jobs import check_add_one
from harness.programs import children
from harness.waiting import PATIENCE_S, eventually

import isof


def await_states(pool, *states):
    """A slot that was given back is scrubbed before it is free."""
    eventually(lambda: sorted(device.state for device in pool.devices()) == list(states))


def has_a_queue(pool):
    """Whether a free device is being kept for an earlier request."""
    try:
        pool.lease(timeout=0).close()
    except isof.BusyError:
        return True
    return False


def test_connect_with_no_pool_named_runs_the_main_job(monkeypatch):
    monkeypatch.delenv("ISOF_POOL", raising=False)
    with isof.connect() as pool, pool.lease() as device:
        assert (device.kind, device.path, device.sealed) == ("software", "local", True)
        check_add_one(device)


def test_a_named_pool_never_falls_back_to_an_embedded_one(monkeypatch, tmp_path):
    monkeypatch.setenv("ISOF_POOL", str(tmp_path / "missing.json"))
    with pytest.raises(isof.PoolError, match=r"missing\.json"):
        isof.connect()


def test_devices_have_memory_of_their_own():
    with isof.embedded(nodes=2, slots=2, memory="1MiB") as pool, pool.lease_many(4) as devices:
        buffers = [device.to_device(bytes([number])) for number, device in enumerate(devices)]
        assert [buffer.read()[0] for buffer in buffers] == [0, 1, 2, 3]


def test_a_lease_gets_the_node_that_it_names(pool):
    for listed in pool.devices():
        with pool.lease(node=listed.node, kind="software", memory="4MiB") as device:
            assert (device.node, device.address) == (listed.node, listed.address)


def test_a_request_that_times_out_takes_nothing(pool):
    with pool.lease():
        with pytest.raises(isof.BusyError, match=r"not have 2 devices free within 0\.05 s"):
            pool.lease_many(2, timeout=0.05)
        await_states(pool, "free", "leased")
    await_states(pool, "free", "free")


@pytest.mark.parametrize(
    ("count", "wish", "wording"),
    [
        (3, {}, "3 devices: it has 2"),
        (1, {"memory": "1GiB"}, "1 device with 1 GiB of memory"),
        (1, {"kind": "card"}, "1 card device"),
        (1, {"node": "nowhere"}, "1 device on node nowhere"),
    ],
)
def test_an_impossible_request_fails_without_waiting(pool, count, wish, wording):
    with pytest.raises(isof.PoolError, match=f"can never give {wording}"):
        pool.lease_many(count, **wish)


def test_small_requests_do_not_starve_a_large_one(pool):
    with ThreadPoolExecutor(1) as threads:
        with pool.lease():
            large = threads.submit(pool.lease_many, 2, timeout=PATIENCE_S)
            eventually(lambda: has_a_queue(pool))
        assert len(large.result()) == 2


def test_jobs_that_each_need_every_device_take_turns(pool):
    alone = threading.Lock()

    def job(_):
        with pool.lease_many(2, timeout=PATIENCE_S) as devices:
            assert alone.acquire(blocking=False)
            assert not devices[0].allocate(4, "uint8").read().any()
            alone.release()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(job, range(20)))


def test_a_forgotten_device_returns_once_its_buffers_are_gone_too(pool):
    buffer = pool.lease().to_device(b"kept")
    gc.collect()
    assert bytes(buffer.read()) == b"kept"
    del buffer
    gc.collect()
    await_states(pool, "free", "free")


def test_a_forgotten_kernel_returns_its_device_without_the_collector(pool):
    gc.disable()
    try:
        pool.lease().load("add_one")
        await_states(pool, "free", "free")
    finally:
        gc.enable()


def test_closing_ends_leases_waiters_and_workers(pool):
    before = children(os.getpid())
    device = pool.lease()
    device.load("add_one")
    with ThreadPoolExecutor(1) as threads:
        waiter = threads.submit(pool.lease_many, 2)
        eventually(lambda: has_a_queue(pool))
        pool.close()
        with pytest.raises(isof.PoolError, match="the pool is closed"):
            waiter.result()
    with pytest.raises(isof.LeaseEndedError):
        device.registers.read(0)
    assert children(os.getpid()) <= before


def test_leases_leak_no_descriptors(pool):
    def descriptors_after(leases):
        for _ in range(leases):
            with pool.lease() as device:
                check_add_one(device, 64)
        await_states(pool, "free", "free")
        gc.collect()
        return len(os.listdir("/proc/self/fd"))  # noqa: PTH208

    baseline = descriptors_after(1)
    assert descriptors_after(10) <= baseline


@pytest.mark.parametrize(
    ("options", "wording"),
    [
        ({"nodes": 0}, "1 to 64 nodes, not 0"),
        ({"slots": 0}, "1 to 64 slots, not 0"),
        ({"memory": 1}, "at least 4 KiB"),
        ({"memory": "1000TiB"}, "this host has"),
        ({"memory": "plenty"}, "'plenty' is not a size"),
    ],
)
def test_a_pool_that_cannot_exist(options, wording):
    with pytest.raises(isof.ArgumentError, match=wording):
        isof.embedded(**options)
