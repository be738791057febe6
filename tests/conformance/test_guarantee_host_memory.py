"""Guarantee 4: once an operation is over, nothing touches the caller's memory."""

import numpy as np
import pytest
from harness.jobs import bulk_bytes, noise
from harness.proxy import from_node, to_node
from harness.waiting import PATIENCE_S, ended_by_ctrl_c, eventually

import isof

REUSED = 0xEE


def carries_data(packet):
    return from_node(packet) and len(packet.data) > 256


@pytest.fixture
def remote(target):
    target.require_data_in_packets()
    return target


@pytest.mark.parametrize("step", [1, 2], ids=["contiguous", "strided"])
def test_late_packets_spare_the_array_of_a_cancelled_read(remote, step):
    device, path = remote.open_impaired()
    data = noise(bulk_bytes(device))
    buffer = device.to_device(data)
    out = np.empty(step * data.size, np.uint8)[::step]
    with path.holding(carries_data):
        read = buffer.read_async(out)
        eventually(lambda: path.held)
        assert read.cancel()
        out[:] = REUSED
    path.release()
    assert np.array_equal(buffer.read(), data)
    assert (out == REUSED).all()


def test_late_packets_spare_the_array_of_an_interrupted_read(remote):
    device, path = remote.open_impaired()
    data = noise(bulk_bytes(device))
    buffer = device.to_device(data)
    out = np.full(data.size, REUSED, np.uint8)
    with path.holding(carries_data), ended_by_ctrl_c(once=lambda: path.held):
        buffer.read(out)
    path.release()
    assert np.array_equal(buffer.read(), data)
    assert (out == REUSED).all()


def test_late_packets_spare_the_array_of_a_finished_read(remote):
    device, path = remote.open_impaired()
    buffer = device.to_device(noise(bulk_bytes(device)))
    with path.holding(carries_data):
        read = buffer.read_async()
        eventually(lambda: path.held)
    out = read.result(PATIENCE_S)
    out[:] = REUSED
    path.release()
    buffer.read()
    assert (out == REUSED).all()


def test_late_packets_spare_the_array_of_a_failed_read(remote):
    device, path = remote.open_impaired()
    buffer = device.to_device(noise(bulk_bytes(device)))
    out = np.full(buffer.size, REUSED, np.uint8)
    with path.holding(carries_data):
        read = buffer.read_async(out)
        eventually(lambda: path.held)
        device.close()
    path.release()
    assert isinstance(read.exception(PATIENCE_S), isof.LeaseEndedError)
    assert (out == REUSED).all()


def test_a_cancelled_write_is_not_resent_from_its_reused_array(target):
    device, path = target.open_impaired()
    array = np.ones(bulk_bytes(device), np.uint8)
    buffer = device.allocate(array.size, np.uint8)
    with path.holding(to_node):
        write = buffer.write_async(array)
        eventually(lambda: path.held)
        assert write.cancel()
        array[:] = REUSED
    assert REUSED not in buffer.read()
    buffer.write(noise(array.size))
    path.release()
    assert np.array_equal(buffer.read(), noise(array.size))
