"""A shell with streaming kernels. The conformance suite has what it shares with other nodes."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from harness.images import Images
from harness.jobs import check_copy
from harness.proxy import from_node
from harness.shells import build_streaming_shell
from harness.targets import InProcessTarget, ShellTarget
from harness.waiting import PATIENCE_S, eventually

import isof
from isof import _core
from isof._wire.codes import Output, Region
from isof._wire.registers import ShellRegister, StreamRegister

pytestmark = pytest.mark.slow

SMALL = 1024  # Messages of this size give the smallest boxes.
MESSAGES = [random.Random(size).randbytes(size) for size in (1, 63, 64, 65, 1000, 2, 1024) * 4]
RELAY = Path(__file__).parents[1] / "rtl" / "kernels" / "relay.toml"
PASS, ENDLESS, REFUSE, HOLE = 0, 3, 4, 7  # The relay's manners.


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return Images(tmp_path_factory)


@pytest.fixture(scope="module")
def shared_shell(images, tmp_path_factory):
    echo, relay = images.rtl_echo(), images.build("relay", [RELAY])
    build_streaming_shell(echo, relay)
    options = ["--kernel", echo, "--kernel", relay, "--plain"]
    with closing(ShellTarget(tmp_path_factory.mktemp("streams"), node_options=options)) as shell:
        yield shell


@pytest.fixture
def target(shared_shell):
    yield shared_shell
    shared_shell.tidy()


@pytest.fixture
def table(device):
    with device.load("echo").match_table(mask=0) as table:
        yield table


def connect(table):
    return table.add(max_message_bytes=SMALL).connect()


def command(*steps):
    return _core.command(_core.Kind.COMMAND, list(steps))


@pytest.mark.parametrize("is_first", [True, False], ids=["from", "to"])
@pytest.mark.parametrize(("protocol", "plain"), [("irdma", False), ("idma", True)])
def test_it_forwards_to_and_from_a_software_node(
    target, start_node, images, is_first, protocol, plain
):
    software = start_node(InProcessTarget, plain=plain, protocol=protocol).open()
    shell = target.open_at(target.address, plain=plain, protocol=protocol)
    kernels = shell.load("echo"), software.load(images.echo())
    first, last = kernels if is_first else reversed(kernels)
    with first.match_table(mask=0x0F) as table, last.match_table(mask=0xF0) as last_table:
        ending = last_table.add(output="reader", max_message_bytes=SMALL)
        rule = table.add(output=ending)
        # This one's parameters take the place of those that named the destination.
        with connect(table) as beside, rule.connect() as sender, ending.reader() as reader:
            with ThreadPoolExecutor() as threads:
                sending = threads.submit(sender.send_many, MESSAGES)
                received = [reader.receive(timeout=PATIENCE_S) for _ in MESSAGES]
                sending.result()
            assert beside.request(b"\x00") == b"\x0f"
    assert received == [bytes(~np.frombuffer(each, np.uint8)) for each in MESSAGES]


def test_forwarding_goes_on_when_its_sequence_numbers_wrap(target, start_node, images):
    """They begin two pieces short of that, and each message here is a piece of one packet."""
    device, other = target.open(), start_node(InProcessTarget).open()
    with device.load("echo").match_table() as table, other.load(images.echo()).match_table() as far:
        ending = far.add(output="reader", max_message_bytes=SMALL)
        with table.add(output=ending).connect() as sender, ending.reader() as reader:
            for turn in range(6):
                sender.send(bytes([turn]))
                assert reader.receive(timeout=PATIENCE_S) == bytes([turn])


def test_it_forwards_one_rule_at_a_time_and_copies_only_afterwards(target, start_node, images):
    device, other = target.open(), start_node(InProcessTarget).open()
    with device.load("echo").match_table() as table, other.load(images.echo()).match_table() as far:
        endings = [far.add(output="reader", max_message_bytes=SMALL) for _ in range(2)]
        rule = table.add(output=endings[0])
        with pytest.raises(isof.BusyError):
            table.add(output=endings[1])
        with pytest.raises(isof.BusyError):
            device._connection.client.execute(command((ShellRegister.SEND, 1)))
        rule.close()
    check_copy(device, other, 4001)


def test_a_users_wide_kernel_answers_each_sender_though_it_stalls(device):
    with device.load("relay").match_table(stalls=7) as table:
        assert table.size == 4
        with connect(table) as first, connect(table) as second, ThreadPoolExecutor() as threads:
            answers = threads.map(lambda stream: list(stream.map(MESSAGES)), (first, second))
            assert list(answers) == [MESSAGES] * 2


def test_the_simulation_runs_on_until_a_slow_answer_comes(device):
    with device.load("relay").stream(delay=100_000) as stream:
        assert stream.request(b"late", timeout=PATIENCE_S) == b"late"


@pytest.mark.parametrize("manner", [REFUSE, ENDLESS, HOLE])
def test_a_kernel_that_misbehaves_is_reported_and_a_reset_cures_it(device, manner):
    relay = device.load("relay")
    with relay.stream(manner=manner) as stream, pytest.raises(isof.KernelError):
        stream.request(bytes(64), timeout=PATIENCE_S)
    with relay.stream(manner=PASS) as stream:
        assert stream.request(b"again") == b"again"


def test_each_of_its_eight_rules_serves_once(device, table):
    client, keys = device._connection.client, (bytes(16), bytes(16))

    def add(number, inbox=0, inbox_bytes=4096, outbox=4096, outbox_bytes=4096):
        boxes = inbox, inbox_bytes, outbox, outbox_bytes
        client.execute(_core.plan_rule(number, *boxes, Output.READER, *keys))

    wrong = [{"inbox": 2}, {"inbox_bytes": 2048}, {"outbox_bytes": 4100}, {"inbox": 1 << 32}]
    wrong += [{"outbox": device.memory_bytes - 4092}, {"inbox_bytes": 1 << 30}, {"number": 8}]
    for change in wrong:
        with pytest.raises(isof.AccessError, match="outside its limits"):
            add(**{"number": 0} | change)
    for number in range(table.size):
        add(number)
    client.execute(command((ShellRegister.END_RULE, 7)))
    with pytest.raises(isof.BusyError):
        add(7)
    device.reset()
    add(7)


@pytest.mark.parametrize(
    "attempt",
    [
        _core.transfer(_core.Kind.READ, Region.OUTBOX, 4093, bytearray(4)),
        _core.transfer(_core.Kind.WRITE, Region.INBOX, 4093, bytes(4)),
        _core.transfer(_core.Kind.WRITE, Region.OUTBOX, 0, bytes(4)),
        _core.transfer(_core.Kind.READ, Region.INBOX, 0, bytearray(4)),
        _core.transfer(_core.Kind.READ, Region.CATALOG, 0, bytearray(4)),
        command((0x10, None)),
        command((ShellRegister.END_RULE, 1)),
        *(command((StreamRegister.COMMIT, position)) for position in (6, 4100, 2**32 - 4)),
        command((StreamRegister.RELEASE, 4)),
    ],
)
def test_a_grant_reaches_nothing_but_its_boxes(table, attempt):
    with connect(table) as first, connect(table) as second:
        with pytest.raises(isof.AccessError):
            first._client.execute(attempt)
        assert second.request(b"other") == b"other"


def test_a_sender_that_writes_nonsense_fails_only_its_rule(table):
    with connect(table) as first, connect(table) as second:
        first._client.execute(_core.transfer(_core.Kind.WRITE, Region.INBOX, 0, b"\xff" * 8))
        first._client.execute(command((StreamRegister.COMMIT, 8)))
        with pytest.raises(isof.KernelError):
            first.receive(timeout=PATIENCE_S)
        assert second.request(b"other") == b"other"


def test_a_message_that_comes_after_its_rule_is_counted_in_its_own_lease(target):
    with target.open() as device:
        table, proxy = device.load("echo").match_table(), target.proxy()
        rule = table.add()
        grant = replace(rule.grant(), address=proxy.address)
        with isof.open_stream(grant) as stream, proxy.holding(from_node):
            rule.close()
            stream.send(b"late")
            eventually(lambda: table.unmatched == 1)
            proxy.release()
    assert target.open().load("echo").match_table().unmatched == 0
