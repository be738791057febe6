"""Programs, nodes and requests that get in each other's way."""

import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.jobs import check_add_one
from harness.programs import Program
from harness.waiting import PATIENCE_S

import isof


def isof_exec(pool, *arguments):
    return "-m", "isof", "exec", "--pool", pool.access_file, *arguments


def test_a_stopped_program_with_a_mapping_is_not_taken_over_until_it_is_dead(served, ann):
    served.add_inner_node("a")
    [lease] = ann.hold(60)
    source = "device = isof.connect(sys.argv[1]).attach(sys.argv[2]); print(device.path); input()"
    with Program.from_source(source, ann.access_file, lease) as program:
        assert program.line() == "local"
        with program.stopped(), pytest.raises(isof.BusyError, match="another program"):
            ann.attach(lease)
    check_add_one(ann.attach(lease))


def test_a_second_node_with_the_same_key_file_is_refused(served, ann):
    served.add_node("first")
    shutil.copy(served.folder / "first.key", served.folder / "twin.key")
    with ann.lease() as device:
        with pytest.raises(AssertionError, match="its own key file"):
            served.add_node("twin")
        check_add_one(device)
        assert served.node("first")["slots"] == ["leased"]


def test_a_large_request_behind_a_long_hold_keeps_slots_only_from_other_holds(served, ann, bob):
    for name in "ab":
        served.add_inner_node(name)
    [held] = ann.hold(7200)
    with ThreadPoolExecutor(1) as threads:
        large = threads.submit(ann.lease_many, 2, timeout=PATIENCE_S)
        served.await_queue(1)
        with pytest.raises(isof.BusyError, match="kept for an earlier request"):
            bob.hold(7200, timeout=0.1)
        bob.lease(timeout=PATIENCE_S).close()
        ann.release(held)
        assert len(large.result()) == 2


def test_a_request_whose_node_is_removed_stops_waiting(served, ann):
    served.add_inner_node("a")
    served.change("a", is_drained=True)
    with ThreadPoolExecutor(1) as threads:
        waiter = threads.submit(ann.lease, node="a", timeout=PATIENCE_S)
        served.await_queue(1)
        served.call("DELETE", "nodes", node="a")
        with pytest.raises(isof.PoolError, match="no such node"):
            waiter.result()


def test_processes_under_one_exec_get_different_devices(served, ann):
    for name in "ab":
        served.add_inner_node(name)
    inner = "import isof; print(isof.connect().lease(timeout=0).node)"
    outer = (
        "import isof, subprocess, sys; device = isof.connect().lease(node='a'); "
        f"print(device.node, flush=True); subprocess.run([sys.executable, '-c', {inner!r}])"
    )
    command = [sys.executable, *isof_exec(ann, "--count", "2", "--", sys.executable, "-c", outer)]
    nodes = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert nodes == [served.node(name)["node"] for name in "ab"]


@pytest.mark.slow
def test_an_idle_program_keeps_its_lease_through_a_nodes_pause(served, ann):
    node = served.add_node("paused")
    source = "import isof; print('ready', flush=True); input(); isof.connect().lease().close()"
    with Program(*isof_exec(ann, "--", sys.executable, "-c", source)) as program:
        assert program.line() == "ready"
        with node.stopped():
            time.sleep(5.5)
        time.sleep(11)  # The first connection has now expired.
        assert program.finish() == ""


@pytest.mark.slow
def test_quarantine_outlasts_the_manager(start_pool):
    served = start_pool("--scrub-timeout", "1")
    node = served.add_node("a")
    pool = served.connect()
    [lease] = pool.hold(60)
    node.kill()
    pool.release(lease)
    served.await_slots("a", "quarantined")
    time.sleep(1)  # It is stored with the next tick.
    served.kill()
    served.start()
    assert served.node("a")["slots"] == ["quarantined"]
