"""The writes of a copy: what is in flight, and what has to be sent again."""

from typing import TYPE_CHECKING

from amaranth import Mux, Value

from ...._wire.codes import Opcode, Region
from ...._wire.frames import ACK, RETH
from ..records import Record, pack
from ..sequence import routine
from ..streams import LENGTH_BITS
from .courier import Phase
from .part import Part, distance

if TYPE_CHECKING:
    from .engine import Engine

_WINDOW_LOG2 = 5
_WINDOW = 1 << _WINDOW_LOG2
_FIRST_WINDOW = 8
# Silence must last this many of the engine's turns too: a simulation's millisecond has few cycles.
_QUIET_TURNS_LOG2 = 8


class Sender(Part):
    """A packet is lost once a later transmission has been answered, or all answers have stopped.

    The window grows by one with each ACK, up to the receiver's bound. A congestion mark halves it,
    and silence takes it down to 2.
    """

    def __init__(self, engine: "Engine") -> None:
        super().__init__(engine)
        self._connection, self._channel, self._copies = (
            engine.connection,
            engine.channel,
            engine.copies,
        )
        bits = self.shape.address_bits
        self._first, self.next_psn, self._psn = (
            self.register(24, n) for n in ("first", "next", "psn")
        )
        self._answered = self.register(_WINDOW, "answered")  # Bit 0 is for `_first`.
        self._sent_bytes, self._left = (
            self.register(bits, "sent_bytes"),
            self.register(bits, "left"),
        )
        self._offset = self.do.table(bits, self._psn[:_WINDOW_LOG2], "sender_offset")
        self._number = self.do.table(16, self._psn[:_WINDOW_LOG2], "sender_number")
        self._echo, self._marks = self.register(16, "echo"), self.register(8, "marks")
        self._scan = self.register(24, "scan")
        self._bound, self._window = (
            self.register(_WINDOW_LOG2 + 1, n) for n in ("bound", "window")
        )
        self._piece, self._is_again = (
            self.register(LENGTH_BITS, "piece"),
            self.register(1, "is_again"),
        )
        self._room = self.register(33, "room")
        self._quiet_turns = self.register(_QUIET_TURNS_LOG2, "quiet_turns")
        self._in_flight = distance(self.next_psn, self._first)[: _WINDOW_LOG2 + 1]

    def start(self, accept: Record) -> None:
        do = self.do
        for psn in (self._first, self.next_psn, self._scan):
            do.set(psn, self.engine.courier.first_sequence)
        for field in (self._answered, self._sent_bytes, self._echo, self._marks, self._quiet_turns):
            do.set(field, 0)
        do.set(self._bound, 1)
        do.set(self._room, accept.window_bytes - (accept.payload_bytes << 1))
        with do.repeat_while(
            ~self._room[-1] & (self._bound < accept.window_packets) & (self._bound != _WINDOW)
        ):
            do.add(self._bound)
            do.add(self._room, -accept.payload_bytes)
        do.set(self._window, Mux(self._bound < _FIRST_WINDOW, self._bound, _FIRST_WINDOW))

    def start_again(self) -> None:
        """For another range on the same connection. Keep-alives may have left the echo far back."""
        self.do.set(self._sent_bytes, 0)
        self.do.set(self._echo, self._connection.next_number)

    def _of_range(self, name: str) -> Value:
        own = getattr(self._copies, name)
        return self.engine.courier.unless_forwarding(own, lambda piece: getattr(piece, name))

    def _is_answered(self, psn: Value) -> Value:
        return self._answered.bit_select(distance(psn, self._first)[:_WINDOW_LOG2], 1)

    @routine
    def tend(self) -> None:
        """Send at most one packet."""
        do, courier = self.do, self.engine.courier
        has_more = self._sent_bytes != self._of_range("length")
        do.set(self._is_again, 1)
        with do.repeat_while(self._scan != self.next_psn):
            do.set(self._psn, self._scan)
            do.add(self._scan)
            with do.when(~self._is_answered(self._psn) & distance(self._number, self._echo)[-1]):
                self._send()
                do.leave()
        with do.when(has_more & (self._in_flight < self._window)):
            do.set(self._psn, self.next_psn)
            do.set(self._is_again, 0)
            do.set(self._offset, self._sent_bytes)
            do.add(self.next_psn)
            do.add(self._scan)
            self._send()
            do.add(self._sent_bytes, self._piece)
            do.set(self._quiet_turns, 0)
            courier.restart_timer()
        with do.or_when(self._in_flight == 0):
            courier.go_to(Phase.END)
        with do.or_when(~self._quiet_turns.all()):
            do.add(self._quiet_turns)
        with do.or_when(courier.is_due):
            courier.back_off()
            do.set(self._quiet_turns, 0)
            do.set(self._window, Mux(self._bound == 1, 1, 2))
            do.set(self._psn, self._first)
            self._send()

    @routine
    def _send(self) -> None:
        do, connection, data = self.do, self._connection, self.engine.data
        do.set(self._left, self._of_range("length") - self._offset)
        do.set(self._number, connection.next_number)
        is_last = self._left <= connection.payload_bytes
        do.set(self._piece, Mux(is_last, self._left, connection.payload_bytes))
        pauses = is_last | (self._in_flight >= self._window)
        choose, r_key = self.engine.courier.unless_forwarding, connection.r_key << 8
        reth = pack(
            RETH,
            address=choose(self._offset, lambda piece: piece.at + self._offset),
            r_key=choose(r_key, lambda _: r_key | Region.INBOX),
            length=self._piece,
        )
        data.await_placed()
        self._channel.begin(
            Opcode.WRITE,
            reth,
            psn=self._psn,
            pad=-self._piece,
            resend=self._is_again,
            reply_wanted=self._is_again | pauses | connection.is_idma | self._psn[:2].all(),
        )
        data.carry(self._of_range("start") + self._offset, self._piece, from_memory=True)
        self._channel.send()

    @routine
    def take_ack(self) -> None:
        do, channel, data = self.do, self._channel, self.engine.data
        ack, ahead = channel.extension(ACK), self._psn
        do.set(ahead, channel.bth.psn - self._first)
        with do.when(self._connection.is_idma):
            do.leave_if(ahead >= self._in_flight)
            do.set(self._answered, self._answered | 1 << ahead[:_WINDOW_LOG2])
            with do.repeat_while(self._answered[0]):
                do.set(self._answered, self._answered >> 1)
                do.add(self._first)
        with do.otherwise():
            do.leave_if((ahead > self._in_flight) | ~channel.is_newest)
            do.set(self._first, channel.bth.psn)
            data.await_placed()
            do.set(self._answered, Mux(channel.payload_bytes >= 4, data.payload_word(0), 0))
        with do.when(distance(self._echo, ack.echo[:16])[-1]):
            do.set(self._echo, ack.echo)
        is_marked = Mux(
            self._connection.is_idma, ack.ecn_marks[0], ack.ecn_marks[:8] != self._marks
        )
        with do.when(is_marked):
            do.set(self._window, (self._window + 1) >> 1)
        with do.or_when(self._window < self._bound):
            do.add(self._window)
        do.set(self._marks, ack.ecn_marks)
        do.set(self._scan, self._first)
        do.set(self._quiet_turns, 0)
        self.engine.courier.restart_timer()
