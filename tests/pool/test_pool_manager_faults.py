"""A manager that is killed, restarted, cut off, doubled or out of room."""

import random
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import numpy as np
import pytest
from harness.jobs import check_add_one, check_copy
from harness.native import compile_library
from harness.needs import tool
from harness.pools import ServedPool
from harness.programs import Program
from harness.waiting import PATIENCE_S, eventually

import isof
from isof._pool.model import LeaseRequest, Links, Wish

from .https import https

pytestmark = pytest.mark.slow


def test_kills_under_load_lose_no_lease_grant_no_slot_twice_and_harm_no_job(start_pool):
    served, dice = start_pool(), random.Random(1)
    for name in "abc":
        served.add_inner_node(name, slots=2)
    pool = served.connect()
    running, (held,) = pool.lease(path="network"), pool.hold(600)
    rounds, is_over = [], threading.Event()

    def work(number):
        mark = bytes([number + 1] * 4)
        while not is_over.is_set():
            with pool.lease_many(1 + number % 2, timeout=60, path="network") as devices:
                buffers = [device.allocate(4, np.uint8) for device in devices]
                for buffer in buffers:
                    assert not buffer.read().any()
                    buffer.write(mark)
                with suppress(isof.PoolError):  # The manager may be dead.
                    assert are_listed({device.lease for device in devices})
                assert all(bytes(buffer.read()) == mark for buffer in buffers)
            rounds.append(number)

    def are_listed(leases):
        return leases <= {lease.id for lease in pool.leases()}

    with ThreadPoolExecutor(4) as threads:
        workers = [threads.submit(work, number) for number in range(4)]
        try:
            for _ in range(6):
                rounds.clear()
                eventually(lambda: len(rounds) > 4 or any(each.done() for each in workers))
                time.sleep(dice.uniform(0, 0.1))
                (newest,) = pool.hold(600)
                served.kill()
                check_add_one(running)
                served.start()
                assert are_listed({running.lease, held, newest})
                pool.release(held)
                held = newest
        finally:
            is_over.set()
    for worker in workers:
        worker.result()
    running.close()
    pool.release(held)
    eventually(lambda: {device.state for device in pool.devices()} == {"free"})


def test_a_grant_that_a_kill_left_half_made_is_undone(start_pool):
    served = start_pool()
    prompt, tardy = served.add_inner_node("prompt"), served.add_node("tardy")
    request = LeaseRequest(id="request-1", wish=Wish(count=2, hold_s=600))
    with ThreadPoolExecutor(1) as threads, tardy.stopped():
        threads.submit(served.call, "POST", "leases", request)
        eventually(lambda: not isof.discover(prompt.address).free_slots)
        served.kill()
    served.start()
    pool = served.connect()
    assert pool.leases() == []
    check_copy(*pool.lease_many(2, timeout=PATIENCE_S))


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "term"])
def test_a_restart_keeps_settings_ids_and_a_waiting_request(start_pool, ending):
    served = start_pool()
    for name in "abc":
        served.add_inner_node(name)
    served.change("b", subnet="lab", labels={"rack": "2"}, is_drained=True)
    served.call("PUT", "links", Links(links=[("a", "b"), ("b", "c")]))
    pool = served.connect(served.issue("ann"))
    devices = pool.lease_many(2, path="network")

    def remembered():
        overview = served.call("GET", "overview")
        fields = ("node", "name", "virtual_id", "address", "subnet", "labels", "is_drained")
        return overview["links"], [[node[field] for field in fields] for node in overview["nodes"]]

    before = remembered()
    with ThreadPoolExecutor(1) as threads:
        waiter = threads.submit(pool.lease, timeout=PATIENCE_S)
        served.await_queue(1)
        with served.process:
            served.process.send_signal(ending)
        check_copy(*devices)
        served.start()
        assert remembered() == before
        served.await_slots("b", "drained")
        check_copy(*devices)
        devices.close()
        check_add_one(waiter.result())


def test_cut_off_nodes_end_their_leases_on_time_whatever_their_wall_clocks_say(
    start_pool, tmp_path
):
    term_s = 4
    served, library = start_pool("--term", term_s), compile_library("wall_clock", tmp_path)
    clocks = {
        name: {"LD_PRELOAD": str(library), "WALL_CLOCK_RATE": str(rate)}
        for name, rate in {"frozen": 0, "racing": 10_000, "backward": -10_000}.items()
    }
    with Program("-c", "import time; print(time.time())", environment=clocks["frozen"]) as program:
        assert float(program.finish()) == 1e9
    nodes = [served.add_node(name, environment=clock) for name, clock in clocks.items()]
    pool = served.connect()
    devices = [pool.attach(*pool.hold(600), path="network"), *pool.lease_many(2, path="network")]
    buffers = [device.to_device(b"data") for device in devices]
    time.sleep(term_s + 0.5)  # Only renewals carry them through this.
    served.kill()
    killed_at = time.monotonic()
    assert [bytes(buffer.read()) for buffer in buffers] == [b"data"] * 3
    for node, buffer in zip(nodes, buffers, strict=True):
        eventually(lambda node=node: isof.discover(node.address).free_slots)
        with pytest.raises(isof.LeaseEndedError):
            buffer.read()
    assert time.monotonic() - killed_at < term_s + 2
    served.start()
    assert len(pool.lease_many(3)) == 3


def test_a_second_manager_on_the_same_state_is_refused(served):
    state = served.admin_file.parent
    before = served.admin_file.read_text()
    with Program("-m", "isof", "pool", "serve", "--state", state, "--listen", "127.0.0.1:0") as it:
        assert f"another manager is running on {state}" in it.line()
        assert it.process.wait(PATIENCE_S) != 0
    assert served.admin_file.read_text() == before
    assert served.call("GET", "devices") == []


@pytest.fixture
def small_disk(tmp_path):
    """Where `ServedPool(tmp_path)` keeps its state."""
    state = tmp_path / "state"
    state.mkdir()
    subprocess.run([tool("mount"), "-t", "tmpfs", "-o", "size=1m", "tmpfs", state], check=True)
    yield state
    subprocess.run([tool("umount"), "--lazy", state], check=True)


@pytest.mark.root
def test_a_full_disk_is_a_clear_error_that_harms_no_lease_and_passes(small_disk):
    with closing(ServedPool(small_disk.parent)) as served:
        served.add_inner_node("a", slots=2)
        pool, filler = served.connect(), small_disk / "filler"
        running = pool.lease()
        with pytest.raises(OSError, match="No space"):
            filler.write_bytes(bytes(2 << 20))
        for attempt in (
            pool.lease,
            lambda: served.issue("ann"),
            lambda: served.change("a", name="b"),
        ):
            with pytest.raises(isof.PoolError, match=r"can't write its state in .* disk is full"):
                attempt()
        served.await_slots("a", "leased", "free")
        check_add_one(running)
        with https(served) as call:
            assert call("GET", "/healthz")[0] == 503
            filler.unlink()
            # Where the check gates all traffic, no call would come to clear it.
            eventually(lambda: call("GET", "/healthz")[0] == 200, within_s=10)
        second = pool.lease()
        served.kill()
        served.start()
        assert {lease.id for lease in pool.leases()} == {running.lease, second.lease}
