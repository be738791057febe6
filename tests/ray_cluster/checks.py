"""What runs in the driver. After each check, every device must be free.

An actor costs a second to start, so one check may ask several things of the same ones.
"""

import itertools
import os
import runpy
import signal
from contextlib import suppress
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import ray
from applications import models
from harness.native import Action

import isof
from isof._pool.access import read_access_file
from isof.ray import Actors, Stage, Work

EXAMPLES = Path(__file__).parents[2] / "examples" / "ray"


def words(number, size=50_000):
    return np.full(size, number, np.uint32)


def trial(number, action=Action.COUNT):
    """The kernel adds one to the first word."""
    return {"tally": words(number, 2), "action": int(action)}


def firsts(results):
    return [int(result[0]) for result in results]


def small_model(site):
    text = "(float[4] x) => (float[4] y) { scaled = Mul(x, w) y = Relu(scaled) }"
    path = models.save(site.folder, text, w=models.noise(4))
    return path, models.reference(path)


def check_a_killed_actor_gets_its_device_back_and_loses_no_item(site):
    image = site.copy_of_trial()
    work = site.work(image, constants={"value": 0}, timeout=0)
    image.unlink()  # As on a host that doesn't share the driver's files.
    # No device is spare, and each Ray node has one CPU.
    with site.pool.lease(), Actors(work, 2, num_cpus=1) as actors:
        results = actors.map(map(trial, range(200)), batch_size=3)
        early = firsts(itertools.islice(results, 50))
        before = actors.info()
        os.kill(before[0].pid, signal.SIGKILL)
        assert early + firsts(results) == list(range(1, 201))
        after = actors.info()

    assert sorted(each.ray_node for each in before) == sorted(site.ray_nodes)
    assert all(each.items for each in before + after)
    assert {(d.path, d.sealed) for each in before + after for d in each.devices} == {
        ("network", True)
    }
    [lost], [again] = before[0].devices, after[0].devices
    assert after[0].pid != before[0].pid
    assert again.lease != lost.lease
    assert (again.node, again.slot) == (lost.node, lost.slot)
    assert after[1].devices == before[1].devices


def check_errors_come_once_in_their_place(site):
    with Actors(site.work(site.copy_of_trial(), constants={"value": 0}), 1) as actors:
        [before] = actors.info()
        for bad, error, message in [
            (trial(0, Action.CRASH), isof.KernelError, "item 7, step trial: .*the kernel crashed"),
            ({"tally": "text", "action": 0}, isof.ArgumentError, "item 7: "),
        ]:
            results = actors.map([*map(trial, range(7)), bad, trial(8)], batch_size=3)
            assert firsts(itertools.islice(results, 6)) == [1, 2, 3, 4, 5, 6]
            with pytest.raises(error, match=f"^{message}") as raised:
                list(results)
            assert raised.type is error

        items = [{"tail": words(0)}, trial(1), words(2), trial(3)]
        first, one, second, three = actors.map(items, batch_size=4, return_errors=True)
        assert firsts([one, three]) == [2, 4]
        assert str(first).startswith("item 0: step trial: there is no argument 'tail'")
        assert str(second).startswith("item 2")

        with pytest.raises(isof.KernelError):
            ray.get(actors.handles[0].run.remote(trial(0, Action.FAIL)))

        taken = []

        def refilled():
            item = trial(0)
            for number in range(20):
                item["tally"][0] = number
                taken.append(number)
                yield item
            raise OSError("the disk is gone")

        results = actors.map(refilled(), batch_size=3, in_flight=2)
        assert firsts([next(results)]) == [1]
        assert len(taken) == 6
        assert firsts(itertools.islice(results, 19)) == list(range(2, 21))
        with pytest.raises(OSError, match="the disk is gone"):
            next(results)

        assert firsts(actors.map([ray.put(trial(4)), trial(5)], batch_size=2)) == [5, 6]
        [after] = actors.info()
    assert (after.pid, after.devices) == (before.pid, before.devices)
    with pytest.raises(isof.ArgumentError, match="the actors are closed"):
        actors.map([])


def check_a_graph_moves_off_a_lost_node(site):
    image = site.copy_of_trial()
    graph = isof.Graph()
    graph.add(image, {"tally": "x"}, {"tally": "y"}, {"action": 0, "value": 0})
    graph.add(image, {"tally": "y"}, {"tally": "z"}, {"action": 0, "value": 0})
    work = site.work(graph)
    image.unlink()
    with site.pool.lease_many(3) as steady:
        doomed = site.served.add_node("doomed", "--slots", "2", "--no-builds")
        with Actors(work, 1) as actors:
            steady.close()
            results = actors.map((words(number, 1000) for number in range(60)), batch_size=4)
            early = firsts(itertools.islice(results, 10))
            doomed.kill()
            assert early + firsts(results) == list(range(2, 62))
            [info] = actors.info()
    assert [device.node for device in info.devices] == [site.node] * 2
    site.served.call("DELETE", "nodes", node="doomed")


