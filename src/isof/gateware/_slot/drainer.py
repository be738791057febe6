"""Puts a kernel's messages into the rules' outboxes."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib.data import StructLayout, View
from amaranth.lib.fifo import SyncFIFOBuffered
from amaranth.lib.wiring import Component, In, Out

from .._axi import axi_signature
from .._shell.ports import MAX_RULES, Shape, messages_signature
from .._shell.streams import spread
from .buffers import INCREMENTING
from .feeder import POSITION_BITS

_LINE_LOG2 = 4  # A burst's words wait in the guard until its length is known.
_QUEUED_BEATS = 5


class Drainer(Component):
    """Writes a word in each cycle, and stalls `messages` while the outbox is full.

    The inputs about a box are those of `rule`, in words. Output for a rule that isn't `live` is
    dropped, even in mid-message. While it `is_filling`, the box is used up to `position`, and with
    `advances` that is the new `produced`. It `answers` at the end of any message for `rule`.
    `bus` needs a `WriteBuffer`: a burst's data comes before its address, and has no WLAST.
    """

    def __init__(self, shape: Shape) -> None:
        inputs = {"live": MAX_RULES, "outbox": shape.address_bits - 2, "fills_memory": 1}
        inputs |= dict.fromkeys(("outbox_words", "released"), shape.box_bits - 2)
        outputs = {"rule": range(MAX_RULES), "position": POSITION_BITS}
        outputs |= dict.fromkeys(("is_filling", "advances", "fails", "answers"), 1)
        super().__init__(
            {name: In(bits) for name, bits in inputs.items()}
            | {name: Out(bits) for name, bits in outputs.items()}
            | {"produced": In(POSITION_BITS), "messages": In(messages_signature())}
            | {"bus": Out(axi_signature(reads=False))}
        )
        self._address = Signal.like(self.outbox, name="address")
        self._gathered = Signal(_LINE_LOG2, name="gathered")

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bus, position, address = self.bus, self.position, self._address
        beats, beat = self._add_queue(m)
        is_settled = self._add_answers(m)
        words, fills_memory = Signal.like(self.outbox_words), Signal()
        at, to_end, allowed, limit = (Signal.like(words) for _ in range(4))
        size_bytes = Signal(len(words) + 2)
        is_known, is_live, is_cut_short = Signal(), Signal(), Signal()
        m.d.sync += [words.eq(self.outbox_words), fills_memory.eq(self.fills_memory)]
        m.d.sync += limit.eq(self.released + self.outbox_words)
        m.d.sync += is_live.eq(is_known & self.live.bit_select(self.rule, 1))
        has_room = fills_memory | (position[: len(limit)] != limit)
        may_ask = ~bus.awvalid | bus.awready
        m.d.comb += bus.wdata.eq(beat.data & spread(beat.keep))
        m.d.comb += self.answers.eq(is_known & beats.r_rdy & beats.r_en & beat.last)

        with m.FSM():
            with m.State("rest"), m.If(beats.r_rdy):
                m.d.sync += [self.rule.eq(beat.id), is_known.eq(beat.id < MAX_RULES)]
                m.next = "load"
            with m.State("load"):
                m.d.sync += [position.eq(self.produced), size_bytes.eq(0), is_cut_short.eq(0)]
                m.next = "reserve the length"
            with m.State("reserve the length"):
                m.d.sync += allowed.eq(Mux(fills_memory, words - position, words >> 2))
                with m.If(~is_live):
                    m.next = "drop"
                with m.Elif(has_room):
                    m.d.sync += [position.eq(position + ~fills_memory), self.is_filling.eq(1)]
                    m.next = "wrap"
            with m.State("wrap"):
                m.d.sync += at.eq(Mux(fills_memory, position, position & (words - 1)))
                m.next = "aim"
            with m.State("aim"):
                m.d.sync += [address.eq(self.outbox + at), to_end.eq(words - at)]
                m.next = "copy"

            with m.State("copy"):
                is_word = beats.r_rdy & beat.keep[0]
                with m.If(~is_live | is_word & (allowed == 0)):
                    m.d.comb += self.fails.eq(is_live)
                    m.d.sync += is_cut_short.eq(1)
                    m.next = "flush"
                with m.Elif(beats.r_rdy & ~is_word):  # A last beat may keep no byte.
                    m.d.comb += beats.r_en.eq(1)
                    m.next = "flush"
                with m.Elif(is_word & has_room & may_ask):
                    m.d.comb += [bus.wvalid.eq(1), beats.r_en.eq(bus.wready)]
                    with m.If(bus.wready):
                        m.d.sync += [position.eq(position + 1), allowed.eq(allowed - 1)]
                        m.d.sync += size_bytes.eq(size_bytes + sum(beat.keep))
                        self._step(m, to_end, words)
                        with m.If(beat.last):
                            m.next = "flush"
            with m.State("flush"), m.If(may_ask):
                with m.If(self._gathered != 0):
                    self._ask(m, self._gathered - 1)
                m.d.sync += at.eq(self.produced & (words - 1))
                with m.If(is_cut_short):
                    m.next = "drop"
                with m.Elif(size_bytes == 0):
                    m.d.comb += self.fails.eq(is_live)
                    m.d.sync += self.is_filling.eq(0)
                    m.next = "rest"
                with m.Elif(fills_memory):
                    m.next = "settle"
                with m.Else():
                    m.next = "aim at the length"

            with m.State("aim at the length"):
                m.d.sync += address.eq(self.outbox + at)
                m.next = "write the length"
            with m.State("write the length"):
                m.d.comb += [bus.wvalid.eq(may_ask), bus.wdata.eq(size_bytes)]
                with m.If(may_ask & bus.wready):
                    self._ask(m, 0)
                    m.next = "settle"
            with m.State("settle"), m.If(is_settled):
                m.d.comb += self.advances.eq(is_live)
                m.d.sync += self.is_filling.eq(0)
                m.next = "rest"
            with m.State("drop"):
                m.d.comb += beats.r_en.eq(1)
                m.d.sync += self.is_filling.eq(0)
                with m.If(beats.r_rdy & beat.last):
                    m.next = "rest"
        return m

    def _add_queue(self, m: Module) -> tuple[SyncFIFOBuffered, View]:
        given = self.messages
        layout = StructLayout({"data": 32, "keep": 4, "last": 1, "id": len(given.tid)})
        m.submodules.beats = beats = SyncFIFOBuffered(width=layout.size, depth=_QUEUED_BEATS)
        keep = Mux(given.tlast, given.tkeep, 0b1111)
        m.d.comb += [
            beats.w_data.eq(Cat(given.tdata, keep, given.tlast, given.tid)),
            beats.w_en.eq(given.tvalid),
            given.tready.eq(beats.w_rdy),
        ]
        return beats, View(layout, beats.r_data)

    def _add_answers(self, m: Module) -> Value:
        """Returns whether the memory has answered every burst."""
        bus, unanswered = self.bus, Signal(6)
        m.d.comb += [bus.awsize.eq(2), bus.awburst.eq(INCREMENTING)]
        m.d.comb += [bus.wstrb.eq(0b1111), bus.bready.eq(1)]
        m.d.sync += bus.awvalid.eq(bus.awvalid & ~bus.awready)
        m.d.sync += unanswered.eq(unanswered + (bus.awvalid & bus.awready) - bus.bvalid)
        return ~bus.awvalid & (unanswered == 0)

    def _step(self, m: Module, to_end: Signal, words: Signal) -> None:
        """Past a word that has been written. A burst ends with its line or with the box."""
        address, gathered = self._address, self._gathered
        m.d.sync += [address.eq(address + 1), to_end.eq(to_end - 1), gathered.eq(gathered + 1)]
        with m.If(to_end == 1):
            m.d.sync += [address.eq(self.outbox), to_end.eq(words)]
        with m.If((to_end == 1) | address[:_LINE_LOG2].all()):
            self._ask(m, gathered)

    def _ask(self, m: Module, length: Value | int) -> None:
        bus, address = self.bus, self._address
        first = Cat((address - self._gathered)[:_LINE_LOG2], address[_LINE_LOG2:])
        m.d.sync += [bus.awvalid.eq(1), bus.awaddr.eq(first << 2), bus.awlen.eq(length)]
        m.d.sync += self._gathered.eq(0)
