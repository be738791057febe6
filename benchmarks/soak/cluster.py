"""A manager, 32 nodes and their clients, on the hosts of a lossy network."""

import os
import random
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import isof
from isof._pool.connecting import remote
from isof._pool.model import Links, Member, NodeStatus, Overview, Role
from isof.planner import read_topology

from ..errors import BenchmarkError
from ..nodes import ISOF
from ..processes import TIMEOUT_S, Command
from ..rig import RandomLoss
from .actors import Actor
from .jobs import SLOT_BYTES
from .journal import HangError, Journal
from .network import Network, network

LOSS = RandomLoss(1)
TOPOLOGY = "hhhs:4x8"
# Each is a process on a host of its own, with so many nodes.
SERVERS = {"box-a": 12, "box-b": 10, "box-c": 8, "node-a": 1, "node-b": 1}
# Each one's host. The last shares memory with the nodes there.
CLIENTS = {"client-a": "desk", "client-b": "desk", "client-c": "box-a"}
NEVER_KILLED = ("box-a", "node-a", "client-a")
NODES = sum(SERVERS.values())
_PORT = 14_791
# A killed client's lease ends after 10 s, and a slot is quarantined after 30 s more.
_STUCK_S = 45


class Cluster:
    def __init__(
        self, folder: Path, lan: Network, stack: ExitStack, pause_s: float, seed: int
    ) -> None:
        self.network, self.journal = lan, Journal(folder / "journal.log")
        self.actors: dict[str, Actor] = {}
        self._folder, self._stack, self._pause_s, self._seed = folder, stack, pause_s, seed
        self.admin_file = folder / "state" / "admin.json"

        serve: Command = [
            "pool",
            "serve",
            "--state",
            self.admin_file.parent,
            "--listen",
            self._at("manager"),
        ]
        self._add("manager", "manager", lambda _: [ISOF, *serve])
        self._image = isof.build([Path(__file__).with_name("kernel.toml")], folder / "blend.isof")
        self.await_true(lambda: self.actors["manager"].has_spoken, "the manager didn't start")
        self._admin = stack.enter_context(closing(remote(self.admin_file)))
        self._join_file = self._issue("joiner", "node")
        for name in SERVERS:
            self._add(name, name, partial(self._server_command, name))
        self.await_true(
            lambda: all(actor.has_spoken for actor in self.actors.values()), "a node didn't join"
        )
        self.nodes = sorted(self._overview().nodes, key=lambda node: node.name)
        links = read_topology(TOPOLOGY).links()
        pairs = [(self.nodes[one].node, self.nodes[other].node) for one, other, _ in links]
        self._admin.call("PUT", "links", Links(links=pairs))
        for name, host in CLIENTS.items():
            command = partial(self._client_command, name, self._issue(name, "user"))
            self._add(name, host, command, partial(self.journal.hear, name))

    def nodes_of(self, server: str) -> list[NodeStatus]:
        return [node for node in self.nodes if node.labels["host"] == server]

    def tell_clients(self, line: str) -> None:
        for name in CLIENTS:
            self.actors[name].tell(line)

    def check(self) -> None:
        """Raises if anything has gone wrong so far."""
        for actor in self.actors.values():
            actor.check()
        try:
            self.journal.check()
        except HangError as error:
            os.kill(self.actors[error.client].pid, signal.SIGUSR1)  # It logs its threads' stacks.
            time.sleep(1)
            raise

    def await_true(self, condition: Callable[[], object], problem: str) -> None:
        deadline = time.monotonic() + TIMEOUT_S
        while not condition():
            self.check()
            if time.monotonic() > deadline:
                raise BenchmarkError(f"{problem} within {TIMEOUT_S} s")
            time.sleep(0.1)
        self.check()

    def await_rest(self) -> None:
        """Stops the clients, and waits until the pool has every slot free and no lease left."""
        self.tell_clients("rest")
        self.await_true(
            lambda: (
                all(actor.has_spoken for actor in self.actors.values())
                and all(map(self.journal.is_resting, CLIENTS))
            ),
            "the processes didn't all come to rest",
        )
        deadline = time.monotonic() + _STUCK_S
        while True:
            overview = self._overview()
            states = Counter(state for node in overview.nodes for state in node.slots)
            if states == {"free": NODES} and not overview.leases and not overview.queue:
                return
            self.check()
            if time.monotonic() > deadline:
                stuck = {node.name: node.slots for node in overview.nodes if node.slots != ["free"]}
                raise BenchmarkError(
                    f"{_STUCK_S} s after the last job there are {len(overview.leases)} leases and "
                    f"{len(overview.queue)} requests, and these slots aren't free: {stuck}"
                )
            time.sleep(0.25)

    def _overview(self) -> Overview:
        return Overview.model_validate(self._admin.call("GET", "overview"))

    def _add(
        self,
        name: str,
        host: str,
        command: Callable[[int], Command],
        hear: Callable[[str], None] = lambda _: None,
    ) -> None:
        namespace = self.network.hosts[host].namespace
        self.actors[name] = Actor(name, namespace, command, self._folder, hear)
        self._stack.callback(self.actors[name].kill)

    def _at(self, host: str, port: int = _PORT) -> str:
        return f"{self.network.hosts[host].address}:{port}"

    def _issue(self, name: str, role: Role) -> Path:
        member, path = Member(name=name, role=role), self._folder / f"{name}.json"
        fields = member.model_dump() | self._admin.call("POST", "members", member)
        self._admin.access.model_copy(update=fields).write(path)
        return path

    def _server_command(self, name: str, earlier_lives: int) -> Command:
        keys = self._folder / f"{name}-keys"
        box: Command = ["box", "--nodes", str(SERVERS[name]), "--state", keys]
        # A restarted one comes back at its old ports and at new ones, in turn.
        address = self._at(name, _PORT + 100 * (earlier_lives // 2 % 2))
        return [
            ISOF,
            *(box if SERVERS[name] > 1 else ["node", "--key-file", keys]),
            *("--listen", address, "--name", name, "--label", f"host={name}"),
            *("--memory", str(SLOT_BYTES), "--no-builds", "--join", self._join_file),
        ]

    def _client_command(self, name: str, access_file: Path, earlier_lives: int) -> Command:
        path = "either" if CLIENTS[name] in SERVERS else "network"
        seed = random.Random(f"{self._seed} {name} {earlier_lives}").getrandbits(63)
        module = [sys.executable, "-m", f"{__package__}.client"]
        return [*module, access_file, self._image, path, str(self._pause_s), str(seed)]


@contextmanager
def cluster(folder: Path, pause_s: float, seed: int) -> Iterator[Cluster]:
    """The calling thread is on the manager's host meanwhile."""
    with ExitStack() as stack:
        lan = stack.enter_context(network(["manager", "desk", *SERVERS], LOSS))
        stack.enter_context(lan.hosts["manager"].namespace.entered())
        yield Cluster(folder, lan, stack, pause_s, seed)
