"""Nodes that are killed in mid-stream. One pool serves all, since each loss takes 4 s to notice."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness.pools import ServedPool

import isof

from .items import dawdling, values

pytestmark = pytest.mark.slow


def test_a_map_goes_on_and_a_graph_says_so(tmp_path, mix):
    items = [dawdling(10) + values(0) * np.uint32(number) for number in range(60)]
    constants = {"b": values(0), "factor": 1}
    served = ServedPool(tmp_path)
    try:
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
    finally:
        served.close()

    np.testing.assert_array_equal(from_map, [item + values(0) for item in items])
    np.testing.assert_array_equal(from_graph, [i + values(2) for i in items[: len(from_graph)]])
