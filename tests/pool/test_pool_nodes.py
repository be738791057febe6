"""Nodes that are drained, die, move, change their key or can't scrub."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from harness.jobs import check_add_one, check_copy
from harness.waiting import PATIENCE_S, eventually

import isof
from isof._keys import NodeKey, read_key_file, write_key_file
from isof._node.supervisor import Supervisor
from isof._pool.model import Enrolment
from isof._pool.store import Store


def ids(served, name):
    node = served.node(name)
    return node["node"], node["virtual_id"]


def test_a_drained_node_finishes_its_lease_and_gets_no_other(served, ann, bob):
    served.add_inner_node("a")
    with ann.lease() as device:
        served.change("a", is_drained=True)
        check_add_one(device)
        with pytest.raises(isof.BusyError, match="has leases"):
            served.call("DELETE", "nodes", node="a")
    served.await_slots("a", "drained")
    with pytest.raises(isof.BusyError):
        bob.lease(timeout=0.1)
    with ThreadPoolExecutor(1) as threads:
        waiter = threads.submit(bob.lease, timeout=PATIENCE_S)
        served.await_queue(1)
        served.change("a", is_drained=False)
        check_add_one(waiter.result())


def test_a_removed_node_stays_out_when_it_repeats_its_join(served):
    node = served.add_inner_node("a")
    served.call("DELETE", "nodes", node="a")
    repeat = Enrolment(
        node=node.node, key=node.key.secret.hex(), address=node.address, is_repeat=True
    )
    with pytest.raises(isof.PoolError, match="was removed"):
        served.call("POST", "join", repeat)
    assert not served.call("GET", "overview")["nodes"]


def test_a_hold_too_short_to_begin_is_refused(ann):
    with pytest.raises(isof.ArgumentError, match="hold_s"):
        ann.hold(0.001)


@pytest.mark.slow
def test_a_dead_node_is_never_granted_even_before_it_is_missed(served, ann):
    # The smaller node is the one that placement prefers.
    dead, alive = served.add_node("dead", "--memory", "4KiB"), served.add_inner_node("alive")
    dead.kill()
    device = ann.lease()
    assert device.node == alive.node
    with pytest.raises(isof.BusyError):
        ann.lease(timeout=0)
    assert served.node("dead")["state"] == "offline"


@pytest.mark.slow
@pytest.mark.parametrize("moves", [False, True], ids=["same address", "new address"])
def test_a_reset_node_alone_drops_out_and_rejoins_with_its_ids(served, ann, bob, moves):
    reset = served.add_node("reset")
    served.add_inner_node("steady")
    before = ids(served, "reset")
    lost, steady = (ann.lease(node=name, path="network") for name in ("reset", "steady"))
    lost.to_device(b"lost")
    kept = steady.to_device(b"kept")
    reset.kill()
    reset = served.add_node("reset", listen="127.0.0.2:0" if moves else reset.address)
    again = bob.lease(node="reset", path="network")
    assert (again.address, ids(served, "reset")) == (reset.address, before)
    assert not again.allocate(4, np.uint8).read().any()
    assert {lease.id for lease in ann.leases()} == {steady.lease, again.lease}
    assert bytes(kept.read()) == b"kept"
    check_copy(steady, again)


@pytest.mark.slow
def test_a_node_joins_from_a_new_address_while_its_old_one_is_silent(served, ann):
    old = served.add_node("mover")
    with old.stopped():
        served.await_slots("mover", "offline")
        new = served.add_node("mover")
        assert ann.lease().address == new.address


def test_a_removed_nodes_virtual_id_is_never_used_again(served):
    served.add_inner_node("a")
    _, virtual_id = ids(served, "a")
    served.call("DELETE", "nodes", node="a")
    served.add_inner_node("a")
    assert ids(served, "a")[1] > virtual_id


def test_a_node_enrolled_with_a_wrong_key_is_not_granted_until_it_is_put_right(served, ann):
    node = served.add_inner_node("a")
    served.call("POST", "nodes", Enrolment(node=node.node, key="1" * 32))
    with pytest.raises(isof.BusyError):
        ann.lease(timeout=0.2)
    served.call("POST", "nodes", Enrolment(node=node.node, key=node.key.secret.hex()))
    check_add_one(ann.lease())


def test_a_rotation_shuts_the_old_key_out_and_spares_the_leases(served, ann, tmp_path):
    node = served.add_inner_node("a", slots=3)
    old_key = tmp_path / "old.key"
    shutil.copy(served.folder / "a.key", old_key)
    running, (held,) = ann.lease(path="network"), ann.hold(600)
    direct = isof.open(node.address, key_file=old_key)
    assert served.call("POST", "nodes/key", node="a")
    with direct, pytest.raises(isof.IsofError, match="key"):
        direct.load("add_one")
    with pytest.raises(isof.AuthenticationError):
        isof.open(node.address, key_file=old_key)
    assert read_key_file(served.folder / "a.key") == node.key != read_key_file(old_key)
    for device in (running, ann.attach(held), ann.lease()):
        check_add_one(device)


def test_leases_are_granted_and_opened_while_keys_rotate(served, ann):
    served.add_inner_node("a")

    def rotate():
        for _ in range(10):
            assert served.call("POST", "nodes/key", node="a")

    with ThreadPoolExecutor(1) as threads:
        rotations = threads.submit(rotate)
        while not rotations.done():
            ann.lease(timeout=PATIENCE_S).close()
        rotations.result()


@pytest.mark.slow
def test_a_rotation_ends_well_though_the_node_and_the_manager_are_killed(start_pool):
    served = start_pool()
    node, key_file = served.add_node("a"), served.folder / "a.key"
    old_key = read_key_file(key_file)
    with ThreadPoolExecutor(1) as threads, node.stopped():
        threads.submit(served.call, "POST", "nodes/key", node="a")
        eventually(lambda: served.node("a")["is_rotating_key"])
        served.kill()
    node.kill()
    served.start()
    node = served.add_node("a", listen=node.address)
    eventually(lambda: not served.node("a")["is_rotating_key"])
    assert read_key_file(key_file) != old_key
    node.kill()
    served.add_node("a", listen=node.address)
    check_add_one(served.connect().lease())


@pytest.mark.slow
def test_a_manager_killed_after_the_node_took_its_new_key_finds_that_out(start_pool):
    served = start_pool()
    node, key_file = served.add_node("a"), served.folder / "a.key"
    with ThreadPoolExecutor(1) as threads, node.stopped():
        threads.submit(served.call, "POST", "nodes/key", node="a")
        eventually(lambda: served.node("a")["is_rotating_key"])
        served.kill()
    node.kill()
    # No kill can be timed to fall just after this step of the node's.
    with closing(Store(served.admin_file.with_name("pool.sqlite"))) as store:
        (record,) = store.nodes()
    write_key_file(key_file, NodeKey(int(record.node, 16), bytes.fromhex(record.next_key)))
    served.start()
    served.add_node("a", listen=node.address)
    assert not served.node("a")["is_rotating_key"]
    check_add_one(served.connect().lease())


@pytest.mark.slow
def test_a_slot_that_cannot_scrub_is_quarantined_and_power_cycled_once_its_node_is_idle(
    start_pool, tmp_path, monkeypatch
):
    may_scrub, scrub = threading.Event(), Supervisor._scrub

    def stuck_scrub(supervisor):
        if supervisor._slot == 0:
            may_scrub.wait(PATIENCE_S)
        scrub(supervisor)

    monkeypatch.setattr(Supervisor, "_scrub", stuck_scrub)
    served, cycled = start_pool("--scrub-timeout", 1), tmp_path / "cycled"
    served.add_inner_node("a", slots=2)
    served.change("a", power_command=["sh", "-c", 'echo "$ISOF_NAME" >> "$0"', str(cycled)])
    pool = served.connect()
    stuck, neighbour = pool.lease(), pool.lease()
    stuck.close()
    served.await_slots("a", "quarantined", "leased")
    with pytest.raises(isof.BusyError):
        pool.lease(timeout=0.6)
    check_add_one(neighbour)
    assert not cycled.exists()
    neighbour.close()
    eventually(lambda: "power cycled" in repr(served.log()))
    may_scrub.set()
    served.await_slots("a", "free", "free")
    assert cycled.read_text() == "a\n"
