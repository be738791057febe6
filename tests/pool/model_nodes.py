"""Nodes as plain data, which obey a manager's orders as the protocol says, and a ledger of them."""

import itertools
import math
from dataclasses import dataclass, replace

from isof._pool.ledger import Ledger, Report, Request
from isof._pool.model import Wish
from isof._pool.roster import NodeRecord
from isof._pool.routing import Map
from isof._wire.codes import SlotState, Tenure
from isof._wire.registers import AdminRegister

TERM_S, SCRUB_S = 100, 30

_BEGINNINGS = {
    AdminRegister.BEGIN_LEASE: Tenure.MANAGED,
    AdminRegister.BEGIN_HELD_LEASE: Tenure.HELD,
}


def record(number, **fields):
    defaults = {"address": f"127.0.0.1:{1000 + number}", "slots": 1, "memory_bytes": 1 << 20}
    return NodeRecord(node_id(number), number, f"n{number}", "0" * 32, **defaults | fields)


def node_id(number):
    return f"{number:016x}"


def links(*pairs):
    return [(node_id(one), node_id(other)) for one, other in pairs]


@dataclass
class ModelSlot:
    state: SlotState = SlotState.FREE
    tenure: Tenure = Tenure.NONE
    epoch: int = 0
    ends_at: float = math.inf

    def begin(self, tenure):
        self.state, self.tenure, self.epoch = SlotState.LEASED, tenure, self.epoch + 1

    def end(self):
        if self.state == SlotState.LEASED:
            self.state, self.tenure, self.ends_at = SlotState.SCRUBBING, Tenure.NONE, math.inf

    def finish_scrub(self):
        if self.state == SlotState.SCRUBBING:
            self.state = SlotState.FREE

    def obey(self, order, now):
        is_next = self.state == SlotState.FREE and order.epoch == self.epoch + 1
        if order.action in _BEGINNINGS:
            if not is_next:
                return
            self.begin(_BEGINNINGS[order.action])
        if self.tenure >= Tenure.MANAGED and order.epoch == self.epoch:
            self.ends_at = now + order.term_s
            if order.action == AdminRegister.END_LEASE:
                self.end()


class ModelNode:
    def __init__(self, boot, slots):
        self.boot = boot
        self.slots = [ModelSlot() for _ in range(slots)]

    def reports(self):
        return [Report(slot.state, slot.tenure, slot.epoch) for slot in self.slots]


class ModelPool:
    def __init__(self, records, linked=None):
        self.now = 0.0
        self.links = linked
        self.numbers = itertools.count(1)
        self.nodes = {each.node: ModelNode(next(self.numbers), each.slots) for each in records}
        self.start_manager(records)
        self.settle()

    def start_manager(self, records):
        self.ledger = Ledger(
            lambda: Map(self.ledger.nodes.values(), self.links),
            lambda: f"lease{next(self.numbers)}",
            TERM_S,
            SCRUB_S,
        )
        for each in records:
            self.ledger.put_node(each, self.now)

    def change(self, node, **fields):
        self.ledger.put_node(replace(self.ledger.nodes[node], **fields), self.now)

    def ask(self, user="ann", **wish):
        request = Request(f"request{next(self.numbers)}", user, Wish(**wish), self.now, math.inf)
        self.ledger.submit(request)
        return request

    def take(self, user="ann", **wish):
        """The leases of a request that can be served at once."""
        request = self.ask(user, **wish)
        self.settle()
        assert request.is_ready
        return self.collect(request)

    def collect(self, request):
        self.ledger.hand_out(request)
        return [slot.lease for slot in request.slots]

    def pass_time(self, seconds):
        self.now += seconds
        for node in self.nodes.values():
            for slot in node.slots:
                if self.now >= slot.ends_at:
                    slot.end()
        self.ledger.expire(self.now)

    def exchange(self, node):
        model = self.nodes[node]
        for order in self.ledger.orders(node, self.now):
            model.slots[order.slot].obey(order, self.now)
        self.ledger.observe(node, model.boot, model.reports(), self.now)
        self.ledger.place(self.now)

    def settle(self, *, scrubs=True):
        self.ledger.place(self.now)
        for _ in range(5):
            for node in self.ledger.nodes:
                self.exchange(node)
                for slot in self.nodes[node].slots if scrubs else ():
                    slot.finish_scrub()
