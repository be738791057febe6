"""Sizes and addresses that don't fit 32 bits."""

import re
from pathlib import Path

import numpy as np
import pytest

import isof

SIZE_BYTES = (4 << 30) + (1 << 20)
CHUNK_WORDS = 1 << 20


@pytest.mark.slow
def test_one_transfer_and_a_run_past_4_gib():
    available_kib = int(re.search(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())[1])
    if available_kib < 10 << 20:
        pytest.skip("needs 10 GiB of free memory")
    words = np.arange(SIZE_BYTES // 4, dtype=np.uint32)
    with isof.embedded(memory=SIZE_BYTES) as pool, pool.lease(path="network") as device:
        buffer = device.to_device(words)
        device.load("add_one")(source=buffer[-1:], result=buffer[-1:])
        words[:] = 0
        buffer.read(words)
    words[-1] -= 1
    for start in range(0, words.size, CHUNK_WORDS):
        chunk = words[start : start + CHUNK_WORDS]
        assert np.array_equal(chunk, np.arange(start, start + chunk.size, dtype=np.uint32)), start
