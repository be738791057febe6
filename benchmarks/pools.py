"""A manager's process on loopback, with its state in a temporary folder, and nodes for it."""

import itertools
import secrets
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path

from isof._pool.connecting import remote
from isof._pool.model import Enrolment, Member, Overview, Role

from . import processes
from .errors import BenchmarkError
from .nodes import ISOF
from .processes import Child, Command

BOX_NODES = 32
SIMULATED_NODES = 1000
# Some of the simulated nodes have this label, so that clients can queue for them.
SCARCE, SCARCE_NODES = {"board": "scarce"}, 10


class ServedPool:
    def __init__(self, folder: Path, manager: Child, stack: ExitStack) -> None:
        self._folder = folder
        self._numbers = itertools.count()
        self.manager_pid = manager.pid
        self.admin = stack.enter_context(closing(remote(folder / "state" / "admin.json")))
        self._join_file = self.issue("node")

    def issue(self, role: Role = "user") -> Path:
        """A new member's access file."""
        member = Member(name=f"{role}-{next(self._numbers)}", role=role)
        fields = member.model_dump() | self.admin.call("POST", "members", member)
        path = self._folder / f"{member.name}.json"
        self.admin.access.model_copy(update=fields).write(path)
        return path

    def overview(self) -> Overview:
        return Overview.model_validate(self.admin.call("GET", "overview"))

    def await_free(self, count: int) -> None:
        await_true(
            lambda: sum(node.slots.count("free") for node in self.overview().nodes) == count,
            f"{count} free slots",
        )

    def box(self) -> AbstractContextManager[Child]:
        return self._joined("box", "--nodes", str(BOX_NODES), "--state", self._new_path())

    def node(self, name: str) -> AbstractContextManager[Child]:
        options = ("--listen", "127.0.0.1:0", "--name", name)
        return self._joined("node", *options, "--key-file", self._new_path())

    def _new_path(self) -> Path:
        return self._folder / f"keys-{next(self._numbers)}"

    @contextmanager
    def _joined(self, *arguments: str | Path) -> Iterator[Child]:
        with processes.background([ISOF, *arguments, "--join", self._join_file]) as child:
            child.wait_until_listening()
            yield child


def await_true(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + processes.TIMEOUT_S
    while not condition():
        if time.monotonic() > deadline:
            raise BenchmarkError(f"the pool didn't have {what} within {processes.TIMEOUT_S} s")
        time.sleep(0.1)


def real() -> AbstractContextManager[ServedPool]:
    """With no nodes yet."""
    return _served([ISOF, "pool", "serve", "--listen", "127.0.0.1:0", "--state"])


@contextmanager
def simulated() -> Iterator[ServedPool]:
    """With its simulated nodes enrolled and free. Nothing is ever sent to their addresses."""
    with _served([sys.executable, "-m", f"{__package__}.simulated_manager"]) as pool:
        for number in range(SIMULATED_NODES):
            enrolment = Enrolment(
                node=secrets.token_hex(8),
                key=secrets.token_hex(16),
                address=f"127.0.0.1:{number + 1}",
                labels=SCARCE if number >= SIMULATED_NODES - SCARCE_NODES else {},
            )
            pool.admin.call("POST", "nodes", enrolment)
        pool.await_free(SIMULATED_NODES)
        yield pool


@contextmanager
def _served(command: Command) -> Iterator[ServedPool]:
    """The command takes its state folder last."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="isof-bench-")))
        log = stack.enter_context((folder / "manager.log").open("wb"))
        manager = stack.enter_context(processes.background([*command, folder / "state"], log=log))
        try:
            manager.wait_until_listening()
        except BenchmarkError as error:
            raise BenchmarkError(f"{error}: {Path(log.name).read_text()[-500:]}") from None
        yield ServedPool(folder, manager, stack)
