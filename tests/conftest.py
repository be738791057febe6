"""Options and fixtures for all the tests."""

import gc
import itertools
import os
import subprocess
from contextlib import ExitStack, closing

import pytest
from hypothesis import settings

import isof

# Or, in every process that imports NumPy, a thread for each further core spins for a while.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
# Amaranth and pytest make millions of objects, and the default has them searched again and again.
gc.set_threshold(50_000)

pytest.register_assert_rewrite("harness")

from harness import native, needs  # noqa: E402
from harness.targets import InProcessTarget, SoftwareTarget  # noqa: E402

settings.register_profile("repeatable", derandomize=True, deadline=None, max_examples=60)
settings.load_profile("repeatable")


def pytest_addoption(parser):
    group = parser.getgroup("isof", "run tests/conformance against a node of your own")
    group.addoption("--node", metavar="ADDRESS", help="its HOST:PORT or INTERFACE/MAC")
    group.addoption("--node-key-file", metavar="FILE", help="its key file")
    group.addoption("--node-plain", action="store_true", help="connect in plain mode")
    group.addoption("--node-protocol", choices=["irdma", "idma"], help="the protocol to use")
    group.addoption(
        "--second-node",
        metavar="ADDRESS",
        help="a node to copy to and from; the same address, if that node has two slots",
    )
    group.addoption("--second-node-key-file", metavar="FILE", help="default: --node-key-file")


def pytest_configure(config):
    gc.set_threshold(50_000)  # By default, the collector takes half of an elaboration's time.
    if bool(config.getoption("--node")) != bool(config.getoption("--node-key-file")):
        raise pytest.UsageError("--node and --node-key-file go together")
    if config.getoption("--second-node") and not config.getoption("--node"):
        raise pytest.UsageError("--second-node needs --node")


# Left to the end, each would keep one core busy while the others stand idle.
LONGEST_FILES = (
    "test_install.py",
    "test_board_build.py",
    "test_shell_wide.py",
    "test_huge_transfer.py",
    "test_shell_on_a_tap.py",
    "test_shell_streams.py",
)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """One process takes a whole file, or all conformance tests of one target, which starts once."""
    for item in items:
        target = getattr(item, "callspec", None) and item.callspec.params.get("shared_node")
        is_conformance = item.path.parent.name == "conformance"
        item.add_marker(pytest.mark.xdist_group(target if is_conformance else item.path.stem))
    yield
    items.sort(key=lambda item: item.path.name not in LONGEST_FILES)


def pytest_collection_finish():
    gc.collect()
    gc.freeze()


def pytest_runtest_setup(item):
    if not item.get_closest_marker("root"):
        return
    if os.geteuid() != 0:
        needs.lacking("needs root, to make network namespaces")
    needs.tool("ip")
    # A container's root often lacks this right.
    if subprocess.run([needs.tool("unshare"), "--net", "true"], capture_output=True).returncode:
        needs.lacking("needs the right to make network namespaces")


@pytest.fixture(scope="session")
def shared_node(tmp_path_factory):
    with closing(SoftwareTarget(tmp_path_factory.mktemp("node"))) as node:
        yield node


@pytest.fixture
def target(shared_node):
    """A free software node in another process."""
    yield shared_node
    shared_node.tidy()


@pytest.fixture
def usual_node():
    """What `start_node` starts unless it is told otherwise."""
    return InProcessTarget


@pytest.fixture
def start_node(tmp_path, usual_node):
    """Starts a node that lasts until the test ends."""
    folders = (tmp_path / f"node{number}" for number in itertools.count())
    with ExitStack() as started:

        def start_node(kind=usual_node, **options):
            folder = next(folders)
            folder.mkdir()
            return started.enter_context(closing(kind(folder, **options)))

        yield start_node


@pytest.fixture
def device(target):
    return target.open()


@pytest.fixture
def add_one(device):
    return device.load("add_one")


@pytest.fixture
def pool():
    with isof.embedded(nodes=2, memory="4MiB") as pool:
        yield pool


@pytest.fixture(scope="session")
def trial_image(tmp_path_factory):
    """The path of an image that no node has unless a test installs it."""
    return native.build_trial_image(tmp_path_factory.mktemp("trial"))
