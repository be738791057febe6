"""Child processes that are waited for with a deadline and never outlive their block."""

import os
import select
import shlex
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from .errors import BenchmarkError

Command = Sequence[str | Path]

TIMEOUT_S = 120
_STOP_TIMEOUT_S = 10


def _shown(command: Command) -> str:
    return shlex.join(map(str, command))


def _one_line(text: str) -> str:
    return " ".join(text.split())[-500:] or "no output"


def run(command: Command, *, directory: Path | None = None) -> str:
    """Run a command to its end and return its standard output."""
    try:
        done = subprocess.run(
            command, cwd=directory, capture_output=True, text=True, timeout=TIMEOUT_S
        )
    except FileNotFoundError:
        raise BenchmarkError(f"{command[0]} is not installed, or not on PATH") from None
    except subprocess.TimeoutExpired:
        raise BenchmarkError(f"`{_shown(command)}` took more than {TIMEOUT_S} s") from None
    if done.returncode != 0:
        raise BenchmarkError(f"`{_shown(command)}` failed: {_one_line(done.stderr or done.stdout)}")
    return done.stdout


class Child:
    """A running process that is spoken to in lines. Its errors go to its log, or to ours."""

    def __init__(self, process: subprocess.Popen[bytes], command: Command) -> None:
        assert process.stdin is not None and process.stdout is not None
        self.pid = process.pid
        self._input = process.stdin.fileno()
        self._output = process.stdout.fileno()
        self._name = _shown(command)
        self._unread = b""

    def write_line(self, line: str) -> None:
        try:
            os.write(self._input, f"{line}\n".encode())
        except BrokenPipeError:
            raise BenchmarkError(f"`{self._name}` ended early") from None

    def speaks_within(self, seconds: float) -> bool:
        return bool(self._unread or select.select([self._output], [], [], seconds)[0])

    def read_line(self) -> str:
        deadline = time.monotonic() + TIMEOUT_S
        while b"\n" not in self._unread:
            if not select.select([self._output], [], [], max(0, deadline - time.monotonic()))[0]:
                raise BenchmarkError(f"`{self._name}` was silent for {TIMEOUT_S} s")
            data = os.read(self._output, 4096)
            if not data:
                raise BenchmarkError(f"`{self._name}` ended early")
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        return line.decode()

    def wait_until_listening(self) -> str:
        """Return the address from the server's `listening on HOST:PORT` line."""
        while True:
            _, found, rest = self.read_line().partition("listening on ")
            if found:
                return rest.split()[0].rstrip(",;")


@contextmanager
def background(command: Command, *, log: IO[bytes] | None = None) -> Iterator[Child]:
    """Keep a command running for the length of the block."""
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
    ) as process:
        try:
            yield Child(process, command)
        finally:
            process.terminate()
            try:
                process.wait(_STOP_TIMEOUT_S)
            except subprocess.TimeoutExpired:
                process.kill()
