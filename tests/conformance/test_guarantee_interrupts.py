"""Guarantee 5: interrupts are not lost, and waiting for one doesn't poll."""

import numpy as np
import pytest
from harness.jobs import (
    AP_DONE,
    AP_START,
    CONTROL,
    GLOBAL_INTERRUPT_ENABLE,
    INTERRUPT_STATUS,
    arm_in_place,
)
from harness.proxy import from_node, to_node
from harness.waiting import PATIENCE_S, eventually

import isof


def arm(device):
    device.load("add_one")
    arm_in_place(device, device.allocate(1, np.uint32))


def run_to_done(device):
    device.registers.write(CONTROL, AP_START)
    eventually(lambda: device.registers.read(CONTROL) & AP_DONE)


def test_interrupts_that_nobody_waited_for_are_each_kept_once(device):
    arm(device)
    for _ in range(20):
        run_to_done(device)
        device.registers.write(INTERRUPT_STATUS, 1)
    assert [device.interrupts.wait(PATIENCE_S) for _ in range(20)] == list(range(1, 21))
    with pytest.raises(isof.DeadlineError):
        device.interrupts.wait(timeout=0.02)


def test_a_masked_interrupt_comes_when_it_is_enabled(device):
    arm(device)
    device.registers.write(GLOBAL_INTERRUPT_ENABLE, 0)
    run_to_done(device)
    with pytest.raises(isof.DeadlineError):
        device.interrupts.wait(timeout=0.02)
    device.registers.write(GLOBAL_INTERRUPT_ENABLE, 1)
    assert device.interrupts.wait(PATIENCE_S) == 1


def test_an_interrupt_whose_packets_are_lost_still_comes(target):
    device, path = target.open_impaired()
    arm(device)
    with path.holding(from_node):
        device.registers.write(CONTROL, AP_START, reply=False)
        eventually(lambda: len(path.held) >= 6)
    assert device.interrupts.wait(PATIENCE_S) == 1


def test_reporting_an_earlier_failure_does_not_use_up_an_interrupt(device):
    arm(device)
    run_to_done(device)
    device.registers.write(0x7F_FFFC, 1, reply=False)
    # This queues behind the write, so the failure is known by the time it ends.
    device.allocate(1, np.uint8).read_async().exception(PATIENCE_S)
    with pytest.raises(isof.AccessError, match="asked for no reply"):
        device.interrupts.wait(PATIENCE_S)
    assert device.interrupts.wait(timeout=2) == 1


@pytest.mark.slow
def test_waiting_sends_only_keep_alives(target):
    device, path = target.open_impaired()
    arm(device)
    path.seen.clear()
    with pytest.raises(isof.DeadlineError):
        device.interrupts.wait(timeout=1)
    assert sum(map(to_node, path.seen)) < 25
