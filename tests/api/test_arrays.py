"""Any array or buffer-protocol object goes to a device and back."""

import array
import mmap
import tracemalloc

import numpy as np
import pytest
from harness.jobs import noise

import isof

GRID = np.arange(24, dtype=np.int32).reshape(4, 6)
PADDED = np.dtype([("tag", "u1"), ("weight", "<f8")], align=True)
ARRAYS = {
    "contiguous": GRID,
    "strided": GRID[::2, 1::2],
    "reversed": GRID[::-1],
    "broadcast": np.broadcast_to(GRID[0], (3, 6)),
    "read-only": np.frombuffer(GRID.tobytes(), np.int32),
    "unaligned": np.frombuffer(b"." + GRID.tobytes(), np.int32, offset=1),
    "fortran": np.asfortranarray(GRID),
    "big-endian": GRID.astype(">i4"),
    "structured": np.array([(1, 2.5), (3, 4.5)], PADDED),
    "mixed-endian": np.array([(1, 2), (3, 4)], [("big", ">u2"), ("little", "<u4")]),
    "0-d": np.array(2.5),
    "0-d big-endian": np.array(7, ">u2"),
    "empty": np.empty((0, 3), np.float32),
    "bool": GRID % 2 == 0,
    "complex": GRID * 1j,
    "text": np.array(["one", "three"]),
    "dates": np.array(["2020-02-29"], "datetime64[D]"),
}


def mapped(content):
    memory = mmap.mmap(-1, len(content))
    memory.write(content)
    return memory


WRITABLE = {
    "bytearray": bytearray,
    "memoryview": lambda content: memoryview(bytearray(content)),
    "array": lambda content: array.array("I", content),
    "mmap": mapped,
}


@pytest.mark.parametrize("name", ARRAYS)
def test_an_array_comes_back_equal(device, name):
    result = device.to_device(ARRAYS[name]).read()
    assert result.dtype == ARRAYS[name].dtype.newbyteorder("<")
    assert np.array_equal(result, ARRAYS[name])


@pytest.mark.parametrize("name", ARRAYS)
def test_out_is_filled_in_its_own_layout(device, name):
    out = np.zeros_like(ARRAYS[name])
    assert device.to_device(ARRAYS[name]).read(out) is out
    assert np.array_equal(out, ARRAYS[name])


def test_a_strided_out_keeps_what_lies_between(device):
    backing = np.full(6, 9, np.uint8)
    device.to_device(b"\1\2\3").read(backing[::2])
    assert backing.tolist() == [1, 9, 2, 9, 3, 9]


def test_a_kernel_sees_numbers_in_row_order_whatever_the_host_layout(device, add_one):
    buffer = device.to_device(np.asfortranarray(GRID.astype(">u4")))
    add_one(source=buffer, result=buffer, count=6)
    assert np.array_equal(buffer.read(), GRID + np.array([[1], [0], [0], [0]]))


@pytest.mark.parametrize("make", [bytes, *WRITABLE.values()], ids=["bytes", *WRITABLE])
def test_a_buffer_protocol_object_is_written(device, make):
    buffer = device.allocate(2, np.uint32)
    buffer.write(make(b"8 bytes\0"))
    assert buffer.read().tobytes() == b"8 bytes\0"
    assert device.to_device(make(b"8 bytes\0")).read().tobytes() == b"8 bytes\0"


@pytest.mark.parametrize("name", WRITABLE)
def test_a_buffer_protocol_object_is_read_into(device, name):
    out = WRITABLE[name](bytes(8))
    device.to_device(np.frombuffer(b"8 bytes!", np.uint32)).read(out)
    assert bytes(out) == b"8 bytes!"


@pytest.mark.parametrize(
    "out", [bytes(4), [0] * 4, ARRAYS["read-only"]], ids=["bytes", "list", "array"]
)
def test_an_out_that_cannot_be_filled_is_refused(device, out):
    with pytest.raises(isof.ArgumentError, match="`out` must be a writable array"):
        device.to_device(out).read(out)


@pytest.mark.parametrize("make", [np.asarray, bytearray], ids=["array", "bytearray"])
def test_contiguous_data_is_not_copied_on_the_host(device, make):
    data = make(noise(8 << 20))
    tracemalloc.start()
    try:
        buffer = device.to_device(data)
        buffer.write_async(data).result()
        buffer.read(data)
        buffer.read_async(data).result()
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 1 << 20


def test_slices_share_their_buffers_memory(device):
    buffer = device.to_device(GRID)
    buffer[1:3][-1][2:4].write(np.array([-1, -2], np.int32))
    expected = GRID.copy()
    expected[2, 2:4] = -1, -2
    assert np.array_equal(buffer.read(), expected)
    assert np.array_equal(buffer.reshape(24)[-10:].read(), expected.ravel()[-10:])
