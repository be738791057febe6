"""Right bytes through a bottleneck, with one sender and with eight."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from harness.waiting import eventually

from benchmarks import nodes
from benchmarks.flows import Flow, running
from benchmarks.payload import Payload
from benchmarks.results import MB, gbps
from benchmarks.rig import BOTTLENECK_GBPS

pytestmark = [pytest.mark.root, pytest.mark.slow]


@pytest.mark.parametrize("direction", ["to server", "to client"])
def test_bytes_arrive_right_through_the_bottleneck(rig, device, direction):
    payload = Payload(32 * MB)
    buffer = payload.allocate_on(device)
    payload.write_s(buffer)
    with rig.bottleneck(direction):
        write_s, read_s = payload.write_and_read_s(buffer)
    # A busy machine can only make this easier to meet.
    assert gbps(buffer.nbytes, write_s if direction == "to server" else read_s) < BOTTLENECK_GBPS


@pytest.mark.parametrize("direction", ["to server", "to client"])
def test_bytes_arrive_right_when_marked_as_congested(rig, device, direction):
    payload = Payload(4 * MB)
    with rig.marking(direction, above_gbps=0.05) as marks:
        payload.write_and_read_s(payload.allocate_on(device))
        assert marks() > 0


def test_eight_senders_each_keep_their_own_bytes(rig):
    with nodes.serve(rig.link, slots=8, memory_mib=64) as node, ExitStack() as stack:
        payloads = [Payload(8 * MB) for _ in range(8)]
        buffers = [payload.allocate_on(stack.enter_context(node.open())) for payload in payloads]
        with rig.bottleneck("to server"), ThreadPoolExecutor(8) as threads:
            list(threads.map(Payload.write_s, payloads, buffers))
            assert rig.overflows("to server").offered > 8 * 8 * MB / 1500
        for payload, buffer in zip(payloads, buffers, strict=True):
            payload.read_s(buffer)


@pytest.mark.parametrize("operation", ["write", "read"])
def test_queued_transfers_arrive_right_through_the_bottleneck(rig, device, operation):
    flow = Flow(device, operation, 32 * MB)
    flow.prepare()
    with rig.bottleneck("to server"), rig.bottleneck("to client"), running([flow]):
        eventually(lambda: flow.moved_bytes() >= 8 * MB)
