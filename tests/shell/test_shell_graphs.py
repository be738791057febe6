"""The shell as a step of a graph."""

import numpy as np
import pytest
from harness.targets import InProcessTarget

import isof

pytestmark = pytest.mark.slow


def test_items_stream_through_a_shell_between_two_software_nodes(bench, start_node):
    graph = isof.Graph()
    for step in range(3):
        graph.add("add_one", {"source": f"x{step}"}, {"result": f"x{step + 1}"})
    first, last = (start_node(InProcessTarget).open() for _ in range(2))
    items = np.arange(20 * 300, dtype=np.uint32).reshape(20, 300)
    with graph.place([first, bench.open_at(bench.address), last]) as pipeline:
        assert pipeline.placement["add_one-1"].kind == "simulated gateware"
        np.testing.assert_array_equal(list(pipeline.map(items)), items + 3)
