"""Kills processes while work is under way on them, and starts them again."""

import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence

from .cluster import CLIENTS, NEVER_KILLED, SERVERS, Cluster

VICTIMS = {
    "client": [name for name in CLIENTS if name not in NEVER_KILLED],
    "box": [name for name, nodes in SERVERS.items() if nodes > 1 and name not in NEVER_KILLED],
    "node": [name for name, nodes in SERVERS.items() if nodes == 1 and name not in NEVER_KILLED],
    "manager": ["manager"],
}
_AMBUSH_S = 2
_LATEST_STRIKE_S = 0.03
# Both sides of the 4 s after which a peer counts as lost.
_DOWN_S = (0, 0, 0.5, 1, 2, 5)


class Killer:
    def __init__(self, cluster: Cluster, seed: int, gap_s: float) -> None:
        self._cluster, self._random, self._gap_s = cluster, random.Random(seed), gap_s
        self._restarts: dict[str, float] = {}
        self.kills: Counter[str] = Counter()
        self.kills_at_work: Counter[str] = Counter()

    def storm(self, kinds: Sequence[str], seconds: float) -> None:
        """Rounds of one kill of each kind: at least one round, however slow the machine."""
        ends_at = time.monotonic() + seconds
        for kind in self._rounds(kinds, ends_at - len(kinds) * self._gap_s):
            self._pass(self._random.uniform(0, 2 * self._gap_s))
            self._kill(kind, self._random.choice(VICTIMS[kind]))
        self._pass(ends_at - time.monotonic())
        self._cluster.await_true(lambda: not self._restart_those_due(), "a restart didn't come")

    def _rounds(self, kinds: Sequence[str], last_begins_at: float) -> Iterator[str]:
        yield from kinds
        while kinds and time.monotonic() < last_begins_at:
            yield from self._random.sample(kinds, len(kinds))

    def _kill(self, kind: str, name: str) -> None:
        cluster, actor = self._cluster, self._cluster.actors[name]
        cluster.await_true(
            lambda: name not in self._restart_those_due(), f"{name} wasn't started again"
        )
        own = {node.node for node in cluster.nodes_of(name)}
        is_at_work = cluster.journal.await_moment(
            lambda client, nodes: name in ("manager", client) or not own.isdisjoint(nodes),
            _AMBUSH_S,
        )
        time.sleep(self._random.uniform(0, _LATEST_STRIKE_S))
        actor.check()
        actor.kill()
        cluster.journal.forget(name)
        cluster.journal.note(f"killed {name}")
        self.kills[kind] += 1
        self.kills_at_work[kind] += is_at_work
        self._restarts[name] = time.monotonic() + self._random.choice(_DOWN_S)

    def _restart_those_due(self) -> list[str]:
        """Returns those that are still down."""
        for name, due_at in list(self._restarts.items()):
            if time.monotonic() >= due_at:
                del self._restarts[name]
                self._cluster.actors[name].start()
                self._cluster.journal.note(f"started {name}")
                if name in CLIENTS:
                    self._cluster.actors[name].tell("go")
        return list(self._restarts)

    def _pass(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            self._restart_those_due()
            self._cluster.check()
            time.sleep(0.1)
