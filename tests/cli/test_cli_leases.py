"""`isof lease`, `leases` and `release`, and the commands that take their device from a pool."""

import json
import math
import os

import numpy as np
import pytest
import typer
from harness.waiting import eventually

from isof._cli.durations import duration_option, format_duration

JOB = ("run", "add_one", "source=in.npy", "result=out.npy")


def test_a_lease_is_listed_until_it_is_released(cli, team):
    (lease,) = cli.succeed("lease", "--for", "1h30m", "--node", "large").split()
    (listed,) = cli.report("leases", "--pool", team.bob)["leases"]
    assert (listed["id"], listed["user"], listed["name"]) == (lease, "ada", "large")
    assert listed["ends_at"] - listed["began_at"] == pytest.approx(5400)
    row = next(line.split() for line in cli.succeed("devices").splitlines() if "large" in line)
    assert row[-4:] == ["leased", "ada", "default", "speed=high"]

    assert lease in cli.fail("release", lease, "--pool", team.bob)
    assert "'stale'" in cli.fail("release", "stale", lease)
    assert team.connect().leases() == []


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ("--kind software --subnet default", ["small"]),
        ("--label speed=high", ["large"]),
        ("--memory 2MiB", ["large"]),
        ("--count 2", ["large", "small"]),
    ],
)
def test_requirements(cli, team, options, names):
    leases = cli.report("lease", "--for", "60", *options.split())
    assert sorted(lease["name"] for lease in leases) == names


def test_the_impossible_is_refused(cli, team):
    line = cli.fail("lease", "--for=1h", "--kind=card", "--subnet=lab", "--timeout=inf")
    assert "can never give 1 card device in subnet lab" in line


def test_the_queue_is_shown_and_moves_when_an_admin_revokes(cli, team):
    (held,) = team.connect(team.bob).hold(60, node="small")
    request = ("lease", "--for", "1m", "--node", "small")
    assert "within 0.1 s" in cli.fail(*request, "--timeout", "0.1")
    waiting = cli.start(*request)
    eventually(lambda: team.call("GET", "overview")["queue"])
    leases, queue = cli.succeed("leases").split("\n\n")
    assert leases.splitlines()[1].split()[:3] == [held, "bob", "small"]
    assert "ada" in queue
    assert "1 device on node small" in queue

    cli.succeed("release", held, "--pool", team.admin_file)
    assert cli.finish(waiting).stdout.split() == [team.connect().leases()[0].id]


def test_ids_that_nobody_reads_are_released(cli, team):
    reader, writer = os.pipe()
    os.close(reader)
    assert cli.run("lease", "--for", "1h", stdout=writer).returncode == 1
    os.close(writer)
    assert team.connect().leases() == []


def test_run_bench_and_doctor_use_a_lease_and_keep_it(cli, team, numbers):
    (lease,) = team.connect(team.ada).hold(60, node="large")
    large = team.node("large")["node"]
    assert cli.report(*JOB, "--lease", lease)["device"]["node"] == large
    assert np.array_equal(np.load("out.npy"), numbers + 1)
    quick = ("--size", "1KiB", "--iterations", "5", "--seconds", "0")
    assert cli.report("bench", *quick, "--lease", lease)["device"]["node"] == large
    assert large in cli.succeed("doctor", "--lease", lease)
    assert [each.id for each in team.connect().leases()] == [lease]


def test_node_without_a_key_file_means_one_of_the_pool(cli, team, numbers, monkeypatch):
    monkeypatch.delenv("ISOF_POOL")
    options = ("--pool", team.bob, "--node", "large")
    device = cli.report(*JOB, *options, "--plain")["device"]
    assert (device["node"], device["sealed"]) == (team.node("large")["node"], False)
    assert device["node"] in cli.succeed("doctor", *options)
    outcome = cli.run("doctor", "--json", "--pool", team.bob, "--node", "nowhere")
    last = json.loads(outcome.stdout)["findings"][-1]
    assert (last["check"], last["status"]) == ("lease", "fail")


@pytest.mark.parametrize(
    "command",
    ["leases", "lease --for 1h", "peek 0", "exec --lease a true", "bench --lease a", "pool nodes"],
)
def test_commands_that_need_a_served_pool_say_so(cli, command):
    assert "--pool ACCESS_FILE, or set ISOF_POOL" in cli.fail(*command.split())


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("1.5h", 5400), ("1H 30m", 5400), ("2d5s", 172_805), ("inf", math.inf)],
)
def test_durations(text, seconds):
    assert duration_option(text) == seconds


@pytest.mark.parametrize("text", ["", "-1", "nan", "1h30", "5ms", "1:30"])
def test_unclear_durations_are_refused(text):
    with pytest.raises(typer.BadParameter, match="is not a time"):
        duration_option(text)


def test_durations_are_shown_in_two_units():
    shown = [format_duration(seconds) for seconds in (-3, 59.6, 3601, 90_000)]
    assert shown == ["0s", "1m0s", "1h0m", "1d1h"]
