"""Whose turn it is, and which slots they get."""

import pytest

import isof

from .model_nodes import SCRUB_S, TERM_S, ModelPool, links, node_id, record


def numbers(leases):
    return sorted(int(lease.node, 16) for lease in leases)


def serve_all(pool):
    """The users, in the order in which they get the pool's one slot."""
    users = []
    for _ in list(pool.ledger.queue):
        for lease in list(pool.ledger.leased):
            pool.ledger.release(lease, "released", pool.now)
        pool.settle()
        (ready,) = [request for request in pool.ledger.queue if request.is_ready]
        users.append(pool.collect(ready)[0].user)
    return users


def test_users_take_turns_however_many_requests_each_has():
    pool = ModelPool([record(1)])
    for user in ["ann"] * 4 + ["bob"] * 2 + ["cy"]:
        pool.ask(user)
    assert serve_all(pool) == ["ann", "bob", "cy", "ann", "bob", "ann", "ann"]


def test_requests_that_timed_out_cost_no_turns():
    pool = ModelPool([record(1)])
    pool.take("cy")
    for request in [pool.ask("ann") for _ in range(10)]:
        pool.ledger.withdraw(request, pool.now)
    for user in ["ann", "bob", "bob", "bob"]:
        pool.ask(user)
    assert serve_all(pool)[0] == "ann"


def test_a_large_request_keeps_free_slots_until_it_is_withdrawn():
    pool = ModelPool([record(1), record(2)])
    pool.take("cy")
    large, small = pool.ask("ann", count=2), pool.ask("bob")
    pool.settle()
    assert not small.slots
    pool.ledger.withdraw(large, pool.now)
    pool.settle()
    assert small.is_ready


def test_a_large_request_keeps_no_slot_of_a_subnet_too_small_for_it():
    pool = ModelPool([record(1), record(2), record(3, subnet="lab")])
    pool.take("cy", subnet="default")
    pool.ask("ann", count=2)
    assert numbers(pool.take("bob", subnet="lab")) == [3]


def test_a_large_request_stops_keeping_slots_once_one_that_it_needs_is_quarantined():
    pool = ModelPool([record(1), record(2)])
    pool.ledger.release(pool.take("cy")[0].id, "released", pool.now)
    pool.ask("ann", count=2)
    small = pool.ask("bob")
    pool.settle(scrubs=False)
    assert not small.slots
    pool.pass_time(SCRUB_S)
    pool.settle(scrubs=False)
    assert small.is_ready


def test_a_renewed_lease_outlasts_its_term_and_a_held_one_ends_on_time():
    pool = ModelPool([record(1, slots=2)])
    (plain,), (held,) = pool.take(), pool.take(hold_s=2.5 * TERM_S)
    for _ in range(5):
        assert pool.ledger.leased.keys() == {plain.id, held.id}
        pool.pass_time(TERM_S / 2)
        pool.settle()
    assert pool.ledger.leased.keys() == {plain.id}


def test_the_smallest_node_that_fits_is_used():
    pool = ModelPool([record(n, memory_bytes=size) for n, size in enumerate([9, 3, 5], 1)])
    assert numbers(pool.take(memory_bytes=4)) == [3]


def test_labels_must_all_match_and_an_admins_override_the_nodes():
    own = {"board": "u50", "rack": "1"}
    pool = ModelPool(
        [record(1, own_labels=own, admin_labels={"rack": "2"}), record(2, own_labels=own)]
    )
    assert numbers(pool.take(labels=own)) == [2]


def test_slots_of_one_node_come_before_a_box_and_a_box_before_the_rest():
    boxed = [record(3, box="x"), record(4, box="y"), record(5, box="x")]
    pool = ModelPool([record(1), record(2), *boxed, record(6, slots=2)])
    assert [numbers(pool.take(count=2)) for _ in range(2)] == [[6, 6], [3, 5]]


def test_linked_nodes_are_preferred():
    pool = ModelPool([record(n) for n in range(1, 6)], links((1, 3), (3, 2), (2, 5), (5, 4)))
    pool.take(node="n3")
    assert numbers(pool.take(count=3)) == [2, 4, 5]


@pytest.mark.parametrize(
    ("second", "linked"), [(record(2, subnet="lab"), None), (record(2), [])], ids=["subnet", "link"]
)
def test_nodes_that_cannot_exchange_data_are_never_leased_together(second, linked):
    with pytest.raises(isof.PoolError, match="not that many in one subnet with links"):
        ModelPool([record(1), second], linked).ask(count=2)


def test_a_node_lost_during_a_grant_is_replaced_by_another():
    pool = ModelPool([record(1), record(2), record(3)])
    request = pool.ask(count=2)
    pool.ledger.place(pool.now)
    pool.exchange(node_id(1))
    pool.ledger.remove_node(node_id(2), pool.now)
    pool.settle()
    assert numbers(pool.collect(request)) == [1, 3]


def test_a_lease_ends_with_its_nodes_boot_even_if_the_epoch_is_the_same_again():
    pool = ModelPool([record(1)])
    pool.take()
    pool.nodes[node_id(1)].boot += 1
    pool.settle()
    assert [reason for _, reason in pool.ledger.ended] == ["its node restarted"]
