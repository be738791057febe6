"""Child processes that a test talks to line by line."""

import os
import select
import signal
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

from .waiting import PATIENCE_S


class Program:
    """Python with the given arguments. Its standard error comes mixed into its output."""

    def __init__(self, *arguments, environment=None):
        search_path = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]
        imports = {"PYTHONPATH": os.pathsep.join(filter(None, search_path))}
        self.process = subprocess.Popen(
            [sys.executable, "-u", *map(str, arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            env=os.environ | imports | (environment or {}),
        )

    @classmethod
    def from_source(cls, source, *arguments, environment=None):
        prelude = "import os, sys, isof\nfrom harness.jobs import *\n"
        return cls("-c", prelude + textwrap.dedent(source), *arguments, environment=environment)

    def line(self):
        assert select.select([self.process.stdout], [], [], PATIENCE_S)[0], "it printed nothing"
        return self.process.stdout.readline().decode().strip()

    def finish(self):
        """Answer its `input()`, expect a clean exit, and return the rest of its output."""
        output = self.process.communicate(b"\n", timeout=2 * PATIENCE_S)[0].decode().strip()
        assert self.process.returncode == 0, output
        return output

    @contextmanager
    def stopped(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def kill(self):
        with self.process:
            self.process.kill()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill()


def children(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return {int(child) for path in lists for child in _read_if_there(path).split()}


def is_running(pid):
    # An orphan stays a zombie where no init process reaps it, as in many containers.
    status = _read_if_there(Path(f"/proc/{pid}/status"))
    return bool(status) and "State:\tZ" not in status


def _read_if_there(path):
    try:
        return path.read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""
