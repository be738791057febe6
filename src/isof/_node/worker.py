"""The process that runs or drives a slot's kernel."""

import signal
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from .._errors import ImageError

_START_TIMEOUT_S = 30


class Worker:
    def __init__(
        self,
        program: Path,
        arguments: Callable[[int], Sequence[object]],
        descriptors: Sequence[int],
        *,
        output: int | None,
        native_register_bytes: int | None = None,
        environment: Mapping[str, str] | None = None,
        confinement: Sequence[str] = (),
        folder: Path | None = None,
    ) -> None:
        """Returns once the kernel is ready. The process dies with the calling thread.

        `arguments` is given the descriptor of the worker's end of the channel.
        """
        self.native_register_bytes = native_register_bytes
        # isof-confine must live to end the processes below it.
        self._ending = signal.SIGTERM if confinement else signal.SIGKILL
        self.channel, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen(
                [*confinement, program, *map(str, arguments(theirs.fileno()))],
                pass_fds=[theirs.fileno(), *descriptors],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=folder,
                env=environment or {},
                start_new_session=True,  # Ctrl-C in the node's terminal is not meant for it.
            )
        self.session = self._process.pid
        self.channel.settimeout(_START_TIMEOUT_S)
        try:
            answer = self.channel.recv(4096).decode(errors="replace")
        except TimeoutError:
            answer = f"it took more than {_START_TIMEOUT_S} s"
        if answer != "ready":
            self.stop()
            raise ImageError(f"the kernel failed to load: {answer or 'it crashed'}")

    def interrupt(self) -> None:
        """Any thread may call this. The node finds the worker gone."""
        self._process.send_signal(self._ending)

    def stop(self) -> None:
        self.interrupt()
        self._process.wait()
        self.channel.close()
