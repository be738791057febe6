"""The pump and the stream adapter, between boxes in a memory and a kernel that the test plays."""

import random

import pytest
from amaranth import Cat, Module, Signal
from amaranth.lib.wiring import connect
from axi_models import dawdle, offer, simulate, take

from isof.gateware._shell.ports import Shape
from isof.gateware._slot.memory import BlockMemory
from isof.gateware._slot.pump import Pump
from isof.gateware._slot.stream_adapter import StreamAdapter

BOX = 256  # Less than the engine allows, so that few cycles go round it.
INBOXES, OUTBOXES = (3980, 4), (1000, 2036)  # The first inbox lies across two pages.


def record(message, pad=b"\0"):
    return len(message).to_bytes(4, "little") + message + pad * (-len(message) % 4)


def stream_pins(bits, has_keep):
    widths = {"tvalid": 1, "tready": 1, "tdata": bits, "tlast": 1, "tid": 5}
    return {
        name: Signal(n)
        for name, n in (widths | {"tkeep": bits // 8} if has_keep else widths).items()
    }


class Bench:
    """Plays the engine, with the rules 0 and 1, and the kernel."""

    def __init__(self, *, data_bits=32, stream_bits=32, has_keep=True, stall=0.0):
        self.m = m = Module()
        shape = Shape(data_bits, 8192, has_rules=True)
        m.submodules.pump = self.pump = Pump(shape)
        m.submodules.memory = self.memory = BlockMemory(shape)
        self.given, self.taken = (stream_pins(stream_bits, has_keep) for _ in range(2))
        self.adapter = StreamAdapter(self.pump.kernel, self.given, self.taken, 32)
        m.submodules.adapter = self.adapter
        connect(m, self.pump.memory, self.memory.bus)
        self.engine, self.beat_bytes, self.lanes = (
            self.pump.engine,
            data_bits // 8,
            stream_bits // 8,
        )
        self.dice, self.stall = random.Random(1), stall
        self.committed, self.released = [0, 0], [0, 0]
        self.filled_bytes = None  # Of rule 0's outbox, if its output is for the memory.

    def run(self, test):
        async def drive(sim):
            self.sim = sim
            sim.set(self.engine.is_open, 0b11)
            for rule in range(2):
                await self.order(rule)
            await test()

        simulate(self.m, drive)

    async def order(self, rule):
        fills_memory = rule == 0 and self.filled_bytes is not None
        fields = {"inbox": INBOXES[rule], "inbox_bytes": BOX, "outbox": OUTBOXES[rule]}
        fields |= {"outbox_bytes": self.filled_bytes if fills_memory else BOX}
        fields |= {"committed": self.committed[rule], "released": self.released[rule]}
        for name, value in (fields | {"fills_memory": fills_memory, "rule": rule}).items():
            self.sim.set(getattr(self.engine, name), value)
        self.sim.set(self.engine.orders, 1)
        await self.sim.tick()
        self.sim.set(self.engine.orders, 0)

    def byte(self, address):
        word, lane = divmod(address, self.beat_bytes)
        return self.memory.words.data[word][8 * lane :][:8]

    def read(self, address, size_bytes):
        return bytes(self.sim.get(self.byte(address + at)) for at in range(size_bytes))

    def position(self, name, rule):
        self.sim.set(self.engine.rule, rule)
        return self.sim.get(getattr(self.engine, name))

    async def commit(self, rule, content):
        for at, value in enumerate(content, self.committed[rule]):
            self.sim.set(self.byte(INBOXES[rule] + at % BOX), value)
        self.committed[rule] += len(content)
        await self.order(rule)

    async def release(self, rule):
        """Returns what the outbox holds, once it holds something."""
        while (end := self.position("produced", rule)) == self.released[rule]:
            await self.sim.tick()
        places = range(self.released[rule], end)
        content = b"".join(self.read(OUTBOXES[rule] + at % BOX, 1) for at in places)
        self.released[rule] = end
        await self.order(rule)
        return content

    async def take_message(self):
        pins, message, is_last = self.given, b"", False
        while not is_last:
            await dawdle(self.sim, self.dice, self.stall)
            beat = Cat(pins["tlast"], pins["tid"], pins["tdata"], pins.get("tkeep", Cat()))
            beat = await take(self.sim, pins["tvalid"], pins["tready"], beat)
            is_last, rule = beat & 1, beat >> 1 & 31
            keep, data = divmod(beat >> 6, 1 << 8 * self.lanes)
            message += data.to_bytes(self.lanes, "little")[: keep.bit_length() or None]
        return rule, message

    async def give_message(self, rule, message, *, ends=True):
        pins = self.taken
        for at in range(0, len(message) or 1, self.lanes):
            await dawdle(self.sim, self.dice, self.stall)
            piece = message[at:][: self.lanes]
            self.sim.set(pins["tdata"], int.from_bytes(piece.ljust(self.lanes, b"\xee"), "little"))
            self.sim.set(pins["tlast"], ends and at + self.lanes >= len(message))
            self.sim.set(pins["tid"], 31 if at else rule)
            if "tkeep" in pins:
                self.sim.set(pins["tkeep"], (1 << len(piece)) - 1)
            await offer(self.sim, pins["tvalid"], pins["tready"])

    async def is_offered_nothing(self):
        await self.sim.tick().repeat(80)
        return not self.sim.get(self.given["tvalid"])


@pytest.mark.parametrize(
    ("data_bits", "stream_bits", "has_keep", "stall"),
    [
        (32, 32, True, 0),
        (32, 8, False, 0.3),
        (64, 16, True, 0),
        (128, 128, True, 0.3),
        (32, 64, False, 0),
    ],
)
def test_messages_go_round_both_boxes(data_bits, stream_bits, has_keep, stall):
    bench = Bench(data_bits=data_bits, stream_bits=stream_bits, has_keep=has_keep, stall=stall)

    async def test():
        for turn, size in enumerate([1, 64, 63, 2, 61, 64, 4, 33, 62, 17]):
            rule, message = int(turn % 4 == 3), bench.dice.randbytes(size)
            await bench.commit(rule, record(message, pad=b"\xdd"))
            padded = message if has_keep else message + bytes(-size % bench.lanes)
            assert await bench.take_message() == (rule, padded)
            await bench.give_message(rule, padded[::-1])
            assert await bench.release(rule) == record(padded[::-1])
            assert bench.position("consumed", rule) == bench.committed[rule]
        assert bench.released[0] > BOX
        for outbox in OUTBOXES:
            assert bench.read(outbox - 4, 4) == bench.read(outbox + BOX, 4) == bytes(4)

    bench.run(test)


def test_a_part_of_a_record_and_a_half_full_outbox_hold_back_their_own_rule_alone():
    bench = Bench()

    async def test():
        await bench.commit(0, record(b"in two parts")[:8])
        await bench.commit(1, record(b"other"))
        assert await bench.take_message() == (1, b"other")
        assert await bench.is_offered_nothing()
        await bench.give_message(0, bytes(64))
        await bench.give_message(0, bytes(60), ends=False)  # It counts before it is whole.
        await bench.commit(0, record(b"in two parts")[8:])
        assert await bench.is_offered_nothing()
        await bench.release(0)
        assert await bench.take_message() == (0, b"in two parts")

    bench.run(test)


def test_a_full_outbox_stalls_the_kernel_until_it_is_released_or_its_rule_ends():
    bench = Bench()

    async def test():
        messages = [bytes([turn]) * 60 for turn in range(1, 5)]
        for message in [*messages, b"late"]:
            await bench.give_message(0, message)
        await bench.sim.tick().repeat(60)
        assert await bench.release(0) == b"".join(map(record, messages))
        assert await bench.release(0) == record(b"late")
        for message in [*messages, b"lost"]:
            await bench.give_message(0, message)
        bench.sim.set(bench.engine.is_open, 0b10)
        await bench.give_message(1, b"next")
        assert await bench.release(1) == record(b"next")
        assert b"lost" not in bench.read(OUTBOXES[0], BOX)

    bench.run(test)


@pytest.mark.parametrize("size", [0, BOX // 4 + 1, (1 << 32) - 1])
def test_a_bad_length_going_in_fails_its_rule(size):
    bench = Bench()

    async def test():
        await bench.commit(0, size.to_bytes(4, "little") + bytes(80))
        assert await bench.is_offered_nothing()
        await bench.commit(1, record(b"other"))
        assert await bench.take_message() == (1, b"other")
        assert bench.sim.get(bench.engine.has_failed) == 0b01

    bench.run(test)


@pytest.mark.parametrize(("rule", "size", "failed"), [(0, 0, 1), (0, 65, 1), (2, 9, 0), (8, 9, 0)])
def test_bad_output_is_dropped(rule, size, failed):
    bench = Bench()

    async def test():
        await bench.give_message(rule, b"x" * size)
        await bench.give_message(1, b"other")
        assert await bench.release(1) == record(b"other")
        assert (bench.sim.get(bench.engine.has_failed), bench.position("produced", 0)) == (
            failed,
            0,
        )

    bench.run(test)


@pytest.mark.parametrize(
    ("keep", "is_last", "is_broken"), [(0x07, 1, 0), (0x00, 1, 0), (0x0D, 1, 1), (0x7F, 0, 1)]
)
def test_only_a_last_beat_may_be_partial_and_it_keeps_its_low_lanes(keep, is_last, is_broken):
    bench = Bench(stream_bits=64)

    async def test():
        for name, value in ("tkeep", keep), ("tlast", is_last), ("tvalid", 1):
            bench.sim.set(bench.taken[name], value)
        assert bench.sim.get(bench.adapter.broke_rules) == is_broken

    bench.run(test)


def test_output_for_the_memory_has_no_lengths_and_stops_at_the_end():
    bench = Bench()
    bench.filled_bytes = 20

    async def test():
        for message in b"12345", b"67890123", b"too much":
            await bench.give_message(0, message)
        await bench.sim.tick().repeat(60)
        assert (bench.position("produced", 0), bench.sim.get(bench.engine.has_failed)) == (16, 1)
        assert bench.read(OUTBOXES[0], 16) == b"12345\0\0\00067890123"
        assert bench.read(OUTBOXES[0] + 20, 4) == bytes(4)

    bench.run(test)


def test_extra_answers_to_one_rule_do_not_settle_what_another_is_owed():
    bench = Bench()

    async def test():
        for rule in range(2):
            await bench.commit(rule, record(b"ask"))
            await bench.take_message()
        for message in b"one", b"two":
            await bench.give_message(0, message)
        await bench.sim.tick().repeat(1100)
        assert bench.sim.get(bench.engine.is_busy)
        await bench.give_message(1, b"late")
        await bench.sim.tick().repeat(1100)
        assert not bench.sim.get(bench.engine.is_busy)

    bench.run(test)


def test_a_kernel_that_stops_in_mid_message_leaves_the_memory_free_and_can_be_reset():
    bench = Bench()

    async def test():
        sim, pump = bench.sim, bench.pump
        await bench.give_message(0, b"made")
        await bench.commit(0, record(bytes(64)))
        await bench.give_message(0, bytes(40), ends=False)
        await sim.tick().repeat(80)
        assert sim.get(bench.given["tvalid"] & pump.is_quiet)
        sim.set(pump.decouple, 1)
        await sim.tick().repeat(8)
        assert bench.position("produced", 0) == 8
        sim.set(pump.empties, 1)
        await sim.tick().repeat(8)
        sim.set(Cat(pump.empties, pump.decouple), 0)
        bench.committed[0] = 0
        await bench.commit(0, record(b"anew"))
        assert await bench.take_message() == (0, b"anew")
        await bench.give_message(0, b"again")
        assert await bench.release(0) == record(b"again")

    bench.run(test)
