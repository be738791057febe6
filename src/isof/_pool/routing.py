"""Which nodes can exchange data, how far apart they are, and each one's forwarding table."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from functools import lru_cache

from .._address import as_nodes_see, is_ethernet
from .._wire.codes import Limit
from .._wire.frames import ROUTE
from .roster import NodeRecord


class Map:
    """A snapshot of the pool's nodes and links. With no links, all nodes are neighbours."""

    def __init__(
        self,
        nodes: Iterable[NodeRecord],
        links: Iterable[tuple[str, str]] | None = None,
        down: Collection[str] = (),
    ) -> None:
        self._nodes = {record.node: record for record in nodes if record.address}
        self._down = frozenset(down)
        self._ways: dict[str, dict[str, tuple[int, str]]] = {}
        self._shared_tables: dict[Hashable, bytes] = {}
        self._groups: dict[str, Hashable] = {}
        self._neighbours: dict[str, list[str]] | None = None
        if links is not None:
            self._neighbours = defaultdict(list)
            for one, other in sorted(links):
                if {one, other} <= self._nodes.keys() and self._medium(one) == self._medium(other):
                    self._neighbours[one].append(other)
                    self._neighbours[other].append(one)

    def group(self, node: str) -> Hashable:
        """Equal for nodes that share a subnet and are linked, even if through a dead node."""
        if node not in self._nodes:
            return node
        if self._neighbours is None:
            return self._nodes[node].subnet, self._medium(node)
        if node not in self._groups:
            self._groups |= dict.fromkeys([node, *self._search(node, (), len(self._nodes))], node)
        return self._nodes[node].subnet, self._groups[node]

    def distance(self, one: str, other: str) -> float:
        """In hops; leaving a box counts as half a one more."""
        if one == other:
            return 0
        hops = 1 if self._neighbours is None else self._ways_from(one).get(other, (99, ""))[0]
        box = self._nodes[one].box
        return hops + 0.5 * (box is None or box != self._nodes[other].box)

    def table(self, node: str) -> bytes:
        """Its `Route`s. Those into other subnets serve only to relay."""
        if node not in self._nodes:
            return b""
        if self._neighbours is not None:
            return b"".join(
                self._route(to, via, self._nodes[to].subnet != self._nodes[node].subnet)
                for to, (_, via) in self._ways_from(node).items()
            )
        group = self.group(node)
        if group not in self._shared_tables:
            self._shared_tables[group] = b"".join(
                self._route(to, to, False) for to in self._nodes if self.group(to) == group
            )
        return self._shared_tables[group]

    def _medium(self, node: str) -> bool:
        """A node that is known only by its MAC address can't be paired with one known by IP."""
        return is_ethernet(self._nodes[node].address or "")

    def _route(self, to: str, via: str, transit_only: bool) -> bytes:
        hop = self._nodes[via]
        return _pack(to, self._nodes[to].virtual_id, hop.virtual_id, hop.address, transit_only)

    def _ways_from(self, source: str) -> dict[str, tuple[int, str]]:
        if source not in self._ways:
            # Where the only way leads through a dead relay, trying it gives an error that names it.
            any_way = self._search(source, (), Limit.MAX_HOPS)
            self._ways[source] = any_way | self._search(source, self._down, Limit.MAX_HOPS)
        return self._ways[source]

    def _search(
        self, source: str, avoided: Collection[str], limit: int
    ) -> dict[str, tuple[int, str]]:
        """For each node in reach, the hops of a shortest way and the first of them."""
        assert self._neighbours is not None
        ways = {source: (0, source)}
        frontier = [source]
        for near in frontier:
            hops, via = ways[near]
            if hops == limit or (hops and near in avoided):
                continue
            for far in self._neighbours.get(near, ()):
                if far not in ways:
                    ways[far] = (hops + 1, via if hops else far)
                    frontier.append(far)
        del ways[source]
        return ways


@lru_cache(maxsize=4 * Limit.MAX_ROUTES)
def _pack(node: str, destination_id: int, via_id: int, address: str, transit_only: bool) -> bytes:
    endpoint = as_nodes_see(address)
    return ROUTE.pack(
        destination_id=destination_id,
        via_id=via_id,
        port=endpoint.port,
        transit_only=transit_only,
        address=int.from_bytes(endpoint.address),
        node=int(node, 16),
    )
