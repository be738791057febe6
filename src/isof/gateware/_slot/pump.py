"""Moves messages between the rules' boxes and a streaming kernel, as in cpp/worker/pump.cpp."""

from dataclasses import replace

from amaranth import Cat, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import Component, In, Out, PureInterface, connect, flipped

from .._axi import attach, axi_signature
from .._shell.ports import MAX_RULES, Shape, kernel_streams_signature, pump_signature
from .converter import ReadConverter, WriteConverter
from .drainer import Drainer
from .feeder import POSITION_BITS, Feeder
from .guard import Guard

# How long a silent kernel counts as busy: if it has answered every message, and if it hasn't.
_LINGER_CYCLES, _PATIENCE_CYCLES = 1 << 10, 1 << 22


class _Column:
    """A value for each rule, in distributed RAM."""

    def __init__(self, m: Module, bits: int, writes: Value, rule: Value, value: Value) -> None:
        self._m, self._memory = m, Memory(shape=bits, depth=MAX_RULES, init=[])
        m.submodules += self._memory
        port = self._memory.write_port()
        m.d.comb += [port.en.eq(writes), port.addr.eq(rule), port.data.eq(value)]

    def __getitem__(self, rule: Value) -> Signal:
        port = self._memory.read_port(domain="comb")
        self._m.d.comb += port.addr.eq(rule)
        return port.data


