"""The pool's figures for Prometheus, read afresh for each scrape."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import get_args

from fastapi import APIRouter, Depends, Response
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer
from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from .._pool.manager import Manager
from .._pool.model import NodeStatus, SlotState
from .guards import caller

_MEDIA_TYPE = "text/plain; version=0.0.4"
_NODE_STATES = ("found", "online", "offline")
_OUTCOMES = ("granted", "refused", "timed out", "cancelled", "failed")


def router(manager: Manager) -> APIRouter:
    registry = CollectorRegistry()
    registry.register(_PoolCollector(manager))
    routes = APIRouter(
        dependencies=[Depends(HTTPBearer(auto_error=False)), Depends(caller("user"))]
    )

    # A response class with a media type of its own would pass it on to the refusals' description.
    @routes.get(
        "/metrics",
        response_class=Response,
        responses={200: {"content": {_MEDIA_TYPE: {"schema": {"type": "string"}}}}},
    )
    def scrape() -> Response:
        """In Prometheus's text format. Needs a user's or an admin's token."""
        return PlainTextResponse(generate_latest(registry), media_type=_MEDIA_TYPE)

    return routes


class _PoolCollector(Collector):
    def __init__(self, manager: Manager) -> None:
        self._manager = manager

    def collect(self) -> Iterator[Metric]:
        with self._manager.core.changing():
            pool = self._manager.views.overview()
            outcomes = self._manager.desk.outcomes.copy()
            is_writable = self._manager.core.store.problem is None

        nodes = (node.state for node in pool.nodes)
        slots = (state for node in pool.nodes for state in node.slots)
        yield _by_state("isof_nodes", "Nodes.", _NODE_STATES, nodes)
        yield _by_state("isof_slots", "Slots of enrolled nodes.", get_args(SlotState), slots)
        yield GaugeMetricFamily("isof_leases", "Leases in force.", len(pool.leases))
        yield GaugeMetricFamily("isof_queue_length", "Requests that wait.", len(pool.queue))
        yield GaugeMetricFamily(
            "isof_queue_longest_wait_seconds",
            "How long the oldest request in the queue has waited.",
            max((each.waited_s for each in pool.queue), default=0),
        )
        requests = CounterMetricFamily(
            "isof_requests", "Requests for leases, by how they ended.", labels=["outcome"]
        )
        # A series that appeared only with its first event would hide that event from rate().
        for outcome in dict.fromkeys([*_OUTCOMES, *outcomes]):
            requests.add_metric([outcome.replace(" ", "_")], outcomes[outcome])
        yield requests
        yield GaugeMetricFamily(
            "isof_state_writable", "0 if the latest write of the state failed.", int(is_writable)
        )
        # Anyone on the network can be found, so found nodes get no series of their own.
        yield from _per_node([node for node in pool.nodes if node.state != "found"])


def _by_state(name: str, meaning: str, states: Iterable[str], seen: Iterable[str]) -> Metric:
    family, counts = GaugeMetricFamily(name, meaning, labels=["state"]), Counter(seen)
    for state in states:
        family.add_metric([state], counts[state])
    return family


def _per_node(nodes: list[NodeStatus]) -> list[Metric]:
    def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(f"isof_node_{name}", meaning, labels=["node", "name", *labels])

    def counter(name: str, meaning: str) -> CounterMetricFamily:
        return CounterMetricFamily(f"isof_node_{name}", meaning, labels=["node", "name"])

    info = gauge("info", "Always 1; the labels describe the node.", "kind", "subnet", "box")
    up = gauge("up", "1 if the node answers the manager.")
    round_trip = gauge("round_trip_seconds", "How long the manager's latest reading took.")
    received = counter("received_bytes", "Data received over the network since the node's boot.")
    sent = counter("sent_bytes", "Data sent over the network since the node's boot.")
    retransmits = counter("retransmits", "Packets sent again since the node's boot.")
    for node in nodes:
        labels = [node.node, node.name]
        info.add_metric([*labels, node.kind, node.subnet or "", node.box or ""], 1)
        up.add_metric(labels, int(node.state == "online"))
        if node.state == "online" and node.round_trip_s is not None:
            round_trip.add_metric(labels, node.round_trip_s)
        # A zero before the first reading would pass for a restart of the node.
        if node.seen_at is not None:
            received.add_metric(labels, node.bytes_in)
            sent.add_metric(labels, node.bytes_out)
            retransmits.add_metric(labels, node.retransmits)
    return [info, up, round_trip, received, sent, retransmits]
