"""Ctrl-C ends each kind of wait, and leaves the device usable."""

import numpy as np
import pytest
from harness.jobs import COUNT, check_add_one, noise
from harness.proxy import everything
from harness.waiting import ended_by_ctrl_c

import isof

WAITS = {
    "register read": lambda device, kernel, buffer: device.registers.read(COUNT),
    "register write": lambda device, kernel, buffer: device.registers.write(COUNT, 1),
    "write": lambda device, kernel, buffer: buffer.write(noise(buffer.size, np.uint32)),
    "read": lambda device, kernel, buffer: buffer.read(),
    "future": lambda device, kernel, buffer: buffer.read_async().result(),
    "run": lambda device, kernel, buffer: kernel(source=buffer, result=buffer),
    "load": lambda device, kernel, buffer: device.load("add_one"),
    "reset": lambda device, kernel, buffer: device.reset(),
}


@pytest.mark.parametrize("wait", WAITS)
def test_a_wait_on_a_frozen_node(target, device, add_one, wait):
    buffer = device.allocate(1 << 20, np.uint32)
    with target.stopped(), ended_by_ctrl_c():
        WAITS[wait](device, add_one, buffer)
    check_add_one(device)


def test_opening_and_discovery(target):
    path = target.proxy()
    with path.holding(everything):
        with ended_by_ctrl_c():
            target.open_at(path.address)
        with ended_by_ctrl_c():
            isof.discover(path.address)


def test_waiting_for_a_lease(pool):
    with pool.lease():
        with ended_by_ctrl_c():
            pool.lease_many(2)
        # The abandoned request must not keep its place in the queue.
        check_add_one(pool.lease(timeout=0))
