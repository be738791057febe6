"""The soak from start to end, and what it takes to pass."""

import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import isof

from ..errors import BenchmarkError
from ..rig import Count
from .cluster import LOSS, NEVER_KILLED, Cluster, cluster
from .growth import Holdings, holdings_of, leaks
from .jobs import JOBS, SLOT_BYTES, check_bytes
from .killer import VICTIMS, Killer

_WARM_UP_SHARE = 0.15
_LEAST_JOBS_OF_A_KIND = 3
_SETTLING_S = 15


@dataclass(frozen=True)
class Plan:
    seconds: float  # Of work, without the start and the rests.
    seed: int
    pause_s: float  # The mean between a thread's jobs.
    kill_gap_s: float  # The mean between kills.


@dataclass(frozen=True)
class Outcome:
    done: Counter[str]
    errors: Counter[str]
    kills: Counter[str]
    kills_at_work: Counter[str]
    packets: Count
    holdings: dict[str, tuple[Holdings, Holdings]]  # At the baseline, and at the end.


def soak(plan: Plan, folder: Path) -> Outcome:
    """Raises a BenchmarkError at the first wrong result, crash, hang or stuck slot."""
    with cluster(folder, plan.pause_s, plan.seed) as running:
        killer, journal = Killer(running, plan.seed, plan.kill_gap_s), running.journal
        _work(running, killer, [], _WARM_UP_SHARE * plan.seconds)
        baselines = {name: holdings_of(running.actors[name].pid) for name in NEVER_KILLED}
        warm_up = journal.done.copy()

        storm_s = (1 - _WARM_UP_SHARE) * plan.seconds / 2
        _work(running, killer, list(VICTIMS), storm_s)
        baselines["manager"] = holdings_of(running.actors["manager"].pid)
        _work(running, killer, [kind for kind in VICTIMS if kind != "manager"], storm_s)

        running.await_true(partial(_has_no_strays, running), "a worker didn't end with its lease")
        holdings = {
            name: (baseline, _settled(running, name, baseline))
            for name, baseline in baselines.items()
        }
        return Outcome(
            journal.done - warm_up,
            journal.errors,
            killer.kills,
            killer.kills_at_work,
            running.network.losses(),
            holdings,
        )


def shortcomings(plan: Plan, outcome: Outcome) -> list[str]:
    """The leaks, and the ways in which the run was too gentle to show anything."""
    found = [leak for name, pair in outcome.holdings.items() for leak in leaks(name, *pair)]
    least_jobs = max(2 * _LEAST_JOBS_OF_A_KIND, int(plan.seconds / 10))
    found += [
        f"only {outcome.done[job]} {job} jobs of the {least_jobs} needed were done"
        for job in JOBS
        if outcome.done[job] < least_jobs
    ]
    least_kills = max(1, int(plan.seconds / plan.kill_gap_s / len(VICTIMS) / 8))
    found += [
        f"a {kind} was killed only {outcome.kills[kind]} times, and {least_kills} are needed"
        for kind in VICTIMS
        if outcome.kills[kind] < least_kills
    ]
    if outcome.kills_at_work.total() < outcome.kills.total() / 4:
        found.append(f"only {outcome.kills_at_work.total()} kills struck work that was under way")
    offered, dropped = outcome.packets
    if not 0.8 * LOSS.percent * offered < 100 * dropped < 1.2 * LOSS.percent * offered:
        found.append(f"{dropped} of {offered} packets were dropped, which is not {LOSS}")
    return found


def _work(running: Cluster, killer: Killer, kinds: list[str], seconds: float) -> None:
    """Afterwards every slot must come free, and be leased, found clean and run a kernel."""
    done = running.journal.done
    before = done.copy()
    running.tell_clients("go")
    killer.storm(kinds, seconds)
    # On a slow machine this takes longer than the storm.
    running.await_true(
        lambda: all(done[job] >= before[job] + _LEAST_JOBS_OF_A_KIND for job in JOBS),
        "some kinds of job weren't done",
    )
    running.journal.note("resting")
    running.await_rest()
    running.journal.note("sweeping")
    with isof.connect(running.admin_file) as pool, ThreadPoolExecutor(8) as threads:
        list(threads.map(partial(_try_slot, pool), (node.name for node in running.nodes)))
    running.await_rest()
    running.journal.note("swept")


def _try_slot(pool: isof.Pool, name: str) -> None:
    try:
        with pool.lease(node=name, path="network") as device:
            # The first bytes, where every job has left some. The jobs check the rest.
            words = device.allocate(SLOT_BYTES // 64, np.uint32)
            device.load("add_one")(source=words, result=words)
            check_bytes(words.read().tobytes(), b"\1\0\0\0" * words.size, f"{name}'s zeros plus 1")
    except isof.IsofError as error:
        raise BenchmarkError(f"{name} is free, but can't be used: {error}") from None


def _has_no_strays(running: Cluster) -> bool:
    return running.network.pids() - {os.getpid()} == {each.pid for each in running.actors.values()}


def _settled(running: Cluster, name: str, baseline: Holdings) -> Holdings:
    """What a process is about to let go of is no leak."""
    deadline = time.monotonic() + _SETTLING_S
    while True:
        now = holdings_of(running.actors[name].pid)
        if not leaks(name, baseline, now) or time.monotonic() > deadline:
            return now
        time.sleep(0.5)
        running.await_rest()  # The manager ends its idle threads only when it is called.
