"""What Prometheus reads from a real manager."""

import re
import resource
from pathlib import Path

import numpy as np
import pytest
from harness.waiting import eventually

import isof
from isof._pool.model import Enrolment, NodeChange

from .activity import lossy_node, waiting_for
from .web import Scrape, fetch

AWKWARD = 'a"b\\n{c="d"},# ü\\'


@pytest.fixture(scope="module")
def awkward(served):
    served.add_node("first", "--slots", "2")
    served.call("PATCH", "nodes", NodeChange(name=AWKWARD, subnet=AWKWARD), node="first")
    served.await_slots(AWKWARD, "free", "free")


def test_it_takes_a_users_or_an_admins_token(served):
    files = [None, served.join_file, served.issue("prometheus"), served.admin_file]
    answers = [fetch(served, "/metrics", file) for file in files]
    assert [answer.status for answer in answers] == [401, 403, 200, 200]
    assert answers[-1].headers["Content-Type"].startswith("text/plain; version=0.0.4")


def test_awkward_names_come_back_whole(served, awkward):
    scrape, node = Scrape.of(served), served.node(AWKWARD)["node"]
    assert scrape("isof_node_up", node=node, name=AWKWARD) == 1
    assert scrape("isof_node_info", node=node, kind="software", subnet=AWKWARD) == 1
    assert scrape("isof_node_round_trip_seconds", node=node) > 0


def test_the_manual_lists_exactly_these_metrics(served, awkward):
    manual = (Path(__file__).parents[2] / "docs" / "monitoring.md").read_text()
    listed = set(re.findall(r"^\| `(isof_\w+)`", manual, re.MULTILINE))
    assert {sample.name for sample in Scrape.of(served).samples} == listed


def test_leases_the_queue_and_outcomes_are_counted(served, awkward):
    pool, before = served.connect(), Scrape.of(served)
    with pytest.raises(isof.PoolError):
        pool.lease(kind="gateware")
    with pool.lease_many(2, node=AWKWARD):
        with pytest.raises(isof.BusyError):
            pool.lease(node=AWKWARD, timeout=0)
        with waiting_for(served, served.admin_file, AWKWARD):
            scrape = Scrape.of(served)
        eventually(lambda: Scrape.of(served)("isof_queue_length") == 0)
    assert scrape("isof_leases") == scrape("isof_slots", state="leased") == 2
    assert scrape("isof_slots", state="quarantined") == 0
    assert scrape("isof_queue_length") == 1
    assert scrape("isof_queue_longest_wait_seconds") > 0
    after = Scrape.of(served)
    for outcome in ("granted", "refused", "timed_out", "cancelled"):
        counts = [each("isof_requests_total", outcome=outcome) for each in (before, after)]
        assert counts[1] == counts[0] + 1, outcome


def test_network_bytes_and_retransmits_are_counted(served):
    with (
        lossy_node(served, "lossy"),
        served.connect().lease(node="lossy", path="network") as device,
    ):
        device.to_device(np.zeros(1 << 20, np.uint8))[:1000].read()
        eventually(lambda: Scrape.of(served)("isof_node_sent_bytes_total", name="lossy"))
        scrape = Scrape.of(served)
    assert scrape("isof_node_received_bytes_total", name="lossy") >= 1 << 20
    assert 1000 <= scrape("isof_node_sent_bytes_total", name="lossy") < 1 << 19
    assert 0 < scrape("isof_node_retransmits_total", name="lossy") < 1000


def test_a_node_that_was_never_reached_is_down_and_has_no_counters(served):
    served.call("POST", "nodes", Enrolment(node="1" * 16, key="2" * 32, name="absent"))
    scrape = Scrape.of(served)
    assert scrape("isof_node_up", name="absent") == 0
    assert scrape("isof_nodes", state="offline") >= 1
    assert scrape("isof_node_round_trip_seconds", name="absent") is None
    assert scrape("isof_node_received_bytes_total", name="absent") is None


def test_a_state_that_cant_be_written_shows_here_and_in_the_health_check(served):
    def health():
        return Scrape.of(served)("isof_state_writable"), fetch(served, "/healthz").status

    limits = resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        with pytest.raises(isof.PoolError, match="can't write its state"):
            served.issue("late")
        assert health() == (0, 503)
    finally:
        resource.prlimit(served.process.pid, resource.RLIMIT_FSIZE, limits)
    served.issue("late")
    assert health() == (1, 200)
