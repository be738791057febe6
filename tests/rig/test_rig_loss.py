"""Loss per wire packet: that the rig does what it is asked, and that no byte suffers."""

import socket
from contextlib import suppress

import pytest
from harness.jobs import check_add_one
from harness.waiting import PATIENCE_S, eventually

from benchmarks import nodes
from benchmarks.payload import Payload
from benchmarks.results import MB
from benchmarks.rig import NO_LOSS, OneIn, RandomLoss

pytestmark = [pytest.mark.root, pytest.mark.slow]

DIRECTIONS = ("to server", "to client")
UDP_SEGMENT = 103
BATCHES, PER_BATCH = 200, 50
SENT = BATCHES * PER_BATCH


def numbers_lost(rig, direction, loss):
    """Send numbered datagrams in GSO batches, and see at the far end which are missing."""
    link = rig.link if direction == "to server" else rig.link.reversed()
    with link.client.namespace.entered():
        sender = socket.socket(type=socket.SOCK_DGRAM)
    with link.server.namespace.entered():
        receiver = socket.socket(type=socket.SOCK_DGRAM)
    with sender, receiver:
        receiver.bind((link.server.address, 0))
        receiver.settimeout(PATIENCE_S)
        sender.connect(receiver.getsockname())
        sender.send(b"resolves the neighbours")
        receiver.recv(64)
        receiver.setblocking(False)
        sender.setsockopt(socket.SOL_UDP, UDP_SEGMENT, 4)

        rig.set_loss(loss)
        missing = set(range(SENT))
        for first in range(0, SENT, PER_BATCH):
            sender.send(b"".join(n.to_bytes(4) for n in range(first, first + PER_BATCH)))
            # Emptied after each batch, so that the socket's own buffer loses nothing.
            take_waiting(receiver, missing)

        def all_accounted_for():
            take_waiting(receiver, missing)
            return rig.losses(direction) == (SENT, len(missing))

        eventually(all_accounted_for)
    return sorted(missing)


def take_waiting(receiver, missing):
    with suppress(BlockingIOError):
        while True:
            missing.remove(int.from_bytes(receiver.recv(64)))


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_random_loss_drops_its_share_of_single_datagrams(rig, direction):
    lost = numbers_lost(rig, direction, RandomLoss(10))
    # Six standard deviations either way.
    assert 820 < len(lost) < 1180
    # Had whole batches been dropped, a tenth of them would hold all the losses.
    assert len({number // PER_BATCH for number in lost}) > BATCHES * 0.9


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_a_pattern_drops_exactly_its_share(rig, direction):
    assert len(numbers_lost(rig, direction, OneIn(100))) == SENT // 100


def test_without_loss_every_datagram_arrives(rig):
    assert numbers_lost(rig, "to server", NO_LOSS) == []


@pytest.mark.parametrize(
    ("protocol", "plain"),
    [("irdma", False), ("irdma", True), ("idma", False)],
    ids=["sealed", "plain", "idma"],
)
def test_bytes_arrive_right_under_each_loss(rig, protocol, plain):
    payload = Payload(8 * MB)
    with nodes.serve(rig.link, plain=plain, memory_mib=64) as node, node.open(protocol) as device:
        assert device.protocol == protocol
        buffer = payload.allocate_on(device)
        for loss in (*map(RandomLoss, (1, 2, 10)), *map(OneIn, (1000, 100, 10))):
            with rig.losing(loss):
                payload.write_and_read_s(buffer)
                check_add_one(device)
                assert all(rig.losses(direction).dropped for direction in DIRECTIONS), loss


def test_small_transfers_arrive_right(rig, device):
    payload = Payload(MB)
    with rig.losing(RandomLoss(10)):
        payload.write_and_read_pieces_s(payload.allocate_on(device), 4096)
        assert all(rig.losses(direction).dropped for direction in DIRECTIONS)


def test_a_copy_under_loss_arrives_right_and_past_the_host(rig, device):
    payload = Payload(8 * MB)
    with nodes.serve(rig.links[1], memory_mib=64) as other, other.open() as sender:
        source, destination = payload.allocate_on(sender), payload.allocate_on(device)
        payload.write_s(source)
        with rig.losing(RandomLoss(10)):
            before_bytes = rig.link.client.traffic_bytes()
            source.copy_to(destination)
            assert rig.link.client.traffic_bytes() - before_bytes < source.nbytes / 100
            assert rig.losses("to server").dropped > 100
        payload.read_s(destination)