def check_a_model_reaches_an_actor_that_uses_its_own_isof_pool(site):
    path, reference = small_model(site)
    work = Work(isof.Model(path), path="network", threads=1)
    path.unlink()
    inputs = models.noise(6, 4, seed=1)
    environment = {"env_vars": {"ISOF_POOL": str(site.access_file)}}
    actors = Actors(work, 1, runtime_env=environment)  # Never closed, but dropped.
    [actor] = actors.handles
    results = ray.get([actor.run.remote(each) for each in inputs])
    assert np.array_equal(results, [reference(each) for each in inputs])
    with pytest.raises(isof.ArgumentError, match=r"^input 1: .* not float32\[5\]"):
        list(actors.map([inputs[0], models.noise(5)]))


def check_an_actor_with_no_pool_makes_no_private_one(site):
    with (
        mock.patch.dict(os.environ, ISOF_POOL=str(site.access_file)),  # Only on the driver.
        pytest.raises(isof.PoolError, match=r"^the Ray worker knows of no pool"),
    ):
        Actors(Work("add_one"), 1)


def check_mistakes_are_refused_on_the_driver(site):
    for make, error, message in [
        (lambda: Work("missing.isof"), isof.ImageError, "can't read the image missing.isof"),
        (lambda: Work("add_one", split=True), isof.ArgumentError, "has no option 'split'"),
        (lambda: Work("add_one", send_access=True), isof.PoolError, "knows of no pool"),
        (lambda: Work(7), isof.ArgumentError, "a Graph or a Model, not int"),
        (lambda: Actors("add_one", 1), isof.ArgumentError, "Work, not str"),
        (lambda: Actors(Work("add_one"), 0), isof.ArgumentError, "from 1 up, not 0"),
    ]:
        with pytest.raises(error, match=message):
            make()
    with (
        mock.patch.object(ray, "is_initialized", return_value=False),
        pytest.raises(isof.ArgumentError, match=r"call ray\.init first"),
    ):
        Actors(Work("add_one"), 1)


def check_a_stage_finds_its_columns(site):
    stage = Stage(site.work("add_one"))
    row = stage({"source": words(1, 3), "count": 2})  # Not the kernel's length of that name.
    assert (row["result"].tolist(), row["count"]) == ([2, 2, 2], 2)
    with pytest.raises(isof.ArgumentError, match="the inputs are source, and the columns data"):
        stage({"data": words(1)})
    with pytest.raises(isof.ArgumentError, match="no column 'date' for source, only data"):
        Stage(site.work("add_one"), columns={"source": "date"})({"data": words(1)})


def check_a_stage_gives_an_idle_device_back_and_runs_a_model_on_each_row(site):
    path, reference = small_model(site)
    stage = Stage(site.work(isof.Model(path), threads=1), each_row=True, idle=0.2)
    inputs = models.noise(6, 4, seed=2)
    site.await_all_free()
    assert np.array_equal(stage({"x": inputs})["y"], [reference(each) for each in inputs])


def check_the_examples_run(site):
    with mock.patch.dict(os.environ, ISOF_POOL=str(site.access_file)):
        for example in sorted(EXAMPLES.glob("*.py")):
            runpy.run_path(str(example))


def check_a_failed_dataset_keeps_no_device(site):
    rows = ray.data.from_items([trial(0, Action.FAIL)]).map(
        Stage,
        fn_constructor_args=[
            site.work(site.copy_of_trial(), constants={"value": 0}, send_access=True)
        ],
        compute=ray.data.ActorPoolStrategy(size=1),
    )
    with (
        mock.patch.object(rows.context, "raise_original_map_exception", True),
        pytest.raises(isof.KernelError) as raised,
    ):
        rows.take_all()
    site.await_all_free()  # While the error is kept, as it is in a notebook.
    assert "step trial" in str(raised.value)


def check_a_sent_token_is_shown_nowhere(site):
    """Last, so that Ray's logs have all the others' too."""
    work = site.work("add_one", send_access=True)
    with Actors(work, 1) as actors:
        assert firsts(actors.map([words(1)])) == [2]
        shown = [repr((work, vars(work), actors.info(), actors.handles)).encode()]
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.getsid(int(process.name)) == os.getpid():
                    shown += [(process / name).read_bytes() for name in ("cmdline", "environ")]
    logs = (Path.home() / "ray" / "session_latest" / "logs").rglob("*")
    everything = b"".join(shown + [path.read_bytes() for path in logs if path.is_file()])
    assert b"ray::Actor" in everything
    assert read_access_file(site.access_file).token.encode() not in everything
