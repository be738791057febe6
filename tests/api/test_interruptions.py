"""Cancels, Ctrl-C and callbacks at awkward moments."""

import random
import sys
import threading

import numpy as np
import pytest
from harness.programs import Program
from harness.proxy import everything
from harness.waiting import PATIENCE_S, eventually

import isof

# Each round is interrupted at another point. It prints nothing unless something is wrong.
INTERRUPTED = """
    import random, signal, time
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    dice = random.Random(1)
    with isof.embedded(nodes=2) as pool, pool.lease_many(2, path="network") as (one, other):
        large, small = one.to_device(np.ones(4 << 20, np.uint32)), one.to_device(b"abc")
        there = other.allocate(3, np.uint8)
        small.copy_to(there)
        for _ in range(150):
            future = None
            try:
                signal.setitimer(signal.ITIMER_REAL, dice.uniform(1e-5, 5e-4))
                {}
            except KeyboardInterrupt:
                pass
            if future:
                future.cancel()
            assert bytes(small.read_async().result(20)) == bytes(there.read_async().result(20))
"""


@pytest.mark.parametrize(
    "work", ["future = large.read_async(); time.sleep(1)", "while True: small.copy_to(there)"]
)
def test_ctrl_c_at_any_moment_leaves_the_devices_sound(work):
    with Program.from_source(INTERRUPTED.format(work)) as program:
        program.finish()


@pytest.mark.parametrize("path", ["network", "local"])
def test_cancels_in_any_order_give_right_results_or_errors(pool, path):
    dice = random.Random(1)
    with pool.lease(path=path) as device:
        kernel = device.load("add_one")
        source, result = (device.allocate(200_000, np.uint32) for _ in range(2))
        for value in range(300):
            futures = [
                source.write_async(np.full(source.shape, value, np.uint32)),
                kernel.start(source=source, result=result),
                read := result.read_async(),
            ]
            for future in dice.sample(futures, dice.randint(0, 3)):
                future.cancel()
            if not read.cancelled() and not read.exception(PATIENCE_S):
                assert (read.result() == value + 1).all()


def test_a_callback_may_wait_for_a_copy(device):
    here, there = device.allocate(1 << 22, np.uint8), device.allocate(1 << 22, np.uint8)
    copied = threading.Event()
    future = here.write_async(np.ones(here.shape, np.uint8))
    future.add_done_callback(lambda _: (here.copy_to(there), copied.set()))
    assert copied.wait(PATIENCE_S)
    assert there.read().all()


def test_many_waiting_callbacks_all_run_even_after_one_that_exits(device):
    here, there = device.allocate(4, np.uint8), device.allocate(4, np.uint8)
    copies = []
    device.allocate(1 << 24, np.uint8).read_async().add_done_callback(lambda _: sys.exit())
    for _ in range(400):
        here.write_async(bytes(4)).add_done_callback(lambda _: copies.append(here.copy_to(there)))
    eventually(lambda: len(copies) == 400)


def test_a_short_run_vouches_only_for_what_it_wrote(target):
    device, path = target.open_impaired()
    kernel = device.load("add_one")
    source, result = device.allocate(4, np.uint32), device.allocate(4, np.uint32)
    with path.holding(everything):
        source.read_async()  # What follows stays on the host behind it.
        write = source.write_async(np.ones(4, np.uint32))
        kernel.start(source=source, result=result)
        assert write.cancel()
    kernel(source=source, result=result, count=1)
    assert result[:1].read() == 1
    with pytest.raises(isof.CancelledError, match="nothing was read"):
        result.read()


@pytest.mark.parametrize(
    ("make", "wording"),
    [(lambda buffer: buffer, "copy_to"), (lambda _: np.ma.masked_less(np.arange(4), 2), "filled")],
)
def test_what_only_looks_like_an_array_is_refused(device, make, wording):
    with pytest.raises(isof.ArgumentError, match=wording):
        device.to_device(make(device.allocate(4, np.int64)))
