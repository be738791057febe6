"""`device.counters()`, against what a proxy sees."""

import pytest
from harness.jobs import check_add_one, noise
from harness.proxy import Impairment, is_handshake
from harness.waiting import eventually

PROTOCOLS = pytest.mark.parametrize("protocol", ["irdma", "idma"])


@PROTOCOLS
def test_they_agree_with_the_wire(start_node, protocol):
    device, path = start_node(protocol=protocol).open_impaired()
    buffer = device.to_device(noise(40_000))
    buffer[:20_000].read()

    def agree():
        directions = [packet.to_node for packet in list(path.seen) if not is_handshake(packet)]
        counters = device.counters()
        counted = counters["packets_sent"], counters["packets_received"]
        return counted == (directions.count(True), directions.count(False))

    eventually(agree)
    counters = device.counters()
    on_the_wire = sum(len(packet.data) for packet in path.seen if packet.to_node)
    assert 40_000 <= counters["bytes_sent"] < on_the_wire
    assert counters["bytes_received"] >= 20_000
    assert (
        min(counters[name] for name in ("round_trip_ns", "window_bytes", "read_window_bytes")) > 0
    )
    assert counters["packets_refused"] == counters["migrations"] == 0


@PROTOCOLS
def test_loss_and_repeats_show(start_node, protocol):
    device = start_node(protocol=protocol).open_impaired(Impairment(loss=0.1, duplication=0.1))[0]
    check_add_one(device)
    counters = device.counters()
    assert 0 < counters["retransmits"] < counters["packets_sent"]
    assert counters["packets_refused"] > 0


def test_they_can_be_read_after_closing(pair):
    pair[0].to_device(noise(5000))
    pair[0].close()
    assert pair[0].counters()["bytes_sent"] >= 5000 > pair[1].counters()["bytes_sent"]
