"""What a closed connection keeps while something still refers to it."""

from pathlib import Path

import pytest
from harness.jobs import check_add_one

import isof


def descriptors():
    return len(list(Path("/proc/self/fd").iterdir()))


@pytest.mark.parametrize("protocol", ["irdma", "idma"])
def test_closed_devices_hold_no_descriptors(target, protocol):
    closed = []
    before = descriptors()
    for _ in range(10):
        with isof.open(target.address, key_file=target.key_file, protocol=protocol) as device:
            check_add_one(device, 64)
        closed.append(device)
    assert descriptors() <= before
    assert all(device.counters()["packets_sent"] for device in closed)
    with pytest.raises(isof.LeaseEndedError, match="closed"):
        closed[0].registers.read(0)
