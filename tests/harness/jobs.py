"""Small pieces of work for a device, through the public API."""

import numpy as np

# The Vitis control registers and add_one's arguments, stated apart from the product's own map.
CONTROL, GLOBAL_INTERRUPT_ENABLE, INTERRUPT_ENABLE, INTERRUPT_STATUS = 0x00, 0x04, 0x08, 0x0C
SOURCE, RESULT, COUNT = 0x10, 0x1C, 0x28
AP_START, AP_DONE, AP_IDLE, AUTO_RESTART = 0x01, 0x02, 0x04, 0x80


def noise(size, dtype=np.uint8, seed=0):
    content = np.random.default_rng(seed).bytes(size * np.dtype(dtype).itemsize)
    return np.frombuffer(bytearray(content), dtype)


def bulk_bytes(device):
    """Many packets where there is room for them; four such buffers always fit."""
    return min(device.memory_bytes // 4, 1 << 20) // 64 * 64


def check_add_one(device, size_bytes=None):
    """The main job."""
    numbers = noise((size_bytes or bulk_bytes(device)) // 4, np.uint32)
    kernel = device.load("add_one")
    with device.to_device(numbers) as source, device.allocate(numbers.shape, np.uint32) as result:
        kernel(source=source, result=result, count=numbers.size)
        assert np.array_equal(result.read(), numbers + 1)


def arm_in_place(device, buffer):
    """Set add_one up by hand to count `buffer` up and interrupt, short of starting it."""
    high, low = divmod(buffer.address, 1 << 32)
    addresses = {SOURCE: low, SOURCE + 4: high, RESULT: low, RESULT + 4: high}
    device.registers.write_many(
        addresses | {COUNT: buffer.size, GLOBAL_INTERRUPT_ENABLE: 1, INTERRUPT_ENABLE: 1}
    )


def traffic_bytes(*devices):
    """All that has passed between this host and the devices' nodes."""
    counters = [device.counters() for device in devices]
    return sum(each["bytes_sent"] + each["bytes_received"] for each in counters)


def check_copy(source, destination, size_bytes=None):
    data = noise(size_bytes or bulk_bytes(source), seed=source.counters()["packets_sent"])
    with source.to_device(data) as here, destination.allocate(data.size, np.uint8) as there:
        here.copy_to(there)
        assert np.array_equal(there.read(), data)
