"""The shell as the host of a copy to another node: its handshake, and its two commands."""

from collections.abc import Callable
from enum import IntEnum
from typing import TYPE_CHECKING

from amaranth import Cat, Const, Mux, Value
from amaranth.hdl import ValueLike

from ...._wire.codes import Counter, Credential, Limit, Opcode, Purpose, Refusal, StepKind, Syndrome
from ...._wire.frames import (
    ACCEPT,
    BTH,
    CHALLENGE,
    CLOSE,
    COMMAND,
    CONNECT,
    EVENT,
    INFO,
    KEEP_ALIVE,
    REPLY,
    ROUTING_HEADER,
    STEP,
)
from ...._wire.registers import GrantRegister
from ..conveyor import Sink
from ..network_layouts import PATH
from ..records import Record, pack, pieces
from ..sequence import routine
from ..streams import LENGTH_BITS
from .connections import COURIER, INDEX_BITS
from .copies import Kind
from .listener import INFO_FRAME_BYTES, OVERHEAD_BYTES
from .part import Part, distance
from .routes import next_hop
from .sessions import ACCEPT_BODY, CONNECT_BODY, NODE, NONCE, PARENT_KEY, Span

if TYPE_CHECKING:
    from .engine import Engine
    from .forwarder import Forwarder

_PATIENCE_MS = 4000
_FIRST_RETRY_MS, _SLOWEST_RETRY_MS = 2, 128
# After the shell's own largest: what Ethernet carries, and what the least MTU of IPv6 does.
_SMALLER_DATAGRAMS = (1472, 1252)
_TRIES_LOG2 = 2
# Just short of the wrap, which any long stream reaches and no simulation otherwise would.
FORWARDERS_FIRST_SEQUENCE = (1 << 24) - 4


class Phase(IntEnum):
    IDLE = 0
    KNOCK = 1  # A lease's holder chose the address, so it gets nothing large until it answers.
    PROBE = 2
    CONNECT = 3
    BEGIN = 4
    WRITE = 5
    END = 6
    REST = 7  # Between a forwarder's pieces.


