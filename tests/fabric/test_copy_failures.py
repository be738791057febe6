"""Copies that are cancelled, outlive a lease, or lose a node."""

import gc
import random
import time
from contextlib import contextmanager

import numpy as np
import pytest
from harness.jobs import check_add_one, check_copy, noise
from harness.targets import SoftwareTarget
from harness.waiting import PATIENCE_S, ended_by_ctrl_c, eventually, within

import isof
from isof._wire.codes import Opcode

ENDS = pytest.mark.parametrize("end", [0, 1], ids=["source", "destination"])


class Scene:
    """Two devices, with a proxy between their nodes."""

    def __init__(self, start_node):
        self.nodes = start_node(), start_node()
        self.path = self.nodes[1].proxy(shared=True)
        self.devices = self.nodes[0].open(), self.nodes[1].open_at(self.path.address)
        self._host = self.path.seen[-1].host
        self.data = noise(1 << 18)
        self.source = self.devices[0].to_device(self.data)
        self.destination = self.devices[1].allocate(self.data.size, np.uint8)

    def holding_data(self):
        return self.path.holding(
            lambda packet: packet.host != self._host and packet.data[0] == Opcode.WRITE
        )

    def cut(self):
        return self.path.holding(lambda packet: packet.host != self._host)

    @contextmanager
    def stuck_copy(self):
        with self.holding_data():
            copy = self.source.copy_to_async(self.destination)
            eventually(lambda: self.path.held)
            yield copy

    def check_carries_on(self):
        self.source.copy_to(self.destination)
        assert np.array_equal(self.destination.read(), self.data)


@pytest.fixture
def scene(start_node):
    return Scene(start_node)


def test_late_packets_of_a_cancelled_copy_change_nothing(scene):
    with scene.stuck_copy() as copy:
        assert copy.cancel()
        scene.destination.write(~scene.data)
    scene.path.release()
    assert np.array_equal(scene.destination.read(), ~scene.data)
    scene.check_carries_on()


def test_a_read_queued_behind_a_cancelled_copy_fails(scene):
    with scene.stuck_copy() as copy:
        read = scene.destination.read_async()
        assert copy.cancel()
        assert isinstance(read.exception(PATIENCE_S), isof.CancelledError)


def test_a_destination_can_be_read_right_after_a_cancel(scene):
    with scene.stuck_copy() as copy:
        assert copy.cancel()
        assert not scene.destination.read().any()


def test_a_copy_can_be_repeated_right_after_a_cancel(scene):
    with scene.stuck_copy() as copy:
        assert copy.cancel()
        repeat = scene.source.copy_to_async(scene.destination)
    repeat.result(PATIENCE_S)
    assert np.array_equal(scene.destination.read(), scene.data)


def test_a_cancel_also_ends_the_copies_that_the_node_had_queued_behind(scene):
    spare = scene.devices[1].allocate(scene.data.size, np.uint8)
    with scene.stuck_copy() as copy:
        later = scene.source.copy_to_async(spare)
        assert copy.cancel()
    assert isinstance(later.exception(PATIENCE_S), isof.CancelledError)
    assert not spare.read().any()


def test_cancels_at_any_moment_leave_both_devices_usable(pair):
    dice = random.Random(1)
    source, destination = (device.allocate(1 << 16, np.uint8) for device in pair)
    for turn in range(150):
        copy = source.copy_to_async(destination)
        time.sleep(dice.random() * 0.001)
        if not copy.cancel():
            copy.result(PATIENCE_S)
        source.write(data := noise(source.size, seed=turn))
        source.copy_to(destination)
        assert np.array_equal(destination.read(), data), turn


def test_ctrl_c_ends_a_copy(scene):
    with scene.holding_data(), ended_by_ctrl_c():
        scene.source.copy_to(scene.destination)
    scene.check_carries_on()


@ENDS
def test_a_reset_ends_a_copy(scene, end):
    with scene.stuck_copy() as copy:
        scene.devices[end].reset()
        assert isinstance(copy.exception(PATIENCE_S), isof.CancelledError)
    scene.check_carries_on()


@ENDS
def test_a_copy_after_a_lease_has_ended_names_that_node(scene, end):
    scene.devices[end].close()
    with pytest.raises(isof.LeaseEndedError, match=scene.devices[end].address):
        scene.source.copy_to(scene.destination)
    check_add_one(scene.devices[1 - end])


@ENDS
def test_a_lease_that_ends_during_a_copy_stops_it(scene, end):
    with scene.stuck_copy() as copy:
        scene.devices[end].close()
        error = copy.exception(PATIENCE_S)
        successor = scene.nodes[end].open().allocate(scene.data.size, np.uint8)
    assert isinstance(error, isof.LeaseEndedError)
    assert scene.devices[end].address in str(error)
    scene.path.release()
    assert not (successor if end else scene.destination).read().any()
    check_add_one(scene.devices[1 - end])


def test_a_queued_copy_keeps_its_source_leased(start_node):
    node, destination = start_node(), start_node().open().allocate(4 << 20, np.uint8)
    data = noise(destination.size)
    isof.open(node.address, key_file=node.key_file).to_device(data).copy_to_async(destination)
    gc.collect()
    assert np.array_equal(destination.read(), data)


@pytest.mark.slow
def test_a_short_outage_between_the_nodes_costs_only_time(scene):
    with scene.stuck_copy() as copy, scene.cut(), pytest.raises(TimeoutError):
        copy.result(timeout=2)
    copy.result(PATIENCE_S)
    assert np.array_equal(scene.destination.read(), scene.data)


@pytest.mark.slow
def test_a_long_outage_between_the_nodes_names_both_and_costs_no_lease(scene):
    with scene.stuck_copy() as copy, scene.cut(), within(6):
        error = copy.exception(PATIENCE_S)
    source, destination = (device.address for device in scene.devices)
    assert isinstance(error, isof.UnreachableError)
    assert f"node {destination} can't be reached from node {source}" in str(error)
    scene.check_carries_on()


@pytest.mark.slow
@ENDS
def test_a_dead_node_is_named_and_the_others_carry_on(start_node, end):
    doomed, survivor, bystander = (
        start_node(SoftwareTarget),
        start_node().open(),
        start_node().open(),
    )
    buffers = [survivor.allocate(64, np.uint8)]
    buffers.insert(end, doomed.open().allocate(64, np.uint8))
    doomed.kill()
    with within(6):
        copy = buffers[0].copy_to_async(buffers[1])
        check_add_one(bystander)
        assert not copy.done()
        error = copy.exception(PATIENCE_S)
    assert isinstance(error, isof.UnreachableError)
    assert str(error).startswith(f"node {doomed.address}")
    check_copy(survivor, bystander)
    check_copy(bystander, survivor)


@pytest.mark.slow
def test_a_restarted_destination_is_reported_and_stays_blank(start_node):
    node = start_node(SoftwareTarget)
    source, destination = start_node().open().to_device(b"old"), node.open().allocate(3, np.uint8)
    node.restart()
    successor = node.open().allocate(3, np.uint8)
    with pytest.raises((isof.RestartedError, isof.LeaseEndedError), match=node.address):
        source.copy_to(destination)
    assert not successor.read().any()
