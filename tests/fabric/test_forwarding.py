"""Copies through relays: member - relay - relay - member."""

import numpy as np
import pytest
from harness.jobs import check_add_one, check_copy
from harness.proxy import Impairment
from harness.waiting import within

import isof
from isof._wire.codes import Limit


def link(nodes):
    """Make a line of the nodes, with virtual ids from 1."""
    ids = range(1, len(nodes) + 1)
    for own, node in zip(ids, nodes, strict=True):
        neighbours = {near: nodes[near - 1].address for near in ids if abs(near - own) == 1}
        routes = {far: own + (1 if far > own else -1) for far in ids if abs(far - own) > 1}
        with node.administer() as admin:
            admin.set_routes(own, neighbours, routes)
    return nodes


@pytest.fixture
def line(start_node):
    return link([start_node() for _ in range(4)])


def counters(node):
    with node.administer() as admin:
        return admin.counters()


def copy_fails(first, last):
    with within(6), pytest.raises(isof.UnreachableError) as failure:
        check_copy(first, last, 64)
    assert f"node {last.address} can't be reached from node {first.address}" in str(failure.value)
    return str(failure.value)


@pytest.mark.parametrize("protocol", ["irdma", "idma"])
def test_both_relays_carry_a_copy_each_way_while_their_slots_work(start_node, protocol):
    line = link([start_node(protocol=protocol) for _ in range(4)])
    first, relay, _, last = (node.open() for node in line)
    for source, destination in ((first, last), (last, first)):
        before = [counters(node)["forwarded"] for node in line]
        check_copy(source, destination, 4 << 20)
        carried = np.subtract([counters(node)["forwarded"] for node in line], before)
        assert carried[0] == carried[3] == 0
        assert min(carried[1:3]) > (4 << 20) // 65536
    check_copy(relay, last)
    check_copy(first, relay)
    assert [counters(node)["not_forwarded"] for node in line] == [0] * 4


def test_a_node_keeps_its_virtual_id_until_it_is_replaced(start_node):
    node = start_node()
    assert node.administer().virtual_id == 0
    for virtual_id in (7, 0xFFFF_FFFF):
        node.administer().set_routes(virtual_id, {})
        assert node.administer().virtual_id == virtual_id
    assert isof.discover(node.address).free_slots == 1


def tapped_line(start_node, impairment=None, **options):
    """Three nodes, with a proxy on the link from the first to the relay."""
    first, relay, last = link([start_node(**options) for _ in range(3)])
    tap = relay.proxy(impairment)
    first.administer().set_routes(1, {2: tap.address}, {3: 2})
    relay.administer().set_routes(2, {1: tap.address_at_node, 3: last.address})
    return first.open(), tap, last.open()


def test_relayed_traffic_is_sealed_even_between_plain_devices(start_node):
    first, tap, last = tapped_line(start_node, plain=True)
    destination = last.allocate(8000, np.uint8)
    first.to_device(b"legible " * 1000).copy_to(destination)
    assert bytes(destination.read()) == b"legible " * 1000
    assert sum(len(packet.data) for packet in tap.seen) > 8000
    assert not any(b"legible" in packet.data for packet in tap.seen)


def test_a_lossy_narrow_link_to_a_relay(start_node):
    first, _, last = tapped_line(start_node, Impairment(0.05, 0.05, 0.1, mtu=1280))
    check_copy(first, last)
    check_copy(last, first)


def test_the_longest_line_that_the_hop_limit_allows(start_node):
    nodes = link([start_node() for _ in range(Limit.MAX_HOPS + 1)])
    check_copy(nodes[0].open(), nodes[-1].open())


@pytest.mark.slow
@pytest.mark.parametrize("relay", [1, 2])
def test_a_dead_relay_is_named_and_a_new_route_mends_the_path(line, relay):
    first, last = line[0].open(), line[3].open()
    check_copy(first, last)
    line[relay].node.close()
    wording = f"relay node {line[relay].address} (virtual id {relay + 1}) doesn't answer"
    assert wording in copy_fails(first, last)
    line[0].administer().set_routes(1, {4: line[3].address})
    line[3].administer().set_routes(4, {1: line[0].address})
    check_copy(first, last)


@pytest.mark.slow
def test_a_relay_with_no_route_is_named(line):
    line[2].administer().set_routes(3, {2: line[1].address}, {1: 2})
    wording = f"relay node {line[2].address} (virtual id 3) has no route to it"
    assert wording in copy_fails(line[0].open(), line[3].open())
    assert counters(line[2])["not_forwarded"] > 0


@pytest.mark.slow
def test_the_hop_limit_ends_a_loop(line):
    line[2].administer().set_routes(3, {2: line[1].address}, {1: 2, 4: 2})
    assert "runs out of hops" in copy_fails(line[0].open(), line[3].open())
    relays = [counters(node) for node in line[1:3]]
    ended = sum(relay["not_forwarded"] for relay in relays)
    assert 0 < sum(relay["forwarded"] for relay in relays) <= 2 * Limit.MAX_HOPS * ended


@pytest.mark.slow
def test_a_relay_serves_only_its_neighbours(line, start_node):
    stranger = start_node()
    stranger.administer().set_routes(1, {2: line[1].address}, {4: 2})
    last = line[3].open()
    assert line[1].address in copy_fails(stranger.open(), last)
    relay = counters(line[1])
    assert relay["forwarded"] == 0 < relay["not_forwarded"]
    check_copy(line[0].open(), last)


NEAR = "127.0.0.1:9"


@pytest.mark.parametrize(
    ("table", "wording"),
    [
        ((0, {}), "from 1 to 4294967295, not 0"),
        ((1, {1 << 32: NEAR}), "not 4294967296"),
        ((1, {"2": NEAR}), "not '2'"),
        ((1, {2: NEAR}, {3: 4}), "goes through 4, which is no neighbour"),
        ((1, {2: NEAR}, dict.fromkeys(range(3, 3000), 2)), "holds 2048 nodes, not 2998"),
        ((1, {2: "no such:address"}), "is not an address"),
        ((1, {2: 14791}), "is not an address"),
        ((1, [NEAR]), "map virtual ids"),
        ((1, {1: NEAR}), "1 is the node's own"),
        ((1, {2: NEAR, 3: "127.0.0.1:10"}, {2: 3, 3: 2}), "2 is a neighbour"),
    ],
)
def test_a_bad_table_changes_nothing(start_node, table, wording):
    admin = start_node().administer()
    admin.set_routes(9, {})
    with pytest.raises(isof.ArgumentError, match=wording):
        admin.set_routes(*table)
    assert admin.virtual_id == 9


def test_a_full_table_works_to_its_last_entry(line):
    routes = dict.fromkeys([*range(10, 10 + Limit.MAX_ROUTES - 2), 4], 2)
    line[0].administer().set_routes(1, {2: line[1].address}, routes)
    check_copy(line[0].open(), line[3].open())
    assert counters(line[1])["forwarded"] > 0


def test_only_the_node_key_administers_it(start_node):
    node, other = start_node(), start_node()
    with pytest.raises(isof.AuthenticationError, match=node.address):
        isof.administer(node.address, key_file=other.key_file)


def test_administering_leaves_a_lease_alone(start_node):
    node = start_node()
    device = node.open()
    for _ in range(40):
        with isof.administer(node.address, key_file=node.key_file, protocol="idma") as admin:
            admin.set_routes(5, {})
    check_add_one(device)
    with pytest.raises(isof.LeaseEndedError):
        admin.counters()
