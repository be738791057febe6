"""Loading, resetting, and what a new lease finds."""

import numpy as np
import pytest
from harness.jobs import (
    AP_IDLE,
    AP_START,
    AUTO_RESTART,
    CONTROL,
    COUNT,
    arm_in_place,
    bulk_bytes,
    check_add_one,
    noise,
)
from harness.waiting import eventually

import isof


def run_for_ever(device):
    device.load("add_one")
    buffer = device.to_device(np.zeros(1, np.uint32))
    arm_in_place(device, buffer)
    device.registers.write(CONTROL, AP_START | AUTO_RESTART)
    eventually(lambda: buffer.read()[0] > 0)
    return buffer


def test_the_main_job(device):
    check_add_one(device)


def test_a_run_touches_only_its_count(device, add_one):
    buffer = device.to_device(np.full(8, 0xFFFF_FFFF, np.uint32))
    add_one(source=buffer, result=buffer, count=0)
    add_one(source=buffer, result=buffer[1:], count=1)
    assert buffer.read().tolist() == [0xFFFF_FFFF, 0] + [0xFFFF_FFFF] * 6


def test_a_reload_keeps_memory_clears_registers_and_retires_the_old_kernel(device, add_one):
    buffer = device.to_device(np.array([4], np.uint32))
    device.registers.write(COUNT, 9)
    reloaded = device.load("add_one")
    assert device.registers.read(COUNT) == 0
    with pytest.raises(isof.ImageError, match="a later load replaced this kernel"):
        add_one(source=buffer, result=buffer)
    reloaded(source=buffer, result=buffer)
    assert buffer.read() == 5


def test_a_reset_stops_the_kernel_and_keeps_image_and_memory(device):
    kept = device.to_device(b"kept")
    counter = run_for_ever(device)
    device.reset()
    stopped_at = counter.read()
    assert device.registers.read_many([CONTROL, COUNT]) == [AP_IDLE, 0]
    assert (counter.read(), bytes(kept.read())) == (stopped_at, b"kept")


def test_a_reset_with_no_image_leaves_the_slot_usable(device):
    device.reset()
    check_add_one(device)


def test_a_new_lease_finds_nothing_of_the_last(target):
    with target.open() as first:
        size = bulk_bytes(first)
        run_for_ever(first).free()
        whole = first.allocate(first.memory_bytes, np.uint8)
        whole[:size].write(noise(size))
        whole[-size:].write(noise(size))
    second = target.open()
    with pytest.raises(isof.ImageError, match="no image is loaded"):
        second.registers.read(CONTROL)
    with pytest.raises(isof.DeadlineError):
        second.interrupts.wait(timeout=0.02)
    whole = second.allocate(second.memory_bytes, np.uint8)
    assert not whole[:size].read().any()
    assert not whole[-size:].read().any()