class Courier(Part):
    """It opens a connection for each copy, and closes it after. A forwarder's pieces share one."""

    def __init__(self, engine: "Engine") -> None:
        super().__init__(engine)
        self._connection, self._channel = engine.connection, engine.channel
        self._transfer = engine.copies.transfer
        self.phase, self.is_called_off = (
            self.register(3, "phase"),
            self.register(1, "is_called_off"),
        )
        self._peer_node = self.wide_register(64, "peer_node")
        self._offered_bytes = self.register(LENGTH_BITS, "offered_bytes")
        self._due_at, self._interval = self.register(16, "due_at"), self.register(8, "interval")
        self._tries, self._size = (
            self.register(_TRIES_LOG2 + 2, "tries"),
            self.register(LENGTH_BITS, "size"),
        )
        self._event_seen, self._outcome = (
            self.register(32, "event_seen"),
            self.register(8, "outcome"),
        )

    def unless_forwarding(
        self, value: ValueLike, instead: Callable[["Forwarder"], ValueLike]
    ) -> Value:
        if not self.shape.has_rules:
            return Value.cast(value)
        return Mux(self.engine.forwarder.is_on, instead(self.engine.forwarder), value)

    @property
    def is_busy(self) -> Value:
        is_out = self.phase != Phase.IDLE
        return is_out & (self.phase != Phase.REST) if self.shape.has_rules else is_out

    @property
    def is_due(self) -> Value:
        return (self._interval == 0) | self.has_come(self._due_at)

    @property
    def first_sequence(self) -> Value:
        return self.unless_forwarding(0, lambda _: FORWARDERS_FIRST_SEQUENCE)

    @property
    def _credential(self) -> Value:
        return self.unless_forwarding(Credential.GRANT, lambda _: Credential.SENDER)

    @property
    def _is_routed(self) -> Value:
        return Record(PATH, self._connection.path).routed_to != 0

    def go_to(self, phase: Phase) -> None:
        self.do.set(self.phase, phase)
        self.do.set(self._interval, 0)
        self.do.set(self._tries, 0)

    def restart_timer(self) -> None:
        self.do.set(self._interval, _FIRST_RETRY_MS)
        self.do.set(self._due_at, self.identity.milliseconds + _FIRST_RETRY_MS)

    @routine
    def back_off(self) -> None:
        with self.do.when(self._interval != _SLOWEST_RETRY_MS):
            self.do.set(
                self._interval, Mux(self._interval == 0, _FIRST_RETRY_MS, self._interval << 1)
            )
        self.do.set(self._due_at, self.identity.milliseconds + self._interval)

    @routine
    def tend(self) -> None:
        do, connection, copies = self.do, self._connection, self.engine.copies
        do.leave_if((self.phase == Phase.IDLE) & ~(copies.is_pending & (copies.kind == Kind.SEND)))
        do.set(connection.index, COURIER)
        with do.when(self.phase == Phase.IDLE):
            self._set_out()
        with do.or_when(self.is_called_off):
            self._finish()
        with do.or_when(distance(self.identity.milliseconds, connection.heard_at) >= _PATIENCE_MS):
            self._end_with(Syndrome.PEER_SILENT)
        with do.or_when(self.phase == Phase.WRITE):
            self.engine.sender.tend()
        if self.shape.has_rules:
            with do.or_when(self.phase == Phase.REST):
                self._rest()
        with do.or_when(self.is_due):
            self.back_off()
            with do.when(self.phase <= Phase.PROBE):
                self._send_hello()
            with do.or_when(self.phase == Phase.CONNECT):
                self._send_connect()
            with do.otherwise():
                self._send_command()

    @routine
    def _rest(self) -> None:
        forwarder, routes = self.engine.forwarder, self.engine.routes
        forwarder.begin_piece()
        with self.do.when(self.phase != Phase.REST):
            routes.find(forwarder.destination)  # Its subnet may have changed.
            self._fail_if(~routes.may_exchange, Syndrome.OUTSIDE_SUBNET)
        with self.do.or_when(self.is_due):
            self.back_off()
            self._send_keep_alive()

    @routine
    def _set_out(self) -> None:
        do, connection, routes, transfer = (
            self.do,
            self._connection,
            self.engine.routes,
            self._transfer,
        )
        do.set(self.is_called_off, 0)
        routes.find(transfer.virtual_id)
        self._fail_if(~routes.may_exchange, Syndrome.OUTSIDE_SUBNET)
        direct, is_reachable = next_hop(transfer.address, transfer.port, 0)
        self._fail_if(
            ~Mux(routes.is_found, routes.is_reachable, is_reachable), Syndrome.PEER_SILENT
        )
        do.set(connection.path, Mux(routes.is_found, routes.path, direct))
        do.set(self._peer_node, Mux(routes.is_found, routes.route.node, 0))
        may_be_plain = self.identity.allows_plain & ~routes.is_found
        for field, value in (
            (connection.credential, self._credential),
            (connection.is_plain, may_be_plain & (transfer.mode != 0)),
            (connection.is_idma, transfer.protocol != 0),
            (connection.asked_slot, transfer.slot),
            (connection.heard_at, self.identity.milliseconds),
        ):
            do.set(field, value)
        do.set(self._event_seen, 0)
        self.engine.sessions.begin_keeping(PARENT_KEY)
        self.engine.copies.put_key()
        self._draw_nonce()
        self.go_to(Phase.KNOCK)

    @routine
    def _draw_nonce(self) -> None:
        nonce = self.engine.keys.of_node(Purpose.NONCE)
        self.engine.sessions.keep_result(NONCE)
        self.do.set(self._connection.own_id, Cat(Const(COURIER, INDEX_BITS), nonce[INDEX_BITS:24]))

    def _end_with(self, outcome: Syndrome) -> None:
        self.do.set(self._outcome, outcome)
        self._finish()

    def _fail_if(self, condition: Value, outcome: Syndrome) -> None:
        with self.do.when(condition):
            self._end_with(outcome)
            self.do.leave()

    @routine
    def _finish(self) -> None:
        do, connection = self.do, self._connection
        with do.when(~self.is_called_off):
            self.engine.copies.finish(self._outcome)
            if self.shape.has_rules:
                self.engine.forwarder.stop()
        do.set(self.phase, Phase.IDLE)
        connection.unmark(connection.used)
        do.leave_if(~connection.has(connection.live))
        connection.unmark(connection.live)
        # Nothing stays to repeat it. Were all of these lost, the other node would wait out 10 s.
        do.set(self._tries, 0)
        with do.repeat_while(self._tries != 3):
            do.add(self._tries)
            self._channel.begin(Opcode.CLOSE, pack(CLOSE, syndrome=Syndrome.CLOSED))
            self._channel.send()

    def _send_hello(self) -> None:
        do, largest = self.do, self.shape.max_payload_bytes + OVERHEAD_BYTES
        first, second = (min(size, largest) for size in _SMALLER_DATAGRAMS)
        step = self._tries[_TRIES_LOG2:]
        size = Mux(step == 0, largest, Mux(step == 1, first, second))
        do.set(self._size, size - Mux(self._is_routed, ROUTING_HEADER.size_bytes, 0))
        do.add(self._tries, ~self._tries.all())
        self.engine.network.go_by(self._connection.path)
        self._channel.begin_handshake(Opcode.HELLO)
        self.engine.sessions.put(NONCE)
        self._channel.send_padded(Mux(self.phase == Phase.KNOCK, INFO_FRAME_BYTES, self._size))

    def _send_connect(self) -> None:
        self.engine.keys.prove_connect()
        self.engine.network.go_by(self._connection.path)
        self._channel.begin_handshake(Opcode.CONNECT)
        self.engine.sessions.put(CONNECT_BODY)
        self.engine.data.put_result()
        self.engine.network.send_datagram()

    @property
    def _msn(self) -> Value:
        is_end = self.phase == Phase.END
        return self.unless_forwarding(is_end, lambda forwarder: Cat(is_end, forwarder.number))

    def _send_keep_alive(self) -> None:
        receipts = pack(KEEP_ALIVE, replied=self._msn, event_seen=self._event_seen)
        self._channel.begin(Opcode.KEEP_ALIVE, receipts, reply_wanted=1)
        self._channel.send()

    def _send_command(self) -> None:
        """Its repeats keep the connection alive while the other slot gets to its receive."""
        command = pack(COMMAND, msn=self._msn, replied=self._msn, event_seen=self._event_seen)
        psn = self.engine.sender.next_psn
        self._channel.begin(Opcode.COMMAND, command, reply_wanted=1, psn=psn)
        # Under a rule, these are the offsets of COMMIT and AWAIT_ROOM.
        offset = Mux(self.phase == Phase.END, GrantRegister.END, GrantRegister.BEGIN)
        value = self.unless_forwarding(self._transfer.serial, lambda piece: piece.end)
        step = pack(STEP, kind=StepKind.WRITE, offset=offset, value=value)
        self.engine.data.put(pieces(step))
        self._channel.send()

    def _take_handshake(self, is_expected: Value) -> None:
        self.do.set(self._connection.index, COURIER)
        route = Record(PATH, self._connection.path).routed_to
        is_ours = is_expected & ~self.is_called_off & (route == self.engine.network.came_from_id)
        self.engine.data.drop_if(~is_ours, Counter.NO_CONNECTION)

    @routine
    def take_info(self) -> None:
        do, connection, info = self.do, self._connection, self._channel.extension(INFO)
        is_dialing = (self.phase != Phase.IDLE) & (self.phase <= Phase.CONNECT)
        self._take_handshake(is_dialing)
        self.engine.data.drop_if(~self.engine.listener.has_nonce(), Counter.NO_CONNECTION)
        do.set(connection.heard_at, self.identity.milliseconds)
        self._fail_if((self._peer_node != 0) & (info.node != self._peer_node), Syndrome.PEER_SILENT)
        self._fail_if(info.boot != self._transfer.boot, Syndrome.PEER_REFUSED)
        with do.when(self.phase == Phase.KNOCK):
            self.go_to(Phase.PROBE)
            do.leave()
        with do.when(self.phase == Phase.PROBE):
            routing = Mux(self._is_routed, ROUTING_HEADER.size_bytes, 0)
            do.set(self._size, self.engine.network.size + routing - OVERHEAD_BYTES)
            do.leave_if(
                (self._size < Limit.MIN_PAYLOAD_BYTES)
                | (self._size[6:] > self.shape.max_payload_bytes >> 6)
            )
            do.set(self._offered_bytes, self._size[6:] << 6)
            self.go_to(Phase.CONNECT)
        with do.or_when(info.refusal == Refusal.STALE):
            self.go_to(Phase.CONNECT)
        with do.otherwise():
            is_final = self.unless_forwarding(info.refusal != Refusal.NOT_READY, lambda _: 1)
            self._fail_if(is_final, Syndrome.PEER_REFUSED)
        self._draw_nonce()
        self._keep_connect()

    def _keep_connect(self) -> None:
        connection, sessions = self._connection, self.engine.sessions
        destination = Record(PATH, connection.path).routed_to
        body = pack(
            CONNECT,
            version=Limit.VERSION,
            credential=self._credential,
            rule=self.unless_forwarding(0, lambda _: self._transfer.serial),
            mode=connection.is_plain,
            slot=connection.asked_slot,
            epoch=self._transfer.epoch,
            protocol=connection.is_idma,
            connection=connection.own_id,
            first_sequence=self.first_sequence,
            payload_bytes=self._offered_bytes,
            source_id=Mux(self._is_routed, self.engine.routes.own_id, 0),
            destination_id=destination,
        )
        sessions.keep(Span(NONCE.end, CONNECT_BODY.end), pieces(body)[NONCE.end :])
        for span, name in (
            (NODE, "node"),
            *((CONNECT_BODY.field(CONNECT, n), n) for n in ("boot", "counter")),
        ):
            at_byte = BTH.size_bytes + next(at for at, field in INFO if field.name == name) // 8
            sessions.keep_received(span, self.engine.network.at + at_byte)

    @routine
    def take_accept(self) -> None:
        do, connection, accept = self.do, self._connection, self._channel.extension(ACCEPT)
        self._take_handshake(self.phase == Phase.CONNECT)
        data, body_at = self.engine.data, self.engine.network.at + BTH.size_bytes
        self.engine.sessions.keep_received(ACCEPT_BODY, body_at)
        data.fetch(Sink.TAIL, body_at + ACCEPT.size_bytes, Limit.TAG_BYTES)
        self.engine.keys.prove_accept()
        data.drop_if(~data.is_result_in_tail, Counter.FORGED)
        size = accept.payload_bytes
        is_allowed = (size >= Limit.MIN_PAYLOAD_BYTES) & (size <= self._offered_bytes)
        self._fail_if(~is_allowed | (accept.window_packets == 0), Syndrome.PEER_REFUSED)
        do.set(connection.peer_id, accept.connection)
        do.set(connection.payload_bytes, size)
        self.engine.keys.start_session()
        self.engine.sender.start(accept)
        self.go_to(Phase.BEGIN)
        if self.shape.has_rules:
            with do.when(self.engine.forwarder.is_on):
                self.engine.forwarder.set_out()

    @routine
    def handle(self) -> None:
        """A frame that the channel has opened."""
        do, channel, opcode = self.do, self._channel, self._channel.bth.opcode
        do.leave_if(self.is_called_off)
        with do.when(opcode == Opcode.CHALLENGE):
            do.leave_if(~channel.bth.sealed)
            answer = pack(
                KEEP_ALIVE,
                challenge=channel.extension(CHALLENGE).token,
                replied=self._msn,
                event_seen=self._event_seen,
            )
            channel.begin(Opcode.KEEP_ALIVE, answer, migrate=1, reply_wanted=1, sealed=1)
            channel.send()
            do.leave()
        do.set(self._connection.heard_at, self.identity.milliseconds)
        self._fail_if(opcode == Opcode.CLOSE, Syndrome.PEER_REFUSED)
        reply, is_asking = channel.extension(REPLY), self.phase != Phase.WRITE
        with do.when((opcode == Opcode.ACK) & ~is_asking):
            self.engine.sender.take_ack()
        with do.or_when(opcode == Opcode.EVENT):
            do.set(self._event_seen, channel.extension(EVENT).sequence)
        with do.or_when((opcode == Opcode.REPLY) & is_asking & (reply.msn == self._msn)):
            do.leave_if(reply.syndrome == Syndrome.PENDING)
            self._fail_if(reply.syndrome != Syndrome.OK, Syndrome.PEER_REFUSED)
            with do.when(self.phase == Phase.BEGIN):
                do.set(self.phase, Phase.WRITE)
                self.restart_timer()
            if self.shape.has_rules:
                with do.or_when(self.engine.forwarder.is_on):
                    self.engine.forwarder.end_piece()
            with do.otherwise():
                do.add(self.engine.transfers.bytes_out, self.engine.copies.length)
                self._end_with(Syndrome.OK)
