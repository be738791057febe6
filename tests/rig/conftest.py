"""The benchmark's rig, used here only to see that bytes arrive right: nothing is timed."""

import pytest
from harness import needs

from benchmarks import nodes
from benchmarks import rig as rigs


@pytest.fixture
def rig():
    for name in ("nft", "tc", "ethtool"):
        needs.tool(name)
    with rigs.rig(servers=2) as made:
        yield made


@pytest.fixture
def node(rig):
    with nodes.serve(rig.link, memory_mib=256) as node:
        yield node


@pytest.fixture
def device(node):
    with node.open() as device:
        yield device
