"""Guarantees 6 and 7: every wait ends, and its error names the node and the cause."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness.jobs import COUNT, check_add_one, noise
from harness.proxy import everything
from harness.waiting import PATIENCE_S, ended_by_ctrl_c, eventually, within

import isof
from isof._wire.codes import Opcode


def test_a_timeout_names_the_node(device, add_one):
    with pytest.raises(isof.DeadlineError, match=rf"{re.escape(device.address)}.*after 0\.02 s"):
        device.interrupts.wait(timeout=0.02)


def test_ctrl_c_ends_a_wait_and_the_device_carries_on(device, add_one):
    with ended_by_ctrl_c():
        device.interrupts.wait()
    check_add_one(device)


def test_closing_fails_what_is_unfinished_and_all_that_follows(target):
    device, path = target.open_impaired()
    buffer = device.allocate(64, np.uint8)
    with path.holding(lambda packet: packet.data[0] == Opcode.WRITE):
        write = buffer.write_async(noise(64))
        eventually(lambda: path.held)
        device.close()
    with pytest.raises(isof.LeaseEndedError, match="outcome of the write is unknown"):
        write.result(PATIENCE_S)
    with pytest.raises(isof.LeaseEndedError, match="the device is closed"):
        buffer.read()


@pytest.mark.slow
def test_every_kind_of_wait_reports_a_dead_node_within_five_seconds(target, device, add_one):
    written, read, counted = (device.allocate(16, np.uint32) for _ in range(3))
    waits = [
        lambda: written.write(noise(16, np.uint32)),
        read.read,
        lambda: read.read_async().result(),
        lambda: add_one(source=counted, result=counted),
        lambda: device.registers.read(COUNT),
        lambda: device.load("add_one"),
        device.interrupts.wait,
    ]
    target.kill()
    with within(5), ThreadPoolExecutor(len(waits)) as threads:
        errors = [call.exception() for call in [threads.submit(wait) for wait in waits]]
    for error in errors:
        assert isinstance(error, isof.UnreachableError)
        assert f"node {device.address}: it stopped answering" in str(error)


@pytest.mark.slow
def test_a_register_read_into_silence_is_an_error_of_unknown_outcome(target):
    device, path = target.open_impaired()
    device.load("add_one")
    with path.holding(everything), within(5), pytest.raises(isof.UnreachableError) as failure:
        device.registers.read(COUNT)
    assert "the outcome of the register access is unknown" in str(failure.value)
    path.release()  # With the farewell, the slot is free before its lease expires.


@pytest.mark.slow
def test_a_node_that_freezes_for_a_moment_costs_only_time(target, device):
    buffer = device.allocate(64, np.uint8)
    with target.stopped():
        write = buffer.write_async(noise(64))
        with pytest.raises(TimeoutError):
            write.result(timeout=1)
    assert np.array_equal(buffer.read(), noise(64))


@pytest.mark.slow
def test_a_restarted_node_is_reported_and_its_blank_memory_never_read(target, device):
    buffer = device.to_device(noise(64))
    target.restart()
    for _ in range(2):
        with pytest.raises(isof.RestartedError, match="restarted, and the device's memory is gone"):
            buffer.read()
    check_add_one(target.open())
