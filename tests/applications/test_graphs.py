import itertools
import random

import numpy as np
import pytest

import isof

from .items import CRASH, values


def chain(length, **options):
    graph = isof.Graph(**options)
    for at in reversed(range(length)):
        graph.add("add_one", {"source": f"x{at}"}, {"result": f"x{at + 1}"}, name=f"s{at}")
    return graph


def add_mix(graph, mix, a, b, result, factor=1):
    graph.add(mix, {"a": a, "b": b}, {"result": result}, {"factor": factor}, name=result)


@pytest.mark.parametrize("seed", range(6))
def test_a_random_graph_matches_numpy(pool, mix, seed):
    dice = random.Random(seed)
    names, steps = ["x", "y"], []
    for number in range(dice.randint(4, 9)):
        steps.append((names[-1], dice.choice(names), f"v{number}", dice.randint(1, 9)))
        names.append(steps[-1][2])
    steps.append(("x", dice.choice(names), "side", 3))
    graph = isof.Graph(outputs=[names[-1], names[3], "side"])
    for step in dice.sample(steps, len(steps)):
        add_mix(graph, mix, *step)
    items = [
        {"x": values(n, 1 + 999 * (n % 3)), "y": values(5 * n, 1 + 999 * (n % 3))}
        for n in range(40)
    ]
    options = {"devices": 1 + seed % 4, "in_flight": [None, 1, 4][seed % 3], "path": "network"}
    with graph.place(pool, **options) as pipeline:
        assert all(device.path == "network" and device.sealed for device in pipeline.devices)
        for item, result in zip(items, pipeline.map(items), strict=True):
            known = dict(item)
            for a, b, name, factor in steps:
                known[name] = known[a] * factor + known[b]
            np.testing.assert_equal(result, {name: known[name] for name in pipeline.outputs})
    assert not pool.leases()


def test_nothing_between_the_steps_passes_the_host(pool):
    with chain(3).place(pool, path="network") as pipeline:
        assert [r[0] for r in pipeline.map([values(0, 1 << 18)] * 8)] == [3] * 8
        moved = {
            name: (counters["bytes_sent"] >> 20, counters["bytes_received"] >> 20)
            for name, device in pipeline.placement.items()
            if (counters := device.counters())
        }
    assert moved["s1"] == (0, 0)
    assert moved["s0"][0] >= 8 > moved["s0"][1]
    assert moved["s2"][1] >= 8 > moved["s2"][0]


def test_steps_that_share_devices_are_neighbours(pool):
    with chain(9).place(pool, devices=3) as pipeline:
        devices = [pipeline.placement[f"s{at}"] for at in range(9)]
        assert [len(list(run)) for _, run in itertools.groupby(devices)] == [3, 3, 3]
        assert pipeline(values(0))[0] == 9


def test_a_reader_that_changes_its_input_changes_nobody_elses(pool, mix):
    graph = isof.Graph(outputs=["changed", "other"])
    graph.add("add_one", {"source": "x"}, {"result": "shared"})
    inputs = {"a": "x", "b": "x", "result": "shared", "factor": "gain"}
    graph.add(mix, inputs, {"result": "changed"})
    graph.add("add_one", {"source": "shared"}, {"result": "other"})
    with graph.place(pool, devices=2) as pipeline:
        result = pipeline({"x": values(0), "gain": 10})
    np.testing.assert_equal(result, {"changed": 12 * values(0) + 1, "other": values(2)})


def test_a_slow_consumer_holds_the_source_back(pool):
    counter = itertools.count()
    with chain(3).place(pool) as pipeline:
        results = pipeline.map(map(values, counter))
        assert next(results)[0] == 3
        assert next(counter) <= 2 * 3 + 2


def test_a_long_stream_reuses_a_small_memory():
    with isof.embedded(nodes=2, memory="64KiB") as pool, chain(2).place(pool) as pipeline:
        results = pipeline.map(values(number, 2048) for number in range(200))
        assert [each[-1] for each in results] == [number + 2049 for number in range(200)]


