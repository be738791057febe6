"""A connection that outlives its path."""

import numpy as np
import pytest
from harness.jobs import COUNT, check_add_one, check_copy, noise
from harness.proxy import everything, is_handshake, to_node
from harness.waiting import PATIENCE_S, eventually

from benchmarks.namespaces import End, join, namespace
from isof._wire.codes import Opcode

pytestmark = pytest.mark.slow


@pytest.fixture(params=[{}, {"plain": True}, {"protocol": "idma"}], ids=["sealed", "plain", "idma"])
def node(request, start_node):
    return start_node(**request.param)


def migrations(device):
    return device.counters()["migrations"]


def test_a_nat_changes_the_source_port_in_the_middle_of_a_run_of_work(node):
    device, path = node.open_impaired()
    kernel = device.load("add_one")
    counter = device.to_device(np.zeros(50_000, np.uint32))
    for change in range(1, 4):
        runs = [kernel.start(source=counter, result=counter) for _ in range(20)]
        read = counter.read_async()
        path.change_port()
        assert (read.result(PATIENCE_S) == 20 * change).all()
        assert not any(run.exception(PATIENCE_S) for run in runs)
        counter[:1].read()
    assert migrations(device) >= 3


def test_a_flow_that_the_network_drops_is_replaced_by_a_new_one(node):
    path = node.proxy(shared=True)
    device = node.open_at(path.address)
    buffer = device.to_device(noise(1 << 16))
    first_socket = path.seen[-1].host
    with path.holding(lambda packet: packet.host == first_socket):
        assert np.array_equal(buffer.read(), noise(1 << 16))
        assert migrations(device) == 1


def test_an_idle_connection_moves_to_a_fallback_and_back(start_node):
    node = start_node()
    main, spare = node.proxy(), node.proxy()
    device = node.open_at(main.address, fallbacks=[spare.address])
    assert not spare.seen
    with main.holding(everything):
        eventually(lambda: migrations(device))
        check_add_one(device)
    with spare.holding(everything):
        check_add_one(device)
    assert (device.path, device.address, migrations(device)) == ("network", main.address, 2)


def test_a_copy_follows_its_destination_to_a_fallback(start_node):
    node, source = start_node(), start_node().open()
    main = node.proxy(shared=True)
    device = node.open_at(main.address, fallbacks=[node.address])
    with main.holding(everything):
        check_add_one(device)
        check_copy(source, device)


def test_opening_takes_a_fallback_when_the_first_address_is_dead(start_node):
    node = start_node()
    main = node.proxy()
    with main.holding(everything):
        check_add_one(node.open_at(main.address, fallbacks=node.address))


def test_a_fallback_that_leads_to_another_node_is_passed_over(start_node):
    node, other = start_node(), start_node()
    main = node.proxy()
    device = node.open_at(main.address, fallbacks=[other.address, node.address])
    buffer = device.to_device(b"mine")
    with main.holding(everything):
        assert bytes(buffer.read()) == b"mine"


def test_packets_sent_again_from_another_address_do_not_move_the_connection(node):
    device, path = node.open_impaired()
    device.load("add_one")
    path.change_port()  # So that a genuine answer to a challenge is among the packets.
    device.registers.write(COUNT, 1)
    elsewhere = node.proxy()
    with elsewhere.holding(everything):
        with path.holding(to_node):
            device.registers.write(COUNT, 2, reply=False)
            eventually(lambda: path.held)

            def draws_a_challenge():  # A node sends at most one a millisecond.
                for packet in filter(to_node, list(path.seen)):
                    if not is_handshake(packet):
                        elsewhere.send(packet)
                return elsewhere.held

            eventually(draws_a_challenge)
        assert device.registers.read(COUNT) == 2
        check_add_one(device)
    assert {packet.data[0] for packet in elsewhere.held} == {Opcode.CHALLENGE}
    assert migrations(device) == 1


@pytest.fixture
def ends():
    with namespace("host") as near, namespace("node") as far:
        ends = End(near, "e0", "192.0.2.1"), End(far, "e0", "192.0.2.2")
        join(*ends, mtu_bytes=9000)
        yield ends


@pytest.mark.root
def test_the_host_changes_its_address_during_a_transfer(ends, start_node):
    near, far = ends
    with far.namespace.entered():
        node = start_node(host=far.address)
    with near.namespace.entered():
        device = node.open()
    data = noise(8 << 20)
    buffer = device.allocate(data.size, np.uint8)
    near.namespace.ip("address", "flush", "dev", "e0")
    write = buffer.write_async(data)
    near.namespace.ip("address", "add", "192.0.2.77/24", "dev", "e0")
    write.result(PATIENCE_S)
    assert np.array_equal(buffer.read(), data)
    assert (device.path, migrations(device)) == ("network", 1)


@pytest.mark.root
def test_a_narrower_second_link_takes_over_when_the_first_goes_down(ends, start_node):
    near, far = ends
    spare = End(far.namespace, "e1", "198.51.100.2")
    join(End(near.namespace, "e1", "198.51.100.1"), spare, mtu_bytes=1500)
    with far.namespace.entered():
        node = start_node(host="0.0.0.0")
    port = node.address.rpartition(":")[2]
    with near.namespace.entered():
        device = node.open_at(f"{far.address}:{port}", fallbacks=[f"{spare.address}:{port}"])
    buffer = device.to_device(noise(1 << 20))
    far.namespace.ip("link", "set", "e0", "down")
    assert np.array_equal(buffer.read(), noise(1 << 20))
    check_add_one(device)
    assert migrations(device) == 1
