"""A link that goes down in the middle of a transfer."""

import re
import time

import pytest
from harness.jobs import check_add_one
from harness.waiting import PATIENCE_S, eventually

import isof
from benchmarks import nodes
from benchmarks.payload import Payload
from benchmarks.results import MB

pytestmark = [pytest.mark.root, pytest.mark.slow]

# Through the bottleneck this takes a second, so it is still under way when the link goes down.
SIZE_BYTES = 128 * MB
# Well within the timeout of 4 s, even when finding the neighbour again takes another second.
SHORT_OUTAGE_S = 1.5


def begin(device, start, array):
    """Start a transfer, and wait until its packets flow."""
    before = device.counters()["packets_received"]
    future = start(array)
    eventually(lambda: device.counters()["packets_received"] > before + 10)
    return future


@pytest.mark.parametrize("operation", ["write", "read"])
def test_a_short_outage_costs_only_time(rig, device, operation):
    payload = Payload(SIZE_BYTES)
    buffer = payload.allocate_on(device)
    if operation == "read":
        payload.write_s(buffer)
        payload.spoil()
    with rig.bottleneck("to server"), rig.bottleneck("to client"):
        future = begin(device, getattr(buffer, f"{operation}_async"), payload.array)
        with rig.outage():
            time.sleep(SHORT_OUTAGE_S)
            assert not future.done()
    future.result(PATIENCE_S)
    payload.check()
    payload.read_s(buffer)


def test_a_long_outage_names_the_node_and_spares_the_others(rig, node, device):
    payload = Payload(SIZE_BYTES)
    buffer = payload.allocate_on(device)
    with (
        nodes.serve(rig.links[1], memory_mib=64) as other_node,
        other_node.open() as other,
        rig.bottleneck("to server"),
    ):
        future = begin(device, buffer.write_async, payload.array)
        with rig.outage():
            check_add_one(other)
            with pytest.raises(isof.UnreachableError, match=re.escape(node.address)):
                future.result(PATIENCE_S)
            check_add_one(other)
