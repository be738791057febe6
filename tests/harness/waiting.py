"""Waits with deadlines, and Ctrl-C."""

import os
import signal
import threading
import time
from contextlib import contextmanager

import pytest

# Only a failing test waits this long, so it can be generous to a loaded machine.
PATIENCE_S = 30


def eventually(condition, within_s=PATIENCE_S):
    deadline = time.monotonic() + within_s
    while not condition():
        assert time.monotonic() < deadline, f"still false after {within_s} s"
        time.sleep(0.002)


@contextmanager
def within(limit_s):
    began = time.monotonic()
    yield
    assert time.monotonic() - began < limit_s


@contextmanager
def ended_by_ctrl_c():
    """Expect the block to wait until a SIGINT, and to end before any 4 s timeout could."""
    # A shell starts its background jobs with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    press = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    try:
        with within(3), pytest.raises(KeyboardInterrupt):
            press.start()
            try:
                yield
            finally:
                press.cancel()
                press.join()
    finally:
        signal.signal(signal.SIGINT, previous)
