"""Guarantee 2: a register access, kernel start or image load runs exactly once."""

import numpy as np
from harness.jobs import AP_DONE, AP_START, CONTROL, COUNT, INTERRUPT_STATUS, arm_in_place
from harness.proxy import at_random, from_node
from harness.waiting import PATIENCE_S


def first_answers(count):
    """Losing these makes the host repeat a request that the node has already run."""
    left = iter(range(count))
    return lambda packet: from_node(packet) and next(left, None) is not None


def test_each_queued_run_happens_once(device, add_one):
    counter = device.to_device(np.zeros(1, np.uint32))
    runs = [add_one.start(source=counter, result=counter) for _ in range(300)]
    assert counter.read() == 300
    assert [run.exception(PATIENCE_S) for run in runs] == [None] * 300


def test_a_run_whose_answers_are_lost_happens_once(target):
    device, path = target.open_impaired()
    kernel = device.load("add_one")
    counter = device.to_device(np.zeros(1, np.uint32))
    for lost in (1, 2, 3):
        with path.holding(first_answers(lost)):
            kernel(source=counter, result=counter)
        assert counter.read() == lost


def test_a_write_whose_answers_are_lost_happens_once(target):
    device, path = target.open_impaired()
    device.load("add_one")
    # Each write toggles the bit, so a repeat shows.
    for lost in (1, 2, 3, 4):
        with path.holding(first_answers(lost)):
            device.registers.write(INTERRUPT_STATUS, 1)
        assert device.registers.read(INTERRUPT_STATUS) == lost % 2


def test_a_repeated_read_still_returns_the_done_bit_that_it_cleared(target):
    device, path = target.open_impaired()
    device.load("add_one")
    arm_in_place(device, device.allocate(1, np.uint32))
    device.registers.write(CONTROL, AP_START)
    device.interrupts.wait(PATIENCE_S)
    with path.holding(first_answers(3)):
        assert device.registers.read(CONTROL) & AP_DONE
    path.release()
    assert not device.registers.read(CONTROL) & AP_DONE


def test_late_packets_of_loads_do_not_load_again(target):
    device, path = target.open_impaired()
    with path.holding(at_random(0.4)):
        for _ in range(4):
            device.load("add_one")
    device.registers.write(COUNT, 7)
    path.release()
    assert device.registers.read(COUNT) == 7
