"""A Ray cluster of several nodes on this host, which can reach nothing but its own loopback.

Left to itself, Ray reports its usage, probes clouds' metadata addresses, and finds its own address
through a public one. So its driver is a child process, in a namespace, with all that turned off.
"""

import logging
import os
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from . import processes
from .errors import BenchmarkError
from .namespaces import Namespace
from .processes import Child

_LOOPBACK = "127.0.0.1"
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": f"http://{_LOOPBACK}:1",  # It reports even that it's turned off.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_worker_niceness": "0",  # At its default of 15, actors starve beside any other work.
}
# With this in its home, Ray doesn't ask which cloud it is in.
_BOOTSTRAP_FILE = "ray_bootstrap_config.yaml"


@contextmanager
def driver(namespace: Namespace, *arguments: str | Path, **environment: str) -> Iterator[Child]:
    """Python with these `arguments`, where it may call `cluster`.

    It gets none of our environment but `PATH`, so that no proxy or other cluster is named there.
    """
    # Ray's sockets lie in here, and a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="isof-", dir="/tmp") as home:
        Path(home, _BOOTSTRAP_FILE).write_text("{}")
        places = {"HOME": home, "TMPDIR": home, "PYTHONPATH": str(Path(__file__).parents[1])}
        variables = {"PATH": os.environ["PATH"]} | places | environment | _SETTINGS
        assignments = [f"{name}={value}" for name, value in variables.items()]
        command = namespace.command("setsid", "env", "-i", *assignments, sys.executable, *arguments)
        with processes.background(command) as child:
            try:
                yield child
            finally:
                _kill_session(namespace, child.pid)


def _kill_session(namespace: Namespace, leader: int) -> None:
    """Ray's workers have process groups of their own, and would outlive its daemons."""
    deadline = time.monotonic() + processes.TIMEOUT_S
    while time.monotonic() < deadline:
        has_members = False
        for pid in map(int, processes.run(["ip", "netns", "pids", namespace.name]).split()):
            with suppress(ProcessLookupError):
                if os.getsid(pid) == leader:
                    os.kill(pid, signal.SIGKILL)
                    has_members = True
        if not has_members:
            return
    raise BenchmarkError(f"Ray's processes still ran {processes.TIMEOUT_S} s after their end")


@contextmanager
def cluster(nodes: int, *, cpus: int = 1) -> Iterator[list[str]]:
    """Starts the nodes, each with so many `cpus`, connects this process, and gives their ids."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise BenchmarkError("Ray is run only in a network namespace with nothing but loopback")
    if not (_SETTINGS.items() <= os.environ.items() and (Path.home() / _BOOTSTRAP_FILE).exists()):
        raise BenchmarkError("Ray is run only in a process that `ray_cluster.driver` started")

    import ray
    from ray.cluster_utils import Cluster

    with ExitStack() as stack:
        started = Cluster()
        stack.callback(started.shutdown)
        add_node = partial(
            started.add_node, node_ip_address=_LOOPBACK, include_dashboard=False, no_monitor=True
        )
        ids = [add_node(num_cpus=cpus).node_id for _ in range(nodes)]
        ray.init(started.address, _node_ip_address=_LOOPBACK, logging_level=logging.ERROR)
        stack.callback(ray.shutdown)
        yield ids
