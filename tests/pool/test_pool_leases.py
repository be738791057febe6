"""Leasing from a served pool, and what the next user finds."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from harness.jobs import (
    AP_START,
    AUTO_RESTART,
    CONTROL,
    COUNT,
    arm_in_place,
    check_add_one,
    noise,
)
from harness.programs import Program
from harness.waiting import PATIENCE_S, eventually

import isof
from isof._pool.connecting import remote
from isof._pool.model import LeaseRequest, Ticket


def ask(served, request_id):
    answer = served.call("POST", "leases", LeaseRequest(id=request_id))
    return Ticket.model_validate(answer[0])


@pytest.mark.parametrize("path", ["network", "local"])
def test_an_evicted_user_can_do_nothing_and_the_next_finds_nothing(served, ann, bob, path):
    served.add_inner_node("a")
    evicted = ann.lease(path=path)
    evicted.load("add_one")
    theirs = evicted.to_device(noise(evicted.memory_bytes // 4, np.uint32))
    arm_in_place(evicted, theirs)
    evicted.registers.write(CONTROL, AP_START | AUTO_RESTART)
    served.connect().release(evicted.lease)

    device = bob.lease(path=path)
    whole = device.allocate(device.memory_bytes, np.uint8)
    assert not whole.read().any()
    with pytest.raises(isof.ImageError, match="no image is loaded"):
        device.registers.read(CONTROL)
    whole.write(noise(whole.size, seed=1))
    for attempt in (
        lambda: evicted.registers.read(COUNT),
        lambda: evicted.load("add_one"),
        lambda: theirs[:4].write(np.ones(4, np.uint32)),
        theirs.read,
        lambda: ann.attach(evicted.lease),
    ):
        with pytest.raises(isof.LeaseEndedError):
            attempt()
    evicted.close()
    assert np.array_equal(whole.read(), noise(whole.size, seed=1))


def test_a_leases_key_opens_no_other_slot_and_no_later_epoch(served, ann):
    served.add_inner_node("a", slots=2)
    first, second = ask(served, "request-1"), ask(served, "request-2")
    with pytest.raises(isof.AuthenticationError):
        ann._open(second.model_copy(update={"key": first.key}), "network", None)
    served.call("DELETE", f"leases/{first.lease}")
    later = ask(served, "request-3")
    assert (later.slot, later.epoch) == (first.slot, first.epoch + 1)
    with pytest.raises(isof.LeaseEndedError):
        ann._open(first, "network", None)
    with pytest.raises(isof.AuthenticationError):
        ann._open(later.model_copy(update={"key": first.key}), "network", None)
    check_add_one(ann._open(later, "network", None))


def test_the_nodes_key_opens_only_a_free_slot_which_the_pool_then_leaves_alone(served, ann):
    node, key_file = served.add_inner_node("a"), served.folder / "a.key"
    with ann.lease(), pytest.raises(isof.BusyError):
        isof.open(node.address, key_file=key_file)
    served.await_slots("a", "free")
    with isof.open(node.address, key_file=key_file) as direct:
        with pytest.raises(isof.BusyError):
            ann.lease(timeout=0)
        check_add_one(direct)
    check_add_one(ann.lease())


def test_a_repeated_request_gets_the_same_lease_and_cancelling_it_ends_that(served, ann):
    served.add_inner_node("a", slots=2)
    assert ask(served, "request-1") == ask(served, "request-1")
    with closing(remote(ann.access_file)) as anns:
        anns.call("DELETE", "requests/request-1")
    assert served.node("a")["slots"] == ["leased", "free"]
    served.call("DELETE", "requests/request-1")
    served.await_slots("a", "free", "free")


def test_a_cancelled_request_stays_cancelled(served):
    served.add_inner_node("a")
    served.change("a", is_drained=True)
    with ThreadPoolExecutor(1) as threads:
        waiter = threads.submit(served.call, "POST", "leases", LeaseRequest(id="request-1"))
        served.await_queue(1)
        served.call("DELETE", "requests/request-1")
        served.change("a", is_drained=False)
        with pytest.raises(isof.IsofError, match="cancelled"):
            waiter.result()
    served.await_slots("a", "free")


def test_one_node_serves_several_users_at_once(served, new_user):
    served.add_inner_node("a", slots=3)
    users = [new_user() for _ in range(3)]
    devices = [user.lease(timeout=0, path="network") for user in users]
    buffers = [device.to_device(bytes([number])) for number, device in enumerate(devices)]
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(check_add_one, devices))
    assert [listed.user for listed in users[0].devices()] == [user.name for user in users]
    devices[0].close()
    served.await_slots("a", "free", "leased", "leased")
    assert [buffer.read()[0] for buffer in buffers[1:]] == [1, 2]


def test_jobs_that_each_need_several_devices_never_deadlock(served, new_user):
    for name in "abc":
        served.add_inner_node(name)
    alone = threading.Lock()

    def job(user):
        for _ in range(5):
            with user.lease_many(2, timeout=PATIENCE_S) as devices:
                assert alone.acquire(blocking=False)
                assert not any(device.allocate(4, np.uint8).read().any() for device in devices)
                devices[0].to_device(b"left")
                alone.release()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(job, [new_user() for _ in range(4)]))


def test_a_killed_clients_request_leaves_the_queue(served, ann):
    served.add_inner_node("a")
    with ann.lease():
        with Program.from_source("isof.connect(sys.argv[1]).lease()", ann.access_file):
            served.await_queue(1)
        served.await_queue(0)
    ann.lease(timeout=0)


@pytest.mark.parametrize(
    ("count", "wish", "reason"),
    [
        (3, {}, "3 devices: it has 2, of which 2 fit"),
        (2, {}, "not that many in one subnet"),
        (1, {"memory": "1GiB"}, "the largest has 1 MiB of memory"),
        (1, {"labels": {"board": "u50"}}, "with board=u50: it has 2, of which 0 fit"),
        (1, {"subnet": "attic"}, "in subnet attic"),
    ],
)
def test_an_impossible_request_is_refused_with_the_reason(served, ann, count, wish, reason):
    served.add_inner_node("a")
    served.add_inner_node("b")
    served.change("b", subnet="lab")
    with pytest.raises(isof.PoolError, match=f"can never give.*{reason}"):
        ann.lease_many(count, timeout=PATIENCE_S, **wish)


def test_a_held_lease_keeps_its_memory_and_image_across_programs(served, ann):
    served.add_inner_node("a")
    (lease,) = ann.hold(600)
    source = """
        with isof.connect(sys.argv[1]) as pool, pool.attach(sys.argv[2]) as device:
            device.load("add_one")
            device.to_device(b"kept")
            device.registers.write(COUNT, 7)
    """
    with Program.from_source(source, ann.access_file, lease) as program:
        program.finish()
    device = ann.attach(lease)
    assert bytes(device.allocate(4, np.uint8).read()) == b"kept"
    assert device.registers.read(COUNT) == 7
    ann.release(lease)
    with pytest.raises(isof.LeaseEndedError):
        device.registers.read(COUNT)


def test_a_held_lease_ends_when_its_time_is_up(served, ann, bob):
    served.add_inner_node("a")
    began = time.monotonic()
    (lease,) = ann.hold(1)
    bob.lease()
    assert time.monotonic() - began >= 1
    with pytest.raises(isof.LeaseEndedError):
        ann.attach(lease)


@pytest.mark.parametrize("path", ["network", "local"])
def test_a_visitor_sees_a_programs_device_and_leaves_it_unharmed(served, ann, path):
    served.add_inner_node("a")
    device = ann.lease(path=path)
    device.load("add_one")
    buffer = device.to_device(b"mine")
    with ann.attach(device.lease, visit=True, path=path) as visitor:
        assert bytes(visitor.allocate(4, np.uint8).read()) == b"mine"
        visitor.registers.write(COUNT, 5)
        for forbidden in (visitor.reset, lambda: visitor.load("add_one")):
            with pytest.raises(isof.IsofError):
                forbidden()
    assert (bytes(buffer.read()), device.registers.read(COUNT)) == (b"mine", 5)


@pytest.mark.slow
def test_a_second_program_takes_a_lease_over_only_from_a_silent_one(served, ann):
    served.add_inner_node("a")
    (lease,) = ann.hold(600)
    source = """
        device = isof.connect(sys.argv[1]).attach(sys.argv[2], path="network")
        buffer = device.to_device(b"old")
        input("attached\\n")
        for attempt in (lambda: device.load("add_one"), lambda: buffer.write(b"bad")):
            try:
                attempt()
            except isof.LeaseEndedError:
                print("refused")
    """
    with Program.from_source(source, ann.access_file, lease) as program:
        assert program.line() == "attached"
        with pytest.raises(isof.BusyError):
            ann.attach(lease)
        with program.stopped():
            buffer = attach_when_allowed(ann, lease).allocate(3, np.uint8)
        assert program.finish().split() == ["refused"] * 2
    assert bytes(buffer.read()) == b"old"


def attach_when_allowed(pool, lease):
    devices = []

    def attach():
        try:
            devices.append(pool.attach(lease))
        except isof.BusyError:
            time.sleep(0.1)
        return devices

    eventually(attach)
    return devices[0]
