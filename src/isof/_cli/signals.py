"""Keep signals away from all threads but the main one."""

import signal
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

FROM_KEYBOARD = {signal.SIGINT, signal.SIGQUIT}
FROM_USERS = {*FROM_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2}


@contextmanager
def blocked(numbers: Iterable[int] = FROM_USERS) -> Iterator[None]:
    """They wait until the block ends. Threads that start inside it never take them."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
