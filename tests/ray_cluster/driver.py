"""Starts a served pool and a Ray cluster, then runs each check that it is told the name of."""

import gc
import os
import shutil
import sys
import time
import traceback
from contextlib import closing
from pathlib import Path

from harness.pools import ServedPool
from harness.waiting import PATIENCE_S

import isof.ray
from benchmarks import ray_cluster

from . import checks

SLOTS = 3


class Site:
    def __init__(self, served, ray_nodes, trial_image):
        self.served, self.ray_nodes, self._trial_image = served, ray_nodes, trial_image
        self.folder = served.folder
        self.node = served.add_inner_node("steady", slots=SLOTS).node
        self.access_file = served.issue("ray")
        self.pool = served.connect()

    def work(self, what, **options):
        options = {"access_file": self.access_file, "path": "network"} | options
        return isof.ray.Work(what, **options)

    def copy_of_trial(self):
        return Path(shutil.copy(self._trial_image, self.folder))

    def await_all_free(self, within_s=PATIENCE_S):
        deadline = time.monotonic() + within_s
        while (states := [each.state for each in self.pool.devices()]) != ["free"] * SLOTS:
            assert time.monotonic() < deadline, states
            time.sleep(0.05)


def run(check, site):
    site.await_all_free(within_s=2)  # If an earlier check has leaked one, the rest fail quickly.
    try:
        check(site)
    finally:
        gc.collect()  # An error that was caught can keep what the check has dropped.
        site.await_all_free()


def main(folder, trial_image):
    # With these, Ray writes down what it would give its dashboard.
    os.environ["RAY_enable_export_api_write"] = "1"  # noqa: SIM112
    with closing(ServedPool(folder)) as served, ray_cluster.cluster(2) as ray_nodes:
        site = Site(served, ray_nodes, trial_image)
        for name in map(str.strip, sys.stdin):
            try:
                run(getattr(checks, f"check_{name}"), site)
            except BaseException:  # pytest's failures are no Exceptions.
                print(f"{traceback.format_exc()}\n{name}: failed", flush=True)
            else:
                print(f"\n{name}: passed", flush=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
