"""A pool as listings, the dashboard and the metrics show it. None of it holds a key."""

import time

from .core import Core, wall_clock_lead
from .fleet import Fleet
from .link import Reading
from .model import DeviceInfo, LeaseInfo, NodeStatus, Overview, Waiting
from .registry import Registry
from .roster import NodeRecord


class Views:
    def __init__(self, core: Core, fleet: Fleet, registry: Registry) -> None:
        self._core = core
        self._ledger = core.ledger
        self._fleet = fleet
        self._registry = registry

    def devices(self) -> list[DeviceInfo]:
        with self._core.changing():
            return [
                DeviceInfo(
                    node=record.node,
                    name=record.name,
                    address=record.address,
                    slot=slot.index,
                    kind=record.kind,
                    memory_bytes=record.memory_bytes,
                    state=self._ledger.state(slot),
                    subnet=record.subnet,
                    labels=record.labels,
                    user=slot.lease.user if slot.lease else None,
                )
                for record in self._ledger.nodes.values()
                for slot in self._ledger.slots[record.node]
            ]

    def leases(self) -> list[LeaseInfo]:
        lead = wall_clock_lead()
        with self._core.changing():
            return [
                LeaseInfo(
                    id=lease.id,
                    user=lease.user,
                    node=lease.node,
                    name=self._ledger.nodes[lease.node].name,
                    slot=lease.slot,
                    began_at=lease.began_at + lead,
                    ends_at=None if lease.ends_at is None else lease.ends_at + lead,
                )
                for slot in self._ledger.leased.values()
                if (lease := slot.lease)
            ]

    def overview(self) -> Overview:
        with self._core.changing():
            nodes, links, now = self._ledger.nodes, self._core.links, time.monotonic()
            found = [
                NodeStatus(
                    node=info.node,
                    name=info.node,
                    address=info.address,
                    virtual_id=None,
                    state="found",
                    kind=info.kind,
                    memory_bytes=info.memory_bytes,
                )
                for info in self._registry.found()
            ]
            return Overview(
                nodes=[*map(self._status, nodes.values()), *found],
                links=links and [link for link in links if set(link) <= nodes.keys()],
                leases=self.leases(),
                queue=[
                    Waiting(user=each.user, wish=str(each.wish), waited_s=now - each.asked_at)
                    for each in self._ledger.queue
                ],
            )

    def _status(self, record: NodeRecord) -> NodeStatus:
        health = self._fleet.health[record.node]
        reading = health.reading or Reading([])
        return NodeStatus(
            node=record.node,
            name=record.name,
            address=record.address,
            virtual_id=record.virtual_id,
            state="online" if record.node in self._core.online else "offline",
            problem=health.problem,
            kind=record.kind,
            slots=[self._ledger.state(slot) for slot in self._ledger.slots[record.node]],
            memory_bytes=record.memory_bytes,
            subnet=record.subnet,
            box=record.box,
            labels=record.labels,
            is_drained=record.is_drained,
            is_rotating_key=record.next_key is not None,
            has_power_command=bool(record.power_command),
            seen_at=health.seen_at and health.seen_at + wall_clock_lead(),
            round_trip_s=health.round_trip_s,
            bytes_in=reading.bytes_in,
            bytes_out=reading.bytes_out,
            retransmits=reading.retransmits,
        )
