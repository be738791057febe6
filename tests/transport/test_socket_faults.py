"""Hosts whose sockets promise more than they do."""

from contextlib import closing

import pytest
from harness.native import compile_library
from harness.programs import Program
from harness.targets import SoftwareTarget

JOB = """
    with isof.open(sys.argv[1], key_file=sys.argv[2]) as device:
        device.load("add_one")  # Repeats of the handshake's answer have come and gone by now.
        before = device.counters()["packets_refused"]
        check_add_one(device, 2 << 20)
        print(device.counters()["packets_refused"] - before)
"""


@pytest.mark.slow
@pytest.mark.parametrize("side", ["host", "node"])
@pytest.mark.parametrize("fault", ["segment-eio", "small-buffer"])
def test_nothing_is_lost_or_truncated(tmp_path, fault, side):
    witness = tmp_path / "struck"
    faulty = {
        side: {
            "LD_PRELOAD": str(compile_library("socket_faults", tmp_path)),
            "SOCKET_FAULT": fault,
            "SOCKET_FAULT_WITNESS": str(witness),
        }
    }
    with (
        closing(SoftwareTarget(tmp_path, environment=faulty.get("node"))) as node,
        Program.from_source(
            JOB, node.address, node.key_file, environment=faulty.get("host")
        ) as host,
    ):
        # A truncated packet would fail its tag and be counted.
        assert host.finish() == "0"
    assert witness.exists()
