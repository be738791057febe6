"""The forwarding tables that a manager computes."""

import itertools

from hypothesis import given
from hypothesis import strategies as st

from isof._pool.routing import Map
from isof._wire.frames import ROUTE

from .model_nodes import links, node_id, record

# Two groups, each of two members behind a relay.
HHHS = links((1, 3), (2, 3), (3, 4), (4, 5), (4, 6))
SIX = [record(number) for number in range(1, 7)]


def routes(layout, number):
    table, size = layout.table(node_id(number)), ROUTE.size_bytes
    rows = [ROUTE.unpack(table[at : at + size]) for at in range(0, len(table), size)]
    return {row["destination_id"]: row for row in rows}


def way(layout, source, destination):
    """The nodes that a packet passes, each using its own table."""
    passed = [source]
    while passed[-1] != destination:
        passed.append(routes(layout, passed[-1])[destination]["via_id"])
        assert len(passed) == len(set(passed)), "a loop"
    return passed


def test_with_no_links_a_table_has_its_own_subnet_as_neighbours():
    layout = Map([record(1), record(2), record(3, subnet="lab"), record(4, address=None)])
    assert routes(layout, 1).keys() - {1} == {2}
    assert (way(layout, 1, 2), routes(layout, 1)[2]["port"]) == ([1, 2], 1002)
    assert layout.table(node_id(4)) == b""


def test_members_of_two_groups_meet_through_both_relays():
    layout = Map(SIX, HHHS)
    assert (way(layout, 1, 6), way(layout, 1, 2)) == ([1, 3, 4, 6], [1, 3, 2])
    far = routes(layout, 1)[6]
    assert (far["node"], far["port"]) == (6, 1003)


def test_a_relay_of_another_subnet_forwards_but_is_no_partner():
    layout = Map([record(1), record(2, subnet="spine"), record(3)], links((1, 2), (2, 3)))
    assert way(layout, 1, 3) == [1, 2, 3]
    assert {to: row["transit_only"] for to, row in routes(layout, 1).items()} == {2: 1, 3: 0}
    assert all(row["transit_only"] for row in routes(layout, 2).values())
    assert layout.group(node_id(1)) == layout.group(node_id(3)) != layout.group(node_id(2))


def test_a_dead_relay_is_avoided_where_there_is_another_way():
    ring = links((1, 2), (2, 3), (3, 4), (4, 5), (5, 1))
    assert way(Map(SIX, ring), 1, 3) == [1, 2, 3]
    assert way(Map(SIX, ring, {node_id(2)}), 1, 3) == [1, 5, 4, 3]
    assert way(Map(SIX, HHHS, {node_id(4)}), 1, 6) == [1, 3, 4, 6]


def test_links_to_removed_nodes_and_between_media_carry_nothing():
    layout = Map([record(1), record(2, address="lo/02:00:00:00:00:01")], links((1, 2), (1, 9)))
    assert routes(layout, 1) == {}


@given(
    pairs=st.sets(st.sampled_from(list(itertools.combinations(range(1, 7), 2)))),
    down=st.sets(st.integers(1, 6), max_size=2),
)
def test_live_nodes_that_are_joined_reach_each_other_by_a_shortest_live_way(pairs, down):
    layout = Map(SIX, links(*pairs), set(map(node_id, down)))
    live = set(range(1, 7)) - down
    for source in live:
        reached, hops = {source}, 0
        while near := {n for pair in pairs if reached & set(pair) for n in pair} & live - reached:
            reached, hops = reached | near, hops + 1
            for destination in near:
                passed = way(layout, source, destination)
                assert len(passed) == hops + 1
                assert not down & set(passed)
