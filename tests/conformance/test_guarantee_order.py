"""Guarantee 1: operations take effect as if run in the order submitted."""

import random

import numpy as np
import pytest
from harness.jobs import AP_START, CONTROL, arm_in_place, bulk_bytes, noise
from harness.proxy import at_random
from harness.waiting import PATIENCE_S


@pytest.mark.parametrize("seed", [1, 2])
def test_a_random_queue_of_overlapping_operations_matches_a_model(device, add_one, seed):
    dice = random.Random(seed)
    model = noise(min(bulk_bytes(device) // 4, 8192), np.uint32)
    buffer = device.to_device(model)
    expectations = []
    for step in range(120):
        part = slice(*sorted(dice.sample(range(model.size + 1), 2)))
        view = buffer[part]
        match dice.choice(["write", "read", "run"]):
            case "write":
                model[part] = data = noise(view.size, np.uint32, step)
                expectations.append((view.write_async(data), None))
            case "read":
                expectations.append((view.read_async(), model[part].copy()))
            case "run":
                model[part] += 1
                expectations.append((add_one.start(source=view, result=view), None))
    for step, (future, expected) in enumerate(expectations):
        assert np.array_equal(future.result(PATIENCE_S), expected), f"step {step}"
    assert np.array_equal(buffer.read(), model)


def test_a_start_through_the_registers_sees_an_unfinished_write(device, add_one):
    data = noise(bulk_bytes(device) // 4, np.uint32)
    buffer = device.allocate(data.size, np.uint32)
    arm_in_place(device, buffer)
    buffer.write_async(data)
    device.registers.write(CONTROL, AP_START, reply=False)
    device.interrupts.wait(PATIENCE_S)
    assert np.array_equal(buffer.read(), data + 1)


def test_a_load_waits_for_the_runs_before_it(device, add_one):
    buffer = device.to_device(np.zeros(bulk_bytes(device) // 4, np.uint32))
    runs = [add_one.start(source=buffer, result=buffer) for _ in range(5)]
    device.load("add_one")
    assert [run.exception(PATIENCE_S) for run in runs] == [None] * 5
    assert (buffer.read() == 5).all()


def test_late_packets_of_an_earlier_write_do_not_undo_a_later_one(target):
    device, path = target.open_impaired()
    size = min(bulk_bytes(device), 1 << 15)
    buffer = device.allocate(size, np.uint8)
    with path.holding(at_random(0.3)):
        for seed in range(4):
            buffer.write(noise(size, seed=seed))
    buffer.write(noise(size, seed=9))
    path.release()
    assert np.array_equal(buffer.read(), noise(size, seed=9))
