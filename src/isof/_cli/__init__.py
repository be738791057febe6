"""The `isof` command's entry point, where every failure becomes one line and a status."""

import gc
import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from isof._cli.output import print_error
from isof._cli.signals import blocked
from isof._errors import IsofError

_INTERRUPTED = 128 + signal.SIGINT
_BLAS_SPIN = "OPENBLAS_THREAD_TIMEOUT"  # A power of two of cycles, from 4 to 30.


class _Terminated(BaseException):
    """Raised by SIGTERM and SIGHUP, so that leases and temporary files are released."""


def _terminate(number: int, _frame: FrameType | None) -> None:
    raise _Terminated(signal.Signals(number))


def _fail(message: str, status: int = 1) -> int:
    print_error(message)
    return status


@contextmanager
def _importing_cheaply() -> Iterator[None]:
    """Keeps NumPy's idle threads from spinning, and the collector from searching what must stay."""
    is_ours = _BLAS_SPIN not in os.environ
    os.environ.setdefault(_BLAS_SPIN, "4")
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        if is_ours:  # The program of `isof exec` gets the user's environment.
            del os.environ[_BLAS_SPIN]


def _dispatch() -> int:
    # Extension modules turn an interruption of their import into an ImportError, or lose it.
    with blocked(), _importing_cheaply():
        import typer

        from isof._cli.app import app

    try:
        status = app(sys.argv[1:] or ["--help"], prog_name="isof", standalone_mode=False)
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "isof"
        return _fail(f"{error.format_message()} (see `{command} --help`)", error.exit_code)
    if status == _INTERRUPTED:  # Typer has swallowed the KeyboardInterrupt.
        raise KeyboardInterrupt
    return int(status or 0)


def main() -> int:
    """Run the command that `sys.argv` names, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The locale may lack a name's letters.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # Respect nohup.
            signal.signal(number, _terminate)
    try:
        return _dispatch()
    except KeyboardInterrupt:
        return _fail("interrupted", _INTERRUPTED)
    except _Terminated as stop:
        return _fail(f"stopped by {stop.args[0].name}", 128 + stop.args[0])
    except Exception as error:
        if os.environ.get("ISOF_DEBUG"):
            raise
        if isinstance(error, IsofError | OSError):
            return _fail(str(error))
        if isinstance(error, MemoryError):
            return _fail("this host is out of memory")
        return _fail(f"internal error: {error!r}; set ISOF_DEBUG=1 to see where, and report it")
