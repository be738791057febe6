"""Keeps one rule's outbox in step with another node's inbox, by way of the courier."""

from typing import TYPE_CHECKING

from amaranth import Mux

from ...._wire.codes import Limit, Output, Syndrome
from .copies import Kind
from .courier import FORWARDERS_FIRST_SEQUENCE, Phase
from .part import Part

if TYPE_CHECKING:
    from .engine import Engine


class Forwarder(Part):
    """The piece under way has `length` bytes from `start`, lies `at` in both boxes, and ends at the
    position `end`. Its two commands' MSNs are twice its `number`, and the next.

    The step that begins it is pending until the courier has connected, as a copy's would be. From
    then on nothing needs the parameters, and the program may write others.
    """

    def __init__(self, engine: "Engine") -> None:
        super().__init__(engine)
        self._rules, bits = engine.rules, self.shape.address_bits
        self.is_on = self.register(1, "is_on")
        self.rule = self.register(len(engine.rules.index), "rule")
        self.start, self.length, self.at = (
            self.register(bits, name) for name in ("start", "length", "at")
        )
        self.end, self.number = self.register(32, "end"), self.register(23, "number")
        self.destination = self.register(32, "destination")

    def take_step(self) -> None:
        """Part of a lease's access, whose routine it ends."""
        do, access, rules, copies = self.do, self.engine.board, self._rules, self.engine.copies
        with do.when(copies.kind == Kind.NONE):
            is_unread = rules.is_open & (rules.output == Output.READER) & (rules.released == 0)
            is_right = is_unread & (copies.transfer.serial < Limit.MAX_RULES)
            access.answer_if(self.is_on, Syndrome.TAKEN)
            access.answer_if(~is_right, Syndrome.BAD_PARAMETERS)
            do.set(self.is_on, 1)
            do.set(self.rule, rules.index)
            do.set(self.destination, copies.transfer.virtual_id)
            copies.begin(Kind.SEND)
        copies.answer()

    def set_out(self) -> None:
        """Once the courier has connected."""
        self.engine.copies.finish(Syndrome.OK)
        self.do.set(self.number, FORWARDERS_FIRST_SEQUENCE // 2)
        self.engine.courier.go_to(Phase.REST)

    def stop(self) -> None:
        with self.do.when(self.is_on):
            self._rules.close(self.rule)
            self.do.set(self.is_on, 0)

    def begin_piece(self) -> None:
        """If there is one. The other inbox may hold part of a record, so it is half at most."""
        do, rules, half = self.do, self._rules, self._rules.outbox_bytes >> 1
        rest_of_half = self.register(len(self.length), "rest_of_half")
        do.set(rules.index, self.rule)
        do.set(self.length, (rules.produced - rules.released)[: self.shape.box_bits])
        do.set(self.at, rules.released & (rules.outbox_bytes - 1))
        with do.when(self.length != 0):
            do.set(rest_of_half, Mux(self.at & half, rules.outbox_bytes, half) - self.at)
            do.set(self.length, Mux(self.length < rest_of_half, self.length, rest_of_half))
            do.set(self.start, rules.outbox + self.at)
            do.set(self.end, rules.released + self.length)
            self.engine.sender.start_again()
            self.engine.courier.go_to(Phase.BEGIN)

    def end_piece(self) -> None:
        do, rules = self.do, self._rules
        do.set(rules.index, self.rule)
        do.set(rules.released, self.end)
        rules.pass_on()
        do.add(self.number)
        do.add(self.engine.transfers.bytes_out, self.length)
        self.engine.courier.go_to(Phase.REST)
