"""Served pools whose nodes differ, or are killed in mid-stream."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from harness.pools import ServedPool

import isof

from .items import dawdling, values


@pytest.mark.slow
def test_a_map_goes_on_and_a_graph_says_so(tmp_path, mix):
    items = [dawdling(10) + values(0) * np.uint32(number) for number in range(60)]
    constants = {"b": values(0), "factor": 1}
    with closing(ServedPool(tmp_path)) as served:
        doomed = served.add_node("doomed", "--slots", "2")
        served.add_inner_node("lasting", slots=3)
        pool = served.connect()
        graph = isof.Graph()
        graph.add("add_one", {"source": "x"}, {"result": "y"})
        graph.add(mix, {"a": "y"}, {"result": "z"}, constants)
        graph.add("add_one", {"source": "z"}, {"result": "out"})
        nodes = ("lasting", "doomed", "lasting")
        pipeline = graph.place([pool.lease(node=name, path="network") for name in nodes])
        piped = pipeline.map(items)
        mapped = pool.map(mix, items, constants=constants, devices=2, path="network")
        from_graph, from_map = [next(piped)], [next(mapped)]

        doomed.process.kill()
        with ThreadPoolExecutor() as threads:
            rest = threads.submit(list, mapped)
            with pytest.raises(isof.UnreachableError, match=doomed.address):
                from_graph.extend(piped)
            from_map += rest.result()

    np.testing.assert_array_equal(from_map, [item + values(0) for item in items])
    np.testing.assert_array_equal(from_graph, [i + values(2) for i in items[: len(from_graph)]])


def test_a_map_leaves_out_free_devices_that_refuse_its_image(tmp_path, mix):
    with closing(ServedPool(tmp_path)) as served:
        served.add_inner_node("bare")
        served.add_node("stocked", "--image", mix)
        pool, constants = served.connect(), {"b": values(0), "factor": 1}
        results = pool.map("mix", map(values, range(9)), constants=constants)
        assert next(results)[0] == 0
        assert [lease.name for lease in pool.leases()] == ["stocked"]
        assert [each[0] for each in results] == list(range(1, 9))
        with pytest.raises(isof.ImageError, match="'mix' is neither a file nor an image"):
            next(pool.map("mix", [values(0)], constants=constants, devices=2))
