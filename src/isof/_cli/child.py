"""Run a program as if it had been started directly: with its signals and its exit status."""

import signal
import subprocess
import threading
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from isof._cli.signals import FROM_KEYBOARD, FROM_USERS, blocked

_SI_KERNEL = 0x80


def run_child(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Its status as a shell gives it. For the main thread; start any other inside `blocked`."""
    # What is ignored, as under nohup, stays so for the program.
    numbers = {number for number in FROM_USERS if signal.getsignal(number) != signal.SIG_IGN}
    awaited = {*numbers, signal.SIGCHLD}
    with _collecting(numbers) as received:
        # It keeps the descriptors that this process was given, such as make's jobserver.
        child = subprocess.Popen(command, env=environment, close_fds=False)
        with blocked(awaited):
            threading.Thread(target=_report_end, args=[child], daemon=True).start()
            while child.returncode is None:
                while received:
                    child.send_signal(received.popleft())
                info = signal.sigwaitinfo(awaited)
                # The terminal has sent Ctrl-C to the program too, and twice may mean more to it.
                is_shared = info.si_signo in FROM_KEYBOARD and info.si_code == _SI_KERNEL
                if info.si_signo != signal.SIGCHLD and not is_shared:
                    received.append(info.si_signo)
    return child.returncode if child.returncode >= 0 else 128 - child.returncode


@contextmanager
def _collecting(numbers: set[signal.Signals]) -> Iterator[deque[int]]:
    """For the signals that come while the program starts, which would inherit a blocked one."""
    received: deque[int] = deque()
    earlier = {
        number: signal.signal(number, lambda caught, _frame: received.append(caught))
        for number in numbers
    }
    try:
        yield received
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _report_end(child: subprocess.Popen[bytes]) -> None:
    # The kernel's own SIGCHLD may go to any thread, and be lost there.
    child.wait()
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGCHLD)
