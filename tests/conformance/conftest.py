"""Runs each test of this folder against every target, or against the node that --node names.

The tests here use only the public API and the built-in `add_one`, and fit any size of memory.

    pytest tests/conformance --node=HOST:PORT --node-key-file=FILE
"""

from contextlib import closing

import pytest
from harness.targets import TARGETS, Target


def pytest_generate_tests(metafunc):
    names = ["yours"] if metafunc.config.getoption("--node") else list(TARGETS)
    metafunc.parametrize("shared_node", names, indirect=True, scope="session")


@pytest.fixture(scope="session")
def shared_node(request, tmp_path_factory):
    if request.param in TARGETS:
        target = TARGETS[request.param](tmp_path_factory.mktemp(request.param))
    else:
        option = request.config.getoption
        target = Target(option("--node"), option("--node-key-file"), plain=option("--node-plain"))
    with closing(target):
        yield target
