"""AXI-Stream ports under Verilator. The conformance suite has what all streaming kernels share."""

import random
import re
from pathlib import Path

import pytest
from harness.images import Images
from harness.programs import children
from harness.waiting import PATIENCE_S, eventually

import isof

from .deeds import KERNELS
from .test_rtl_waveforms import read_vcd

pytestmark = pytest.mark.slow

PASS, SWALLOW, RESTLESS, ENDLESS, REFUSE, WITHDRAW, CHANGE, HOLE, PARTIAL, COUNTDOWN = range(10)
BYTES_TAKEN = 0x800
MESSAGES = [random.Random(size).randbytes(size) for size in (1, 63, 64, 65, 128, 1000, 2, 1024)]


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    return Images(tmp_path_factory)


@pytest.fixture
def relay(device, images):
    return device.load(images.build("relay", [KERNELS / "relay.toml"]))


@pytest.fixture
def bare(device, images):
    sources = [KERNELS / "bare.v", KERNELS / "bare.xml"]
    return device.load(images.build("bare", sources, parameters={"STEP": 0x101}))


def worker_status(target):
    (pid,) = [
        pid
        for pid in children(target.program.process.pid)
        if b"model" in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")
    ]
    return Path(f"/proc/{pid}/status").read_text()


def naps(target):
    return int(re.search(r"^voluntary_ctxt_switches:\s+(\d+)", worker_status(target), re.M)[1])


@pytest.mark.parametrize("stalls", [0, 7])
def test_senders_get_their_own_answers(relay, stalls):
    with relay.match_table(stalls=stalls) as table:
        assert table.size == 4
        streams = [table.add().connect() for _ in range(4)]
        for turn, stream in enumerate(streams):
            stream.send_many(MESSAGES[turn:])
        for turn, stream in enumerate(streams):
            with stream:
                assert [stream.receive() for _ in MESSAGES[turn:]] == MESSAGES[turn:]


def test_messages_flow_during_a_run(relay):
    with relay.stream() as stream:
        run = relay.start(manner=PASS, delay=0, stalls=0, may_finish=0)
        for message in MESSAGES:
            assert stream.request(message, timeout=PATIENCE_S) == message
        assert not run.done()
        relay.registers["may_finish"] = 1
        run.result(PATIENCE_S)


def test_answers_that_fill_their_outbox_hold_up_nobody_else(relay):
    # The last enters with just enough room left, while the one before is still in the kernel.
    sent = [bytes([size % 251]) * size for size in (1016, 1016, 1024, 1024)]
    with relay.match_table(delay=10_000) as table:
        stalled, other = (table.add(max_message_bytes=1024).connect() for _ in range(2))
        with stalled, other:
            stalled.send_many(sent)
            stalled.flush(timeout=PATIENCE_S)
            assert other.request(b"mine", timeout=PATIENCE_S) == b"mine"
            assert [stalled.receive() for _ in sent] == sent


def countdown(count):
    """The relay's answers to the first of them. An outbox of 4 KiB holds 60."""
    return [left.to_bytes(64, "little") for left in reversed(range(count))]


def test_an_answer_that_overfills_its_outbox_waits_aside(relay):
    answers = countdown(61)
    with relay.match_table(manner=COUNTDOWN) as table:
        stalled, other = (table.add(max_message_bytes=1024).connect() for _ in range(2))
        with stalled, other:
            stalled.send(answers[0])
            stalled.flush(timeout=PATIENCE_S)
            assert other.request(b"mine", timeout=PATIENCE_S) == b"mine"
            assert [stalled.receive(timeout=PATIENCE_S) for _ in answers] == answers


