"""Answers that come late or in part. The conformance suite has the cancelled transfers."""

import numpy as np
from harness.jobs import COUNT, SOURCE, noise
from harness.proxy import Impairment, from_node
from harness.waiting import PATIENCE_S, eventually

from isof._wire.codes import Opcode


def test_a_late_reply_is_not_taken_for_the_next_one(target):
    device, path = target.open_impaired()
    device.load("add_one")
    device.registers.write_many({SOURCE: 111, COUNT: 222})
    with path.holding(lambda packet: packet.data[0] == Opcode.REPLY and not path.held):
        assert device.registers.read(SOURCE) == 111
    (late,) = path.held

    def overtaken_by_the_late_reply(packet):
        if from_node(packet):
            path.send(late)
        return False

    with path.holding(overtaken_by_the_late_reply):
        assert device.registers.read(COUNT) == 222


def test_a_write_with_one_packet_missing_is_not_complete_and_only_that_is_resent(target):
    device, path = target.open_impaired()
    data = noise(1 << 16)
    buffer = device.allocate(data.size, np.uint8)
    psns = []

    def is_the_third_write(packet):
        if packet.data[0] != Opcode.WRITE:
            return False
        psns.append(packet.data[9:12])
        return psns[-1] in list(dict.fromkeys(psns))[2:3]

    with path.holding(is_the_third_write):
        write = buffer.write_async(data)
        eventually(lambda: len(path.held) >= 3)
        assert not write.done()
    write.result(PATIENCE_S)
    # Going back to the gap would resend nearly all; a tail probe may repeat a few.
    assert sum(psns.count(psn) > 1 for psn in set(psns)) < len(set(psns)) // 2
    assert np.array_equal(buffer.read(), data)


def test_heavy_loss_costs_only_time(target):
    device, _ = target.open_impaired(Impairment(loss=0.2, duplication=0.2, reordering=0.3))
    data = noise(1 << 17)
    assert np.array_equal(device.to_device(data).read(), data)
    assert device.counters()["retransmits"] > 0
