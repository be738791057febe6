"""Copies from node to node, and chains of runs and copies."""

import random

import numpy as np
import pytest
from harness.jobs import bulk_bytes, noise, traffic_bytes
from harness.proxy import Impairment, is_handshake, to_node
from harness.waiting import PATIENCE_S, eventually

import isof


def room(*devices):
    return min(map(bulk_bytes, devices))


def await_arrival(device, path):
    """Until the proxy has all that the host has sent so far."""
    sent = device.counters()["packets_sent"]
    eventually(lambda: sum(each.to_node and not is_handshake(each) for each in path.seen) >= sent)


def test_any_size_and_alignment_changes_just_its_bytes(device, other):
    data = noise(min(room(device, other), 1 << 16))
    model = noise(data.size, seed=1)
    source, destination = device.to_device(data), other.to_device(model)
    for step, size in enumerate([0, 1, 3, 64, 65, 1409, data.size - 70]):
        start, to = (0, 1, 2, 63)[step % 4], (3, 0, 61)[step % 3]
        source[start : start + size].copy_to(destination[to : to + size])
        model[to : to + size] = data[start : start + size]
        assert np.array_equal(destination.read(), model), size
    assert np.array_equal(source.read(), data)


def test_a_copy_within_a_device_may_overlap_itself(device):
    model = noise(min(bulk_bytes(device), 1 << 16))
    buffer = device.to_device(model)
    for source, to in ((np.s_[:-5], np.s_[5:]), (np.s_[67:], np.s_[:-67])):
        buffer[source].copy_to(buffer[to])
        model[to] = model[source].copy()
        assert np.array_equal(buffer.read(), model)


def test_the_bytes_do_not_pass_the_host(target, device, other):
    target.require_data_in_packets()
    data = noise(room(device, other))
    source, destination = device.to_device(data), other.allocate(data.size, np.uint8)
    before = traffic_bytes(device, other)
    source.copy_to(destination)
    assert traffic_bytes(device, other) - before < data.size
    assert np.array_equal(destination.read(), data)


def test_a_random_queue_on_two_devices_matches_a_model(device, other):
    dice = random.Random(1)
    words = min(room(device, other) // 4, 4096)
    models = [noise(words, np.uint32, seed) for seed in (1, 2)]
    kernels = [each.load("add_one") for each in (device, other)]
    buffers = [device.to_device(models[0]), other.to_device(models[1])]
    expectations = []
    for step in range(80):
        here, there = dice.randrange(2), dice.randrange(2)
        size = dice.randint(1, words)
        part, to = (np.s_[at : at + size] for at in dice.choices(range(words - size + 1), k=2))
        view = buffers[here][part]
        match dice.choice(["write", "read", "run", "copy", "copy"]):
            case "write":
                models[here][part] = data = noise(size, np.uint32, step)
                expectations.append((view.write_async(data), None))
            case "read":
                expectations.append((view.read_async(), models[here][part].copy()))
            case "run":
                models[here][part] += 1
                expectations.append((kernels[here].start(source=view, result=view), None))
            case "copy":
                models[there][to] = models[here][part].copy()
                expectations.append((view.copy_to_async(buffers[there][to]), None))
    for step, (future, expected) in enumerate(expectations):
        assert np.array_equal(future.result(PATIENCE_S), expected), f"step {step}"
    assert all(map(np.array_equal, (buffer.read() for buffer in buffers), models))


def test_a_chain_needs_nothing_from_the_host_between_its_steps(target):
    if target.protocol == "idma":
        pytest.skip("iDMA has one command under way at a time, so the host starts each step")
    target.require_data_in_packets()
    ends = (target, target.second())
    near, far = (end.proxy(Impairment(), shared=True) for end in ends)
    device, other = ends[0].open_at(near.address), ends[1].open_at(far.address)
    host = far.seen[-1].host
    first, second = device.load("add_one"), other.load("add_one")
    here, there = device.to_device(np.arange(64, dtype=np.uint32)), other.allocate(64, np.uint32)

    with near.holding(to_node), far.holding(lambda packet: packet.to_node and packet.host == host):
        first.start(source=here, result=here)
        here.copy_to_async(there)
        second.start(source=there, result=there)
        read = there.read_async()
        # These were all sent before any step ran. Nothing later gets through.
        await_arrival(device, near)
        await_arrival(other, far)
        early = [(path, packet) for path in (far, near) for packet in list(path.held)]
        for path, packet in early:
            path.send(packet)
        assert read.result(PATIENCE_S).tolist() == list(range(2, 66))


def test_a_copy_to_an_ended_lease_is_refused_and_spares_the_next(target, device, other):
    source, destination = device.to_device(b"secret"), other.allocate(6, np.uint8)
    other.close()
    successor = target.second().open().allocate(6, np.uint8)
    with pytest.raises(isof.LeaseEndedError):
        source.copy_to(destination)
    assert not successor.read().any()
    source.copy_to(successor)
    assert bytes(successor.read()) == b"secret"
