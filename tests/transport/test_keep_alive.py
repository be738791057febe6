"""Leases last while their program lives, and no longer."""

import ctypes
import time

import pytest
from harness.jobs import check_add_one
from harness.programs import Program
from harness.waiting import within

import isof

HOLDER = """
    device = isof.open(sys.argv[1], key_file=sys.argv[2])
    buffer = device.to_device(b"kept")
    print("holding")
    input()
    try:
        print(bytes(buffer.read()).decode())
    except isof.IsofError as error:
        print(type(error).__name__, error)
"""


@pytest.fixture
def holder(target):
    """Another program, which holds the node's only slot."""
    with Program.from_source(HOLDER, target.address, target.key_file) as program:
        assert program.line() == "holding"
        yield program


def test_closing_frees_the_slot_at_once(target):
    for _ in range(20):
        with target.open() as device:
            assert not device.allocate(4, "uint8").read().any()
            device.to_device(b"used")


def test_a_program_that_ends_without_closing_frees_the_slot(target, holder):
    with pytest.raises(isof.BusyError, match="no slot is free"):
        target.open()
    assert holder.finish() == "kept"
    check_add_one(target.open())


@pytest.mark.slow
def test_a_lease_outlives_the_expiry_time_while_python_is_stuck(device):
    buffer = device.to_device(b"kept")
    ctypes.PyDLL(None).sleep(11)  # Unlike time.sleep, this keeps the GIL.
    assert bytes(buffer.read()) == b"kept"


@pytest.mark.slow
def test_a_program_stopped_for_five_seconds_carries_on(holder):
    with holder.stopped():
        time.sleep(5)
    assert holder.finish() == "kept"


@pytest.mark.slow
def test_a_silent_program_loses_its_lease_and_is_told_why(target, holder):
    with holder.stopped():
        with within(15):
            target.await_free_slot()
        successor = target.open().allocate(4, "uint8")
        assert not successor.read().any()
        successor.write(b"next")
    report = holder.finish()
    assert report.startswith("LeaseEndedError")
    assert "the lease expired after 10 s" in report
    assert bytes(successor.read()) == b"next"
