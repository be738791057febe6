"""Malformed, forged and replayed packets, sent to the tests' own node."""

import random
from contextlib import closing

import numpy as np
import pytest
from harness.jobs import COUNT, check_add_one, noise
from harness.proxy import Packet, from_node, socket_to, to_node
from harness.targets import SoftwareTarget
from harness.waiting import PATIENCE_S, eventually

import isof
from isof._wire.codes import Opcode

SECRET = b"nobody on the path may read this"
# Few enough at a time that the node's socket drops none of them.
BURST = 32


@pytest.fixture(scope="module", params=["sealed", "plain"])
def shared_node(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    with closing(SoftwareTarget(folder, plain=request.param == "plain")) as node:
        yield node


class Session:
    """A live connection whose packets so far would each change its state, if they counted again."""

    def __init__(self, target):
        self.device, self.path = target.open_impaired()
        kernel = self.device.load("add_one")
        self.buffer = self.device.to_device(noise(512, np.uint32))
        kernel(source=self.buffer, result=self.buffer)
        self.recorded = list(self.path.seen)
        self.buffer.write(noise(512, np.uint32, seed=1))
        self.device.registers.write(COUNT, 77)

    def check_unharmed_by(self, packets):
        for count, packet in enumerate(packets):
            self.path.send(packet)
            if count % BURST == 0:
                assert self.device.registers.read(COUNT) == 77
        assert self.device.registers.read(COUNT) == 77
        assert np.array_equal(self.buffer.read(), noise(512, np.uint32, seed=1))


def garbage(dice):
    sizes = [0, 1, 11, 12, 27, 28, 36, 40, 52, 75, 76, 84, 88, 1472]
    return [bytes([opcode, 0, *dice.randbytes(size)])[:size] for opcode in Opcode for size in sizes]


def damaged(data, dice):
    for bit in [*range(8 * 36), *dice.sample(range(8 * len(data)), 8)]:
        flipped = int.from_bytes(data, "little") ^ 1 << bit
        yield flipped.to_bytes(len(data), "little")
    yield from (data[:-1], data[:-4], data[:36], data + bytes(4))


def one_of_each_kind(packets):
    return {packet.data[0]: packet for packet in packets}.values()


def test_garbage_changes_nothing_at_either_end(target):
    junk = garbage(random.Random(1))
    Session(target).check_unharmed_by(Packet(way, data) for data in junk for way in (True, False))


def test_replays_change_nothing_at_either_end(target):
    session = Session(target)
    session.check_unharmed_by(session.recorded * 2)


def test_damaged_copies_of_every_kind_of_packet_change_nothing(target):
    session, dice = Session(target), random.Random(2)
    session.check_unharmed_by(
        Packet(packet.to_node, data)
        for packet in one_of_each_kind(session.recorded)
        for data in damaged(packet.data, dice)
    )


def test_packets_reflected_to_their_sender_change_nothing(target):
    session = Session(target)
    session.check_unharmed_by(Packet(not p.to_node, p.data) for p in session.recorded)


def test_a_write_damaged_on_the_way_is_not_placed(target):
    device, path = target.open_impaired()
    buffer, neighbour = device.allocate(256, np.uint8), device.allocate(4096, np.uint8)
    with path.holding(lambda packet: packet.data[0] == Opcode.WRITE):
        write = buffer.write_async(noise(256))
        eventually(lambda: path.held)
        # The node has not seen this packet's number, so only its tag or CRC can give it away.
        for count, data in enumerate(damaged(path.held[0].data, random.Random(3))):
            path.send(Packet(True, data))
            if count % BURST == 0:
                assert not neighbour.read().any()
        assert not write.done()
    assert np.array_equal(buffer.read(), noise(256))


def test_a_replayed_lease_takes_no_slot_and_harms_no_successor(target):
    first = Session(target)
    first.device.close()
    whole_lease = list(filter(to_node, first.path.seen))
    assert Opcode.CONNECT in [packet.data[0] for packet in whole_lease]
    target.await_free_slot()
    for packet in whole_lease:
        first.path.send(packet)
    assert isof.discover(target.address).free_slots == 1
    Session(target).check_unharmed_by(whole_lease)


def test_a_connect_that_was_refused_as_busy_is_no_good_later(target):
    with target.open():
        path = target.proxy()
        with pytest.raises(isof.BusyError):
            target.open_at(path.address)
    target.await_free_slot()
    for packet in list(filter(to_node, path.seen)):
        path.send(packet)
    assert isof.discover(target.address).free_slots == 1


def test_a_peer_with_no_key_gets_no_answer_longer_than_its_question(target):
    session = Session(target)
    replays = [packet.data for packet in session.recorded if packet.to_node]
    hello = next(data for data in replays if data[0] == Opcode.HELLO)
    questions = [*garbage(random.Random(4)), *replays, *(hello[:size] for size in range(100))]
    # The node answers in order, so the answer to this marks the end of those before it.
    marker = b"end of answers.."
    answered = 0
    with socket_to(target.address) as peer:
        peer.settimeout(PATIENCE_S)
        for question in questions:
            peer.send(question)
            peer.send(hello[:12] + marker + hello[28:])
            answers = []
            while marker not in (answer := peer.recv(1 << 16)):
                answers.append(answer)
            assert sum(map(len, answers)) <= len(question), question.hex()
            assert {answer[0] for answer in answers} <= {Opcode.INFO}
            answered += len(answers)
    assert answered > 0
    check_add_one(session.device)


def test_only_plain_traffic_shows_its_data(target):
    device, path = target.open_impaired()
    device.load("add_one")
    device.to_device(SECRET * 100).read()
    device.registers.write(COUNT, 0xFEED_C0DE)
    device.registers.read(COUNT)
    for direction in (to_node, from_node):
        traffic = b"".join(packet.data for packet in list(path.seen) if direction(packet))
        assert (SECRET in traffic) == (not target.sealed)
        assert (bytes.fromhex("feedc0de") in traffic) == (not target.sealed)
