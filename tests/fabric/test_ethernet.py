"""Scanning and raw iDMA, on a private segment."""

import math

import pytest
from harness.ethernet import Segment
from harness.jobs import check_add_one, check_copy
from harness.waiting import PATIENCE_S

import isof

pytestmark = pytest.mark.root


@pytest.fixture(autouse=True)
def segment():
    with Segment.private() as segment, segment.namespace.entered():
        yield segment


@pytest.fixture
def plug_in(segment, start_node):
    """Starts a node, and returns it with its Ethernet address."""

    def plug_in(**options):
        station = segment.add_station()
        return start_node(ethernet=station, protocol="idma", **options), segment.address_of(station)

    return plug_in


def test_a_scan_lists_each_node_once_and_leases_nothing(plug_in, start_node):
    (busy, first), (roomy, second) = plug_in(), plug_in(slots=3)
    start_node()  # It has no interface on the segment.
    busy.open()
    found = [(info.address, info.node, info.free_slots) for info in isof.scan("host", timeout=1)]
    assert found == [(first, busy.node.node, 0), (second, roomy.node.node, 3)]


@pytest.mark.parametrize("timeout", [-1, None, math.inf, math.nan, "1"])
def test_a_scan_needs_an_end(timeout):
    with pytest.raises(isof.ArgumentError, match="timeout"):
        isof.scan("host", timeout=timeout)


def test_a_scan_on_a_link_that_is_down_says_so(segment):
    segment.namespace.ip("link", "set", "host", "down")
    with pytest.raises(isof.UnreachableError, match="can't scan host: Network is down"):
        isof.scan("host")


def test_connections_that_share_an_interface_keep_apart(plug_in):
    (node, address), (other, elsewhere) = plug_in(slots=2), plug_in()
    devices = [node.open_at(address), node.open_at(address), other.open_at(elsewhere)]
    buffers = [device.to_device(bytes([at]) * 100_000) for at, device in enumerate(devices)]
    reads = [buffer.read_async() for buffer in buffers]
    assert [set(read.result(PATIENCE_S)) for read in reads] == [{0}, {1}, {2}]
    assert [device.counters()["packets_refused"] for device in devices] == [0] * 3


def test_two_slots_of_one_node_copy(plug_in):
    node, address = plug_in(slots=2)
    check_copy(node.open_at(address), node.open_at(address))


def test_a_device_opened_over_udp_copies_with_one_opened_over_ethernet(plug_in):
    (node, address), (other, _) = plug_in(), plug_in()
    devices = node.open_at(address), other.open_at(other.address, protocol="irdma")
    check_copy(*devices)
    check_copy(*reversed(devices))


def test_nodes_are_configured_and_relay_over_ethernet(plug_in):
    nodes, addresses = zip(*(plug_in() for _ in range(3)), strict=True)
    # A table names the node's own interface, which this host need not have.
    near = [f"eth0/{address.partition('/')[2]}" for address in addresses]
    tables = [({2: near[1]}, {3: 2}), ({1: near[0], 3: near[2]}, {}), ({2: near[1]}, {1: 2})]
    for own, (node, address, table) in enumerate(zip(nodes, addresses, tables, strict=True), 1):
        with isof.administer(address, key_file=node.key_file) as admin:
            admin.set_routes(own, *table)
    check_copy(nodes[0].open_at(addresses[0]), nodes[2].open_at(addresses[2]))
    assert nodes[1].administer().counters()["forwarded"] > 0


def test_a_wrong_key_is_refused(plug_in):
    (_, address), (other, _) = plug_in(), plug_in()
    with pytest.raises(isof.AuthenticationError, match=address):
        other.open_at(address)


def test_a_link_that_goes_down_for_a_moment_costs_only_time(plug_in, segment):
    node, address = plug_in()
    device = node.open_at(address)
    buffer = device.to_device(b"kept")
    stations = (segment.HOST, node.node.ethernet_address.partition("/")[0])
    for station in stations:
        segment.namespace.ip("link", "set", station, "down")
        read = buffer.read_async()
        segment.namespace.ip("link", "set", station, "up")
        assert bytes(read.result(PATIENCE_S)) == b"kept"
    check_add_one(device)
