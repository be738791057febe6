"""Guarantee 8: whatever the earlier user began has stopped. test_contract_images has the rest."""

import numpy as np
import pytest
from harness.jobs import AP_IDLE, CONTROL, COUNT, bulk_bytes, noise
from harness.proxy import is_handshake, to_node
from harness.waiting import eventually

import isof


def test_the_earlier_users_packets_neither_write_nor_read_the_next_lease(target):
    target.require_data_in_packets()
    first, path = target.open_impaired()
    buffer = first.to_device(noise(512))
    buffer.read()
    with path.holding(to_node):
        buffer.write_async(noise(512, seed=1))
        eventually(lambda: any(len(packet.data) > 512 for packet in path.held))
    first.close()
    theirs = [each for each in path.seen if each.to_node and not is_handshake(each)]
    target.await_free_slot()
    fresh = target.open().allocate(512, np.uint8)
    seen_before = len(path.seen)
    for packet in theirs:
        path.send(packet)
    assert not fresh.read().any()
    assert all(len(each.data) < 512 for each in path.seen[seen_before:] if not each.to_node)


def test_the_earlier_users_queued_runs_and_interrupts_never_reach_the_next_lease(target):
    with target.open() as first:
        kernel = first.load("add_one")
        buffer = first.allocate(bulk_bytes(first) // 4, np.uint32)
        kernel(source=buffer, result=buffer)
        for _ in range(30):
            kernel.start(source=buffer, result=buffer)
    second = target.open()
    second.load("add_one")
    assert second.registers.read_many([CONTROL, COUNT]) == [AP_IDLE, 0]
    with pytest.raises(isof.DeadlineError):
        second.interrupts.wait(timeout=0.02)
    assert not second.allocate(bulk_bytes(second), np.uint8).read().any()


def test_a_copy_under_way_stops_with_the_lease_that_it_goes_to(target, device, other):
    source = device.to_device(noise(bulk_bytes(device)))
    destination = other.allocate(source.size, np.uint8)
    source.copy_to(destination)
    for _ in range(8):
        source.copy_to_async(destination)
    other.close()
    assert not target.second().open().allocate(source.size, np.uint8).read().any()