class Pump(Component):
    """See `pump_signature`. Whatever the `kernel` does, `memory` is never stalled.

    `decouple` stops it as it does a `Guard`, and leaves the positions as they are. `empties` zeroes
    them, and must last for 8 cycles of that.
    """

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        super().__init__(
            {"engine": In(pump_signature(shape)), "kernel": Out(kernel_streams_signature())}
            | {"memory": Out(axi_signature(data_bits=shape.data_bits))}
            | {"decouple": In(1), "empties": In(1), "is_quiet": Out(1)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        engine, kernel = self.engine, self.kernel
        feeder, drainer = Feeder(self._shape), Drainer(self._shape)
        m.submodules.feeder = ResetInserter(self.decouple)(feeder)
        m.submodules.drainer = ResetInserter(self.decouple)(drainer)
        connect(m, feeder.messages, flipped(kernel.input))
        connect(m, flipped(kernel.output), drainer.messages)
        self._add_bus(m, feeder.bus, drainer.bus)
        self._add_table(m, feeder, drainer)
        self._add_busy(m, feeder, drainer)

        # A rule gets a turn only after a change, so that an idle pump leaves the memory alone.
        stirred, live = Signal(MAX_RULES), engine.is_open & ~engine.has_failed
        stirs = engine.orders << engine.rule | feeder.advances << feeder.rule
        failures = feeder.fails << feeder.rule | drainer.fails << drainer.rule
        m.d.comb += [feeder.wanted.eq(stirred & live), drainer.live.eq(live)]
        m.d.sync += [
            stirred.eq(stirred & ~(1 << feeder.rule & feeder.looks.replicate(MAX_RULES)) | stirs),
            engine.has_failed.eq(Mux(self.empties, 0, engine.has_failed | failures)),
            engine.rules.eq(kernel.rules),
        ]
        return m

    def _add_table(self, m: Module, feeder: Feeder, drainer: Drainer) -> None:
        engine, box_bits = self.engine, self._shape.box_bits

        def ordered(value: Value) -> _Column:
            return _Column(m, len(value), engine.orders, engine.rule, value)

        def position(mover: Feeder | Drainer) -> _Column:
            writes = self.empties | mover.advances & ~self.decouple
            rule = Mux(self.empties, swept, mover.rule)
            return _Column(m, POSITION_BITS, writes, rule, mover.position)  # 0 in its reset.

        swept = Signal.like(engine.rule)
        m.d.sync += swept.eq(swept + 1)
        consumed, produced = position(feeder), position(drainer)
        outbox_words, released = (
            ordered(engine.outbox_bytes[2:]),
            ordered(engine.released[2:box_bits]),
        )
        fills_memory = ordered(engine.fills_memory)
        m.d.comb += [
            engine.consumed.eq(consumed[engine.rule] << 2),
            engine.produced.eq(produced[engine.rule] << 2),
            feeder.inbox.eq(ordered(engine.inbox[2:])[feeder.rule]),
            feeder.inbox_words.eq(ordered(engine.inbox_bytes[2:])[feeder.rule]),
            feeder.committed.eq(ordered(engine.committed[2:box_bits])[feeder.rule]),
            feeder.consumed.eq(consumed[feeder.rule]),
            drainer.outbox.eq(ordered(engine.outbox[2:])[drainer.rule]),
            drainer.outbox_words.eq(outbox_words[drainer.rule]),
            drainer.fills_memory.eq(fills_memory[drainer.rule]),
            drainer.released.eq(released[drainer.rule]),
            drainer.produced.eq(produced[drainer.rule]),
        ]

        # There must be room for two of the largest records, after an answer that is on its way.
        rule, end, used = feeder.rule, Signal(box_bits - 2), Signal(box_bits - 2)
        is_answering = drainer.is_filling & (drainer.rule == rule)
        words = outbox_words[rule]
        is_backed_up = Mux(fills_memory[rule], end == words, used + 2 > words >> 1)
        m.d.sync += [
            end.eq(Mux(is_answering, drainer.position, produced[rule])),
            used.eq(end - released[rule]),
            feeder.is_held_back.eq(is_backed_up | ~drainer.live.bit_select(rule, 1)),
        ]

    def _add_bus(self, m: Module, reads: PureInterface, writes: PureInterface) -> None:
        """The guard is here for its buffers, since the pump keeps to the memory by itself."""
        shape = self._shape
        m.submodules.guard = guard = Guard(replace(shape, data_bits=32))
        m.d.comb += [guard.decouple.eq(self.decouple), self.is_quiet.eq(guard.is_quiet)]
        attach(m, guard.kernel, reads, writes)
        if shape.data_bits == 32:
            connect(m, guard.memory, flipped(self.memory))
            return
        m.submodules.read_converter = reader = ReadConverter(shape, 32, 0)
        m.submodules.write_converter = writer = WriteConverter(shape, 32, 0, has_last=False)
        for converter in reader, writer:
            for name, member in converter.bus.signature.members.items():
                for master, slave in (guard.memory, converter.master), (converter.bus, self.memory):
                    source, sink = (master, slave) if member.flow == Out else (slave, master)
                    m.d.comb += getattr(sink, name).eq(getattr(source, name))

    def _add_busy(self, m: Module, feeder: Feeder, drainer: Drainer) -> None:
        """Only a simulator asks. Nothing tells it whether a silent kernel is still at work."""
        given, taken = self.kernel.input, self.kernel.output
        takes = taken.tvalid & taken.tready
        debts = [Signal(16, name=f"owed_{rule}") for rule in range(MAX_RULES)]
        quiet_cycles = Signal(range(_PATIENCE_CYCLES + 1))
        is_busy = quiet_cycles < Mux(Cat(debts).any(), _PATIENCE_CYCLES, _LINGER_CYCLES)
        m.d.sync += [quiet_cycles.eq(quiet_cycles + is_busy), self.engine.is_busy.eq(is_busy)]
        for rule, owed in enumerate(debts):
            rises = feeder.begins & (feeder.rule == rule) & ~owed.all()
            falls = drainer.answers & (drainer.rule == rule) & owed.any()
            m.d.sync += owed.eq(owed + rises - falls)
        with m.If(feeder.looks | given.tvalid & given.tready | takes):
            m.d.sync += quiet_cycles.eq(0)
        with m.If(self.decouple):
            m.d.sync += [Cat(debts).eq(0), quiet_cycles.eq(_LINGER_CYCLES)]
