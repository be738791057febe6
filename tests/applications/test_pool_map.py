import itertools
import os
import pty
import subprocess
import sys

import numpy as np
import pytest

import isof

from .items import CRASH, dawdling, values


def pair(number):
    return {"a": values(number), "b": values(7)}


@pytest.mark.parametrize("path", ["network", "local"])
def test_items_of_any_size_come_back_in_order(pool, path):
    items = [values(number, size) for number, size in enumerate([5, 0, 70_000, 1] * 8)]
    items.append(values(3, 12).reshape(3, 4).T)
    results = list(pool.map("add_one", items, path=path))
    assert len(results) == len(items)
    for item, result in zip(items, results, strict=True):
        np.testing.assert_array_equal(result, item + 1, strict=True)


def test_a_slow_item_keeps_its_place(pool, mix):
    items = [dawdling(150), *map(values, range(30))]
    results = pool.map(mix, items, constants={"b": values(0), "factor": 2})
    np.testing.assert_array_equal(list(results), [2 * item + values(0) for item in items])


def test_an_item_may_carry_numbers_and_a_buffer_to_change(pool, mix):
    items = [pair(n) | {"result": values(1000), "factor": n} for n in range(9)]
    expected = [values(1000) + values(n) * n + values(7) for n in range(9)]
    np.testing.assert_array_equal(list(pool.map(mix, items)), expected)


def test_an_array_may_be_filled_again_with_the_next_item(pool):
    def refilled():
        array = np.empty(200_000, np.uint32)
        for number in range(20):
            array[:] = number
            yield array

    results = pool.map("add_one", refilled(), devices=1, path="network")
    assert [set(np.unique(each)) for each in results] == [{n + 1} for n in range(20)]


@pytest.mark.parametrize(("items", "devices", "held"), [(9, None, 4), (2, None, 2), (9, 3, 3)])
def test_it_holds_leases_only_while_it_runs(pool, items, devices, held):
    results = pool.map("add_one", [values(0)] * items, devices=devices)
    assert not pool.leases()
    next(results)
    assert len(pool.leases()) == held
    results.close()
    assert not pool.leases()


def test_no_items_need_no_device(pool):
    with pool.lease_many(4):
        assert list(pool.map("add_one", [], timeout=0)) == []


def test_an_endless_stream_is_taken_only_as_there_is_room(pool):
    counter = itertools.count()
    results = pool.map("add_one", map(values, counter), devices=2)
    assert [each[0] for each in itertools.islice(results, 50)] == list(range(1, 51))
    assert next(counter) <= 50 + 24


def test_items_that_only_fit_one_at_a_time(pool):
    items = [np.zeros(6 << 20, np.uint32)] * 2
    with pytest.raises(isof.OutOfMemoryError, match=r"item 1, .* a lower in_flight"):
        list(pool.map("add_one", items, devices=1))
    assert [each.min() for each in pool.map("add_one", items, devices=1, in_flight=1)] == [1, 1]


def raising():
    yield from map(pair, range(6))
    raise KeyError("mine")


@pytest.mark.parametrize(
    ("items", "error", "words"),
    [
        (raising, KeyError, "mine"),
        (pair(0) | {"a": np.zeros(100)}, isof.ArgumentError, "item 6: step mix: a takes uint32"),
        (pair(0) | {"a": values(0, 9)}, isof.ArgumentError, "item 6: .* 'count'"),
        ({"a": values(0)}, isof.ArgumentError, "item 6: it has 'a', and the inputs are 'a', 'b'"),
        (pair(CRASH), isof.KernelError, "item 6, step mix: node .* crashed"),
    ],
)
def test_a_failure_comes_after_all_earlier_results(pool, mix, items, error, words):
    items = items() if callable(items) else [*map(pair, range(6)), items, *map(pair, range(9))]
    results = []
    with pytest.raises(error, match=words):
        results.extend(each[0] for each in pool.map(mix, items, constants={"factor": 1}))
    assert results == [number + 7 for number in range(6)]
    assert not pool.leases()


@pytest.mark.parametrize(
    ("items", "options", "words"),
    [
        (pair(0), {}, "many items"),
        ([pair(0)], {"devices": 0}, "devices is a whole number"),
        (np.array(3), {}, "many items"),
        ([pair(0)], {"outputs": ["result"]}, "outputs is a dict"),
        ([pair(0)], {"outputs": {"result": 100}}, "outputs is a dict"),
        ([pair(0)], {"constants": [1]}, "constants is a dict"),
        ([pair(0)], {}, "factor is not given"),
        ([values(0)], {}, "mix reads a, b, so an item must be a dict"),
        ([pair(0)], {"constants": {"fator": 1}}, "no argument 'fator'"),
        ([pair(0)], {"constants": {"factor": -1}}, "factor takes a uint32 number"),
        ([pair(0)], {"constants": {"factor": 1}, "outputs": {"a": None}}, "doesn't write a"),
    ],
)
def test_a_wrong_call_is_refused(pool, mix, items, options, words):
    with pytest.raises(isof.ArgumentError, match=words):
        list(pool.map(mix, items, **options))
    assert not pool.leases()


def test_the_items_of_a_lease_that_ends_are_redone_on_a_new_one(pool, mix):
    items = [dawdling(5 + number) for number in range(12)]
    results, constant = [], values(0)
    for result in pool.map(mix, items, constants={"b": constant, "factor": 1}, devices=1):
        results.append(result)
        constant += 1
        if len(results) in (2, 7):
            pool.release(pool.leases()[0].id)
    np.testing.assert_array_equal(results, [item + values(0) for item in items])


def test_a_terminal_shows_a_bar():
    program = (
        "import isof, numpy as np\n"
        "print(len(list(isof.embedded().map('add_one', np.zeros((5, 4), np.uint32)))))"
    )
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    command = [sys.executable, "-c", program]
    ran = subprocess.run(command, stdout=subprocess.PIPE, stderr=theirs, env=environment)
    assert ran.stdout == b"5\n"
    assert b"100%" in os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
