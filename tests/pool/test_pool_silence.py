"""Programs that fall silent for longer than a node waits. They all do so side by side."""

import time
from contextlib import ExitStack, closing
from types import SimpleNamespace

import numpy as np
import pytest
from harness.pools import ServedPool
from harness.programs import Program
from harness.waiting import eventually

from isof._pool.model import LeaseRequest, Wish

pytestmark = pytest.mark.slow

FREE_WITHIN_S = 15
STOPPED_FOR_S = 12

PROGRAM = """
    pool, node = isof.connect(sys.argv[1]), sys.argv[2]
    if node == "held":
        device = pool.attach(*pool.hold(600, node=node), path="network")
    else:
        device = pool.lease(node=node, path="network")
    buffer = device.to_device(b"data")
    input("ready\\n")
    try:
        print(bytes(buffer.read()).decode())
    except isof.IsofError as error:
        print(type(error).__name__)
"""


@pytest.fixture(scope="module")
def silence(tmp_path_factory):
    """Each node is named after what befalls its user."""
    with ExitStack() as stack:
        served = stack.enter_context(closing(ServedPool(tmp_path_factory.mktemp("silence"))))
        for name in ("killed", "stopped", "held", "idle", "unclaimed"):
            served.add_inner_node(name)
        programs = {
            name: stack.enter_context(Program.from_source(PROGRAM, served.admin_file, name))
            for name in ("killed", "stopped", "held", "idle")
        }
        for program in programs.values():
            assert program.line() == "ready"
        served.call("POST", "leases", LeaseRequest(id="unclaimed", wish=Wish(node="unclaimed")))
        programs["killed"].kill()
        began, freed_after_s = time.monotonic(), {}

        def all_are_back():
            time.sleep(0.1)
            for node in served.call("GET", "overview")["nodes"]:
                if node["slots"] == ["free"]:
                    freed_after_s.setdefault(node["name"], time.monotonic() - began)
            return len(freed_after_s) >= 3 and time.monotonic() > began + STOPPED_FOR_S

        with programs["stopped"].stopped(), programs["held"].stopped():
            eventually(all_are_back)
        yield SimpleNamespace(served=served, programs=programs, freed_after_s=freed_after_s)


@pytest.mark.parametrize("name", ["killed", "stopped", "unclaimed"])
def test_a_silent_users_device_is_free_and_scrubbed_in_time(silence, name):
    assert silence.freed_after_s[name] <= FREE_WITHIN_S
    with silence.served.connect().lease(node=name, timeout=0) as device:
        assert not device.allocate(4, np.uint8).read().any()


def test_a_program_that_was_stopped_learns_that_its_lease_ended(silence):
    assert silence.programs["stopped"].finish() == "LeaseEndedError"


@pytest.mark.parametrize("name", ["held", "idle"])
def test_a_held_lease_outlasts_a_debugger_and_any_lease_an_idle_program(silence, name):
    assert silence.programs[name].finish() == "data"