def test_given_devices_stay_open_with_their_memory_free(pool, mix):
    graph = isof.Graph()
    graph.add(mix, {"a": "x"}, {"result": "y"}, {"b": values(1), "factor": 2})
    with pool.lease_many(2) as devices:
        with graph.place(devices) as pipeline:
            unfinished = pipeline.map([values(4)] * 9)
            assert next(unfinished)[0] == 9
        with pytest.raises(isof.ArgumentError, match="closed"):
            list(unfinished)
        graph.add(mix, {"a": "y"}, {"result": "z"}, {"b": [None], "factor": 2})
        with pytest.raises(isof.ArgumentError, match=r"step mix-1: .* object"):
            graph.place(devices)
        for device in devices:
            device.allocate(device.memory_bytes, np.uint8)
        with pytest.raises(isof.ArgumentError, match="closed"):
            pipeline(values(0))


def test_a_pipeline_outlasts_a_failure_and_an_abandoned_stream(pool, mix):
    graph = isof.Graph()
    graph.add("add_one", {"source": "x"}, {"result": "y"})
    add_mix(graph, mix, "y", "x", "z")
    graph.add("add_one", {"source": "z"}, {"result": "out"})
    with graph.place(pool, path="network") as pipeline:
        results = []
        with pytest.raises(isof.KernelError, match=r"item 9, step z: node .* crashed"):
            items = [*map(values, range(9)), values(CRASH - 1), *map(values, range(9))]
            results.extend(each[0] for each in pipeline.map(items))
        assert results == [2 * number + 2 for number in range(len(results))]
        assert 6 <= len(results) <= 9

        unfinished = pipeline.map([values(0)] * 20)
        assert next(unfinished)[0] == 2
        with pytest.raises(isof.ArgumentError, match="unfinished"):
            pipeline(values(0))
        unfinished.close()
        assert [each[0] for each in pipeline.map(map(values, range(20)))] == [*range(2, 42, 2)]


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([], "no steps"),
        ([("x", "c", "a"), ("a", "x", "b"), ("b", "x", "c")], "cycle: (\\w -> ){3}\\w$"),
        ([("x", "a", "a")], "cycle: a -> a"),
    ],
)
def test_a_bad_graph_is_refused_before_any_lease(pool, mix, steps, words):
    graph = isof.Graph()
    for step in steps:
        add_mix(graph, mix, *step)
    with pool.lease_many(4), pytest.raises(isof.ArgumentError, match=words):
        graph.place(pool, timeout=0)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda g: g.add("add_one", {"source": "x0"}, {"result": "x1"}), "'x1' is written twice"),
        (lambda g: g.add("add_one", {"sorce": "x0"}, {"result": "y"}), "no argument 'sorce'"),
        (lambda g: g.add("add_one", {"source": "x0"}, {}), "result is not given"),
        (lambda g: g.add("add_one", {"result": "x0"}, {"source": "y"}), "only writes result"),
        (lambda g: g.add("add_one", {"source": values(0)}, {}), "go in its constants"),
        (lambda g: g.add("x25519", {}, {}), "2 different kernels"),
        (lambda g: g.add("add_one", {}, {}, name="s0"), "already has a step named s0"),
        (lambda g: g.buffer("x7", 4, "u4"), "'x7' is declared, but no step uses it"),
    ],
)
def test_a_mistake_is_named(pool, change, words):
    graph = chain(1)
    with pytest.raises(isof.ArgumentError, match=words):
        change(graph)
        graph.place(pool, devices=1)
    assert not pool.leases()


def test_a_declared_buffer_holds_items_to_its_form(pool):
    graph = chain(1)
    graph.buffer("x0", (2, 50), np.uint32)
    with graph.place(pool) as pipeline:
        assert pipeline(values(0)).shape == (2, 50)
        with pytest.raises(isof.ArgumentError, match=r"item 0: x0: .* \(2, 50\)"):
            pipeline(values(0, 99))
