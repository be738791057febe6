"""The ledger stays safe whatever befalls its nodes, and recovers once things are calm."""

from collections import deque
from dataclasses import dataclass

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import isof
from isof._wire.codes import SlotState, Tenure

from .model_nodes import SCRUB_S, TERM_S, ModelNode, ModelPool, record

RECORDS = [record(1, slots=2), record(2), record(3), record(4, subnet="lab", slots=2)]

nodes = st.sampled_from([each.node for each in RECORDS])
picks = st.integers(0, 7)


def pick(things, number):
    """One of them in a list, which is empty if there are none."""
    things = list(things)
    return [things[number % len(things)]] if things else []


@dataclass
class Turn:
    """An exchange with a node, between whose steps anything may happen."""

    orders: deque
    reading: list | None = None


class LedgerAgainstNodes(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.pool = ModelPool(RECORDS)
        self.turns = {}
        self.strays = []  # Orders still on their way when a connection was given up.
        self.heard = {node: (each.boot, each.reports()) for node, each in self.pool.nodes.items()}
        self.placed = set()
        self.granted = set()
        self.stored = {}

    @property
    def ledger(self):
        return self.pool.ledger

    @rule(
        user=st.sampled_from(["ann", "bob", "cy"]),
        count=st.sampled_from([1, 1, 2, 3]),
        node=st.none() | nodes,
        hold_s=st.sampled_from([None, None, 50, 500]),
    )
    def ask(self, user, count, node, hold_s):
        fitting = [each for each in self.ledger.nodes.values() if node in (None, each.node)]
        sizes = [sum(each.slots for each in fitting if each.subnet == s.subnet) for s in fitting]
        try:
            self.pool.ask(user, count=count, node=node, hold_s=hold_s)
        except isof.PoolError:
            assert count > max(sizes, default=0)
        else:
            assert count <= max(sizes)

    @rule(number=picks)
    def cancel(self, number):
        for request in pick(self.ledger.queue, number):
            self.ledger.withdraw(request, self.pool.now)

    @rule()
    def collect(self):
        for request in [each for each in self.ledger.queue if each.is_ready]:
            leases = self.pool.collect(request)
            assert len({(lease.node, lease.slot) for lease in leases}) == request.wish.count
            assert len({self.ledger.nodes[lease.node].subnet for lease in leases}) == 1
            for lease in leases:
                assert request.wish.node in (None, lease.node)
                boot, reports = self.heard[lease.node]
                assert (boot, reports[lease.slot].epoch) == (lease.boot, lease.epoch)
                assert reports[lease.slot].tenure >= Tenure.MANAGED
                # These four make the lease's key.
                terms = (lease.node, lease.boot, lease.slot, lease.epoch)
                assert terms not in self.granted
                self.granted.add(terms)
                self.stored[lease.node, lease.slot] = lease

    @rule(number=picks)
    def release(self, number):
        for lease in pick(self.ledger.leased, number):
            slot = self.ledger.leased[lease]
            self.ledger.release(lease, "released", self.pool.now)
            del self.stored[slot.node, slot.index]

    @rule(node=nodes, steps=st.integers(1, 6))
    def talk(self, node, steps):
        for _ in range(steps if node in self.ledger.nodes else 0):
            self._step(node)
            self.placements_are_safe()

    @rule()
    def talk_to_all_and_collect(self):
        for node in self.ledger.nodes:
            self.talk(node, 6)
        self.collect()

    @initialize(counts=st.lists(st.integers(1, 2), min_size=1, max_size=4), is_served=st.booleans())
    def begin_busy(self, counts, is_served):
        """Hypothesis leaves rules out at random, and with no requests the others test little."""
        for count in counts:
            self.ask("ann", count, None, None)
        self.placements_are_safe()
        if is_served:
            self.talk_to_all_and_collect()

    def _step(self, node):
        model, turn = self.pool.nodes[node], self.turns.get(node)
        if not turn:
            self.turns[node] = Turn(deque(self.ledger.orders(node, self.pool.now)))
        elif turn.orders:
            order = turn.orders.popleft()
            model.slots[order.slot].obey(order, self.pool.now)
        elif turn.reading is None:
            turn.reading = model.reports()
        else:
            self.heard[node] = (model.boot, self.turns.pop(node).reading)
            self.ledger.observe(node, *self.heard[node], self.pool.now)

    @rule(node=nodes)
    def lose(self, node):
        self._hang_up(node)
        if node in self.ledger.nodes:
            self.ledger.lose(node, self.pool.now)

    def _hang_up(self, node):
        self.heard.pop(node, None)
        if (turn := self.turns.pop(node, None)) and turn.orders:
            self.strays.append((self.pool.nodes[node], turn.orders[0]))

    @rule(number=picks)
    def deliver_late(self, number):
        for model, order in pick(self.strays, number):
            self.strays.remove((model, order))
            model.slots[order.slot].obey(order, self.pool.now)

    @rule(node=nodes, slots=st.integers(1, 2))
    def restart_node(self, node, slots):
        self.lose(node)
        self.pool.nodes[node] = ModelNode(next(self.pool.numbers), slots)
        if node in self.ledger.nodes:
            self.pool.change(node, slots=slots)

    @rule(node=nodes, is_drained=st.booleans())
    def drain(self, node, is_drained):
        if node in self.ledger.nodes:
            self.pool.change(node, is_drained=is_drained)

    @rule(node=nodes)
    def remove_or_enrol(self, node):
        self._hang_up(node)
        if node in self.ledger.nodes:
            self.ledger.remove_node(node, self.pool.now)
        else:
            slots = len(self.pool.nodes[node].slots)
            self.ledger.put_node(record(int(node, 16), slots=slots), self.pool.now)

    @rule(node=nodes, number=picks)
    def open_with_the_key_or_close(self, node, number):
        (slot,) = pick(self.pool.nodes[node].slots, number)
        if slot.state == SlotState.FREE:
            slot.begin(Tenure.DIRECT)
        else:
            slot.end()

    @rule(node=nodes)
    def finish_scrubs(self, node):
        for slot in self.pool.nodes[node].slots:
            slot.finish_scrub()

    @rule(seconds=st.sampled_from([1, SCRUB_S, TERM_S]))
    def pass_time(self, seconds):
        self.pool.pass_time(seconds)

    @rule()
    def restart_manager(self):
        for node in self.pool.nodes:
            self._hang_up(node)
        self.pool.start_manager(list(self.ledger.nodes.values()))
        # The store may lag, and still have leases that have ended by themselves.
        for lease in self.stored.values():
            if lease.slot < len(self.ledger.slots.get(lease.node, ())):
                self.ledger.restore(lease, self.pool.now)

    @invariant()
    def placements_are_safe(self):
        self.ledger.place(self.pool.now)
        for request in self.ledger.queue:
            assert len(request.slots) in (0, request.wish.count)
            for slot in request.slots:
                if slot.lease.id not in self.placed:
                    self.placed.add(slot.lease.id)
                    assert slot.node in self.heard, "it is offline"
                    assert self.heard[slot.node][1][slot.index].state == SlotState.FREE
                    assert not self.ledger.nodes[slot.node].is_drained
                    assert not slot.is_quarantined

    @invariant()
    def each_taken_slot_has_one_owner(self):
        promised = [slot for request in self.ledger.queue for slot in request.slots]
        owned = [*promised, *self.ledger.leased.values()]
        assert len(owned) == len(set(owned))
        assert set(owned) == {s for slots in self.ledger.slots.values() for s in slots if s.lease}

    @invariant()
    def states_agree_with_what_was_heard(self):
        for node, slots in self.ledger.slots.items():
            if node not in self.heard:
                assert "free" not in map(self.ledger.state, slots)
                continue
            boot, reports = self.heard[node]
            for slot, report in zip(slots, reports, strict=True):
                if slot.is_confirmed:
                    assert (slot.lease.boot, slot.lease.epoch) == (boot, report.epoch)
                elif not slot.lease and report.state == SlotState.SCRUBBING:
                    assert self.ledger.state(slot) in ("scrubbing", "quarantined")

    def teardown(self):
        pool, ledger = self.pool, self.ledger
        for node, model in pool.nodes.items():
            while node in self.turns:
                self._step(node)
            self.drain(node, False)
            for slot in model.slots:
                if slot.tenure == Tenure.DIRECT:
                    slot.end()
        for _ in range(len(ledger.queue) + 1):
            for lease in list(ledger.leased):
                ledger.release(lease, "released", pool.now)
            pool.settle()
            for request in [each for each in ledger.queue if each.is_ready]:
                pool.collect(request)
        for request in list(ledger.queue):
            ledger.withdraw(request, pool.now)
            try:
                ledger.submit(request)
            except isof.PoolError:
                continue  # Its nodes have shrunk or gone since.
            raise AssertionError(f"{request.wish} was never served")
        for node, slots in ledger.slots.items():
            assert {ledger.state(slot) for slot in slots} == {"free"}
            assert {slot.state for slot in pool.nodes[node].slots} == {SlotState.FREE}


TestLedgerAgainstNodes = LedgerAgainstNodes.TestCase
TestLedgerAgainstNodes.settings = settings(max_examples=500, stateful_step_count=60)
