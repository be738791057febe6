"""`copy_to` when nothing is broken."""

import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness.jobs import check_copy, noise, traffic_bytes
from harness.proxy import Impairment
from harness.waiting import PATIENCE_S

import isof

MANNERS = {
    "sealed": {},
    "plain": {"plain": True},
    "idma": {"protocol": "idma"},
    "local": {"path": "local"},
}


@pytest.mark.parametrize(("here", "there"), list(itertools.combinations(MANNERS, 2)))
def test_devices_that_are_reached_differently_copy_both_ways(start_node, here, there):
    first, second = (start_node(**MANNERS[manner]).open() for manner in (here, there))
    check_copy(first, second)
    check_copy(second, first)


def test_sizes_around_each_edge_at_every_alignment(pair):
    data, model = noise(1 << 19), noise(1 << 19, seed=1)
    source, destination = pair[0].to_device(data), pair[1].to_device(model)
    edges = [1 << shift for shift in range(19)] + [pair[1].mtu // 64 * 64 - 64]
    for step, size in enumerate(edge + off for edge in edges for off in (-1, 0, 1)):
        start, to = step % 67, step * 5 % 64
        source[start : start + size].copy_to(destination[to : to + size])
        model[to : to + size] = data[start : start + size]
        assert np.array_equal(destination.read(), model), size


def test_the_whole_memory_moves_and_the_host_sees_under_a_hundredth(pair):
    data = noise(pair[0].memory_bytes)
    source, destination = pair[0].to_device(data), pair[1].allocate(data.size, np.uint8)
    before = traffic_bytes(*pair)
    source.copy_to(destination)
    assert [device.path for device in pair] == ["network"] * 2
    assert traffic_bytes(*pair) - before < data.size // 100
    assert np.array_equal(destination.read(), data)


def test_empty_buffers_scalars_and_rows(pair):
    here, there = pair
    for device in pair:
        here.allocate(0, np.uint32).copy_to(device.allocate((0, 3), np.uint32))
    whole = there.allocate(there.memory_bytes, np.uint8)
    here.allocate(0, np.uint8).copy_to(whole[len(whole) :])
    whole.free()
    table, copy = here.to_device(np.arange(6.0).reshape(2, 3)), there.allocate((2, 3), float)
    table[1].copy_to(copy[0])
    table[0][2].copy_to(copy[1][0])
    assert copy.read().tolist() == [[3, 4, 5], [2, 0, 0]]


@pytest.mark.parametrize("shift", [0, 1, 4096, 300_000])
def test_a_large_copy_within_a_device_may_overlap_either_way(pair, shift):
    model = noise(1 << 20)
    buffer = pair[0].to_device(model)
    low, high = np.s_[: model.size - shift], np.s_[shift:]
    for source, to in ((low, high), (high, low)):
        buffer[source].copy_to(buffer[to])
        model[to] = model[source].copy()
        assert np.array_equal(buffer.read(), model)


@pytest.mark.parametrize("host", ["127.0.0.1", "0.0.0.0"], ids=["one address", "any address"])
@pytest.mark.root
def test_two_slots_of_one_node(start_node, private_loopback, host):
    node = start_node(host=host, slots=2)
    port = node.address.rpartition(":")[2]
    first, second = (node.open_at(f"127.0.0.1:{port}") for _ in range(2))
    check_copy(first, second)
    check_copy(second, first)


def test_a_source_may_be_overwritten_or_freed_right_after_the_copy_is_queued(pair):
    data = noise(4 << 20)
    source, destination = pair[0].to_device(data), pair[1].allocate(data.size, np.uint8)
    copy = source.copy_to_async(destination)
    source.free()
    assert pair[0].to_device(~data).address == source.address
    assert np.array_equal(destination.read(), data)
    copy.result(PATIENCE_S)


@pytest.mark.parametrize("protocol", ["irdma", "idma"])
def test_threads_that_copy_in_every_direction_do_not_deadlock(start_node, protocol):
    devices = [start_node(protocol=protocol).open() for _ in range(3)]
    ways = list(itertools.product(devices, repeat=2))

    def copy_often(number):
        here, there = ways[number]
        source, destination = here.allocate(5000, np.uint8), there.allocate(5000, np.uint8)
        for turn in range(15):
            data = noise(5000, seed=100 * number + turn)
            source.write_async(data)
            source.copy_to_async(destination)
            assert np.array_equal(destination.read_async().result(PATIENCE_S), data)

    with ThreadPoolExecutor(len(ways)) as threads:
        list(threads.map(copy_often, range(len(ways))))


def test_hundreds_of_queued_copies_to_as_many_ranges(pair):
    data = noise(400 * 100).reshape(400, 100)
    source, destination = pair[0].to_device(data), pair[1].allocate(data.shape, np.uint8)
    copies = [source[row].copy_to_async(destination[row]) for row in range(len(data))]
    assert [copy.exception(PATIENCE_S) for copy in copies] == [None] * len(data)
    assert np.array_equal(destination.read(), data)


def test_many_nodes_gather_into_one_and_it_scatters_back(start_node):
    hub, *spokes = (start_node().open() for _ in range(11))
    data = noise(10 << 16).reshape(10, -1)
    parts = [spoke.to_device(row) for spoke, row in zip(spokes, data, strict=True)]
    table = hub.allocate(data.shape, np.uint8)
    for row, part in enumerate(parts):
        part.copy_to_async(table[row])
    for row, part in enumerate(reversed(parts)):
        table[row].copy_to_async(part)
    assert np.array_equal([part.read() for part in parts], data[::-1])


def test_a_smaller_mtu_between_the_nodes_is_found(start_node):
    narrow = start_node(impairment=Impairment(mtu=1280))
    check_copy(start_node().open(), narrow.open())


@pytest.mark.parametrize("plain", [(False, True), (True, False), (True, True)])
def test_the_bytes_travel_unsealed_only_if_both_devices_are_plain(start_node, plain):
    here, there = (start_node(plain=True) for _ in plain)
    path = there.proxy(shared=True)
    source = here.open_at(here.address, plain=plain[0]).to_device(b"legible " * 100)
    source.copy_to(there.open_at(path.address, plain=plain[1]).allocate(800, np.uint8))
    assert any(b"legible" in packet.data for packet in path.seen) == all(plain)


def test_a_copy_can_be_awaited(pair):
    source, destination = pair[0].to_device(b"async"), pair[1].allocate(5, np.uint8)

    async def copy():
        await source.copy_to_async(destination)
        return await destination.read_async()

    assert bytes(asyncio.run(copy())) == b"async"


@pytest.mark.parametrize(
    ("shape", "dtype", "wording"),
    [
        ((2, 4), np.int32, "holds int32, but the source holds uint32"),
        ((2, 3), np.uint32, r"shape \(2, 3\), but the source has \(2, 4\)"),
        ((4, 2), np.uint32, r"shape \(4, 2\), but the source has \(2, 4\)"),
    ],
)
def test_a_destination_that_does_not_fit_is_untouched(pair, shape, dtype, wording):
    destination = pair[1].allocate(shape, dtype)
    with pytest.raises(isof.ArgumentError, match=wording):
        pair[0].to_device(np.ones((2, 4), np.uint32)).copy_to(destination)
    assert not destination.read().any()


def test_only_live_buffers_can_be_copied(pair):
    live, freed = (device.allocate(4, np.uint8) for device in pair)
    freed.free()
    for source, destination in ((live, freed), (freed, live)):
        with pytest.raises(isof.ArgumentError, match="has been freed"):
            source.copy_to(destination)
    with pytest.raises(isof.ArgumentError, match="takes a buffer, not ndarray"):
        live.copy_to(np.zeros(4, np.uint8))
