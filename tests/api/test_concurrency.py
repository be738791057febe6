"""One device under threads and asyncio."""

import asyncio
import concurrent.futures
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness.jobs import AP_START, CONTROL, arm_in_place, noise
from harness.waiting import PATIENCE_S

import isof


def test_threads_share_a_device(device, add_one):
    def work(seed):
        for size in (1, 1000, 50_000) * 4:
            numbers = noise(size, np.uint32, seed)
            with device.to_device(numbers) as buffer:
                add_one(source=buffer, result=buffer)
                add_one.start(source=buffer, result=buffer)
                assert np.array_equal(buffer.read_async().result(PATIENCE_S), numbers + 2)

    with ThreadPoolExecutor(6) as threads:
        list(threads.map(work, range(6)))


def test_a_waiting_thread_blocks_no_other(device, add_one):
    with ThreadPoolExecutor(1) as threads:
        wait = threads.submit(device.interrupts.wait, PATIENCE_S)
        arm_in_place(device, device.to_device(noise(1000, np.uint32)))
        device.registers.write(CONTROL, AP_START)
        assert wait.result() == 1


def test_closing_wakes_every_waiting_thread(device, add_one):
    with ThreadPoolExecutor(3) as threads:
        waits = [threads.submit(device.interrupts.wait, PATIENCE_S) for _ in range(3)]
        assert not concurrent.futures.wait(waits, timeout=0.05).done
        device.close()
    assert [type(wait.exception()) for wait in waits] == [isof.LeaseEndedError] * 3


def test_coroutines_share_a_device(device, add_one):
    async def work(seed):
        buffer = device.allocate(1000, np.uint32)
        await buffer.write_async(noise(1000, np.uint32, seed))
        await add_one.start(source=buffer, result=buffer)
        return await buffer.read_async()

    async def main():
        return await asyncio.gather(*map(work, range(8)))

    for seed, result in enumerate(asyncio.run(main())):
        assert np.array_equal(result, noise(1000, np.uint32, seed) + 1)


def test_an_asyncio_timeout_cancels_the_transfer(target, device):
    buffer = device.to_device(b"data")
    out = bytearray(4)

    async def main():
        await asyncio.wait_for(buffer.read_async(out), 0.05)

    with target.stopped(), pytest.raises(TimeoutError):
        asyncio.run(main())
    assert (bytes(buffer.read()), out) == (b"data", bytes(4))


def test_a_callback_may_use_the_device(device):
    buffer = device.allocate(4, np.uint8)
    seen = concurrent.futures.Future()
    buffer.write_async(b"data").add_done_callback(lambda _: seen.set_result(buffer.read()))
    assert bytes(seen.result(PATIENCE_S)) == b"data"


def test_a_finished_future_is_not_cancelled(device):
    read = device.to_device(b"data").read_async()
    assert concurrent.futures.wait([read], PATIENCE_S).done == {read}
    assert not read.cancel()
    assert bytes(read.result()) == b"data"


def test_a_dropped_array_and_future_still_get_written(target, device):
    buffer = device.allocate(1 << 23, np.uint8)
    with target.stopped():
        buffer.write_async(noise(buffer.size))
        gc.collect()
    assert np.array_equal(buffer.read(), noise(buffer.size))
