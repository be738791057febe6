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
def ended_by_ctrl_c(once=lambda: True):
    """Expect the block to wait until a SIGINT, and to end before any 4 s timeout could.

    The signal comes after 0.2 s, or as much later as `once` takes to hold.
    """
    is_over = threading.Event()

    def interrupt():
        is_over.wait(0.2)
        while not (is_over.is_set() or once()):
            is_over.wait(0.01)
        if not is_over.is_set():
            os.kill(os.getpid(), signal.SIGINT)

    # A shell starts its background jobs with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    press = threading.Thread(target=interrupt)
    try:
        with within(3), pytest.raises(KeyboardInterrupt):
            press.start()
            try:
                yield
            finally:
                is_over.set()
                press.join()
    finally:
        signal.signal(signal.SIGINT, previous)
