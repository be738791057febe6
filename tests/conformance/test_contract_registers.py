"""Register access and the Vitis control registers."""

import numpy as np
import pytest
from harness.jobs import (
    AP_DONE,
    AP_IDLE,
    AP_START,
    AUTO_RESTART,
    CONTROL,
    COUNT,
    INTERRUPT_STATUS,
    RESULT,
    SOURCE,
    arm_in_place,
)
from harness.proxy import everything
from harness.waiting import eventually

import isof

pytestmark = pytest.mark.usefixtures("add_one")


def test_a_register_holds_all_32_bits(device):
    for value in (1, 0x8000_0000, 0x1234_5678, 0xFFFF_FFFF, 0):
        device.registers.write(COUNT, value)
        assert device.registers.read(COUNT) == value


def test_many_accesses_keep_their_order_across_frames(device):
    offsets = [SOURCE, RESULT, COUNT]
    device.registers.write_many([(offsets[value % 3], value) for value in range(999)])
    assert device.registers.read_many(offsets * 333) == [996, 997, 998] * 333
    assert device.registers.read_many([]) == []


def test_names_and_offsets_reach_the_same_registers(device, add_one):
    add_one.registers["source"] = 0x1_0000_0040
    device.registers.write(COUNT, 7)
    assert device.registers.read_many([SOURCE, SOURCE + 4]) == [0x40, 1]
    assert add_one.registers["count"] == 7


def test_writes_with_no_reply_arrive_in_order(device):
    for value in range(300):
        device.registers.write(COUNT, value, reply=False)
    assert device.registers.read(COUNT) == 299


def test_a_write_with_no_reply_waits_for_nothing_and_survives_loss(target, device):
    device.close()
    device, path = target.open_impaired()
    device.load("add_one")
    with path.holding(everything):
        device.registers.write(COUNT, 5, reply=False)
        eventually(lambda: path.held)
    assert device.registers.read(COUNT) == 5


def test_a_kernel_runs_by_start_and_polled_done(device):
    buffer = device.to_device(np.arange(16, dtype=np.uint32))
    arm_in_place(device, buffer)
    assert device.registers.read(CONTROL) == AP_IDLE
    device.registers.write(CONTROL, AP_START)
    eventually(lambda: device.registers.read(CONTROL) & AP_DONE)
    assert device.registers.read(CONTROL) == AP_IDLE
    assert buffer.read().tolist() == list(range(1, 17))


def test_auto_restart_runs_until_it_is_cleared(device):
    buffer = device.to_device(np.zeros(1, np.uint32))
    arm_in_place(device, buffer)
    device.registers.write(CONTROL, AP_START | AUTO_RESTART)
    eventually(lambda: buffer.read()[0] >= 3)
    device.registers.write(CONTROL, 0)
    eventually(lambda: device.registers.read(CONTROL) & AP_IDLE)
    assert buffer.read() == buffer.read()


def test_interrupt_status_toggles_on_write(device):
    for expected in (1, 0):
        device.registers.write(INTERRUPT_STATUS, 1)
        assert device.registers.read(INTERRUPT_STATUS) == expected


def test_a_missing_register_is_an_error_that_the_lease_survives(device):
    with pytest.raises(isof.AccessError, match=r"0x7ffffc; the accesses before it were made"):
        device.registers.write_many([(COUNT, 1), (0x7F_FFFC, 2), (COUNT, 3)])
    assert device.registers.read(COUNT) == 1


def test_a_failed_write_with_no_reply_is_reported_by_the_next_call(device):
    device.registers.write(0x7F_FFFC, 1, reply=False)
    with pytest.raises(isof.AccessError, match=r"0x7ffffc.*asked for no reply"):
        device.registers.read(COUNT)
    assert device.registers.read(COUNT) == 0
