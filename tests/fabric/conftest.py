"""Nodes for the tests of what goes on between them."""

import itertools
from contextlib import ExitStack, closing

import pytest
from harness.targets import InProcessTarget

from benchmarks.namespaces import namespace


@pytest.fixture
def start_node(tmp_path):
    """Starts a node that lasts until the test ends."""
    folders = (tmp_path / f"node{number}" for number in itertools.count())
    with ExitStack() as started:

        def start_node(kind=InProcessTarget, **options):
            folder = next(folders)
            folder.mkdir()
            return started.enter_context(closing(kind(folder, **options)))

        yield start_node


@pytest.fixture
def pair(start_node):
    """Devices on two nodes, over the network."""
    return start_node().open(), start_node().open()


@pytest.fixture
def private_loopback():
    """Where a node may listen on every address."""
    with namespace("loopback") as private, private.entered():
        yield