@pytest.mark.parametrize("is_read", [True, False], ids=["read", "ended"])
def test_further_answers_stall_the_kernel_until_they_are_read_or_their_rule_ends(relay, is_read):
    answers = countdown(130)
    with relay.match_table(manner=COUNTDOWN) as table:
        rule = table.add(max_message_bytes=1024)
        with rule.connect() as stalled, table.add().connect() as other:
            stalled.send(answers[0])
            stalled.flush(timeout=PATIENCE_S)
            other.send(b"mine")
            with pytest.raises(isof.DeadlineError):
                other.receive(timeout=0.1)
            if is_read:
                assert [stalled.receive(timeout=PATIENCE_S) for _ in answers] == answers
            else:
                rule.close()
            assert other.receive(timeout=PATIENCE_S) == b"mine"


def test_the_clock_runs_until_a_slow_answer_comes(relay):
    with relay.stream(delay=600_000) as stream:
        assert stream.request(b"late", timeout=PATIENCE_S) == b"late"


def test_the_clock_stops_for_a_kernel_at_rest(target, device, relay):
    with relay.stream(manner=SWALLOW, delay=50) as stream:
        stream.send_many(MESSAGES)
        stream.flush()
        assert device.registers.read(BYTES_TAKEN) == sum(map(len, MESSAGES))
        eventually(lambda: "(sleeping)" in worker_status(target))
        before = naps(target)
        with pytest.raises(isof.DeadlineError):
            stream.receive(timeout=0.2)
        assert naps(target) == before and "(sleeping)" in worker_status(target)


def test_the_clock_slows_for_a_kernel_that_never_rests(target, relay):
    with relay.stream(manner=RESTLESS) as stream:
        before = naps(target)
        eventually(lambda: naps(target) > before + 10)
        assert stream.request(b"awake", timeout=PATIENCE_S) == b"awake"


@pytest.mark.parametrize(("manner", "message"), [(REFUSE, b"x"), (ENDLESS, bytes(64))])
def test_an_empty_or_endless_answer_fails_only_its_rule(relay, manner, message):
    with relay.match_table(manner=manner) as table:
        odd, other = table.add().connect(), table.add().connect()
        with odd, other:
            with pytest.raises(isof.KernelError):
                odd.request(message, timeout=PATIENCE_S)
            relay.registers["manner"] = PASS
            assert other.request(b"fine", timeout=PATIENCE_S) == b"fine"


@pytest.mark.parametrize(
    ("manner", "detail"),
    [
        (WITHDRAW, "TVALID fell before TREADY"),
        (CHANGE, "changed while TVALID waited for TREADY"),
        (HOLE, "TKEEP 0x5 has a hole"),
        (PARTIAL, "only a last beat may be partial"),
    ],
)
def test_broken_rules_are_named(relay, manner, detail):
    with relay.stream(manner=manner) as stream:
        with pytest.raises(isof.KernelError):
            stream.request(bytes(200), timeout=PATIENCE_S)
        assert detail in relay.output()
    with relay.stream() as stream:
        assert stream.request(b"again") == b"again"


def test_a_waveform_shows_the_streams(relay, tmp_path):
    with relay.stream() as stream, relay.waveform(tmp_path / "stream.vcd"):
        stream.request(b"\x01\x02\x03")
    signals = read_vcd(tmp_path / "stream.vcd")
    assert signals["s_tvalid"] == signals["m_tvalid"] == [0, 1, 0]
    assert (signals["m_tdata"][-1], signals["m_tkeep"][-1]) == (0x030201, 7)


def test_with_no_tkeep_a_message_is_padded_and_with_no_tid_it_has_one_sender(bare):
    with bare.match_table() as table:
        with table.add().connect() as stream:
            assert stream.request(b"abcd") == b"bcde"
            assert stream.request(b"abc") == b"bcd\x01"
        with pytest.raises(isof.ArgumentError, match="takes 1 rules"):
            table.add()


def test_a_run_of_a_kernel_with_no_registers_ends_at_once(device, bare):
    for _ in range(2):
        bare(timeout=PATIENCE_S)
    assert device.registers.read(0) == 4
