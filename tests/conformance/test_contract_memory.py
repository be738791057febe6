"""Memory, and guarantee 3: a finished transfer has moved its bytes."""

import numpy as np
import pytest
from harness.jobs import bulk_bytes, check_add_one, noise
from harness.proxy import from_node, to_node
from harness.waiting import PATIENCE_S, eventually


def test_the_device_is_reached_as_the_target_says(target, device):
    for quality in ("path", "protocol", "sealed"):
        assert getattr(device, quality) == getattr(target, quality)


def test_any_size_and_alignment_changes_just_its_bytes(device):
    model = noise(min(bulk_bytes(device), 1 << 17))
    buffer = device.to_device(model)
    # The payload of a full packet lies somewhere just under the MTU.
    edges = [device.mtu // 64 * 64 - 64 * back + off for back in (1, 2, 3) for off in (-1, 0, 1)]
    sizes = [0, 1, 2, 3, 4, 5, 63, 64, 65, 511, 513, *edges, model.size - 70]
    for seed, size in enumerate(size for size in sizes if size <= model.size - 70):
        start = (0, 1, 2, 3, 63)[seed % 5]
        part = slice(start, start + size)
        model[part] = noise(size, seed=seed + 1)
        buffer[part].write(model[part])
        assert np.array_equal(buffer[part].read(), model[part]), part
        assert np.array_equal(buffer[: part.stop + 7].read(), model[: part.stop + 7]), part


def test_both_ends_of_memory_are_usable(device):
    whole = device.allocate(device.memory_bytes, np.uint8)
    whole[:3].write(b"abc")
    whole[-3:].write(b"xyz")
    assert (bytes(whole[:3].read()), bytes(whole[-3:].read())) == (b"abc", b"xyz")


@pytest.mark.slow
def test_a_transfer_larger_than_any_window_finishes_and_so_does_its_repeat(device):
    for _ in range(2):
        check_add_one(device, min(device.memory_bytes // 2, 8 << 20))


def test_a_write_is_not_finished_while_a_packet_is_missing(target):
    device, path = target.open_impaired()
    data = noise(bulk_bytes(device))
    buffer = device.allocate(data.size, np.uint8)
    with path.holding(to_node):
        write = buffer.write_async(data)
        eventually(lambda: path.held)
        assert not write.done()
    write.result(PATIENCE_S)
    assert np.array_equal(buffer.read(), data)


def test_a_read_is_not_finished_while_a_packet_is_missing(target):
    device, path = target.open_impaired()
    data = noise(bulk_bytes(device))
    buffer = device.to_device(data)
    with path.holding(from_node):
        read = buffer.read_async()
        eventually(lambda: path.held)
        assert not read.done()
    assert np.array_equal(read.result(PATIENCE_S), data)
