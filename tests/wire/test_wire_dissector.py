"""Wireshark reads real traffic: with `isof dissector`, and with its own InfiniBand dissector."""

import json
import random
import re
import socket
import subprocess
import sys
from contextlib import ExitStack, closing, suppress

import captures
import numpy as np
import pytest
import vectors
from captures import in_udp, on_ethernet
from harness.jobs import COUNT, noise
from harness.proxy import Packet, Proxy
from harness.targets import SoftwareTarget
from second_framing import BTH, HEADER_BYTES, OPCODE, Session, body_of
from specification import BODIES, CODES, RECORDS

import isof
from benchmarks.namespaces import End, join, namespace
from isof._keys import create_key_file
from isof._node import Node

_EVERY_ETHER_TYPE = 3  # ETH_P_ALL
NUMBERS = noise(1500, np.uint32)
WRITE, READ, READ_RESPONSE, ACK = (
    OPCODE[name] for name in ("WRITE", "READ", "READ_RESPONSE", "ACK")
)
JOB_OPCODES = {
    OPCODE[name] for name in OPCODE if name not in ("KEEP_ALIVE", "CHALLENGE", "NOTICE", "ROUTED")
}


@pytest.fixture(scope="module")
def with_lua(tmp_path_factory):
    """tshark's options for loading the dissector."""
    script = tmp_path_factory.mktemp("lua") / "isof.lua"
    script.write_bytes(subprocess.check_output([sys.executable, "-m", "isof", "dissector"]))
    return "-X", f"lua_script:{script}"


@pytest.fixture
def pcap(tmp_path):
    return tmp_path / "test.pcap"


@pytest.fixture
def dissect(pcap, with_lua):
    def dissect(frames, *options, **capturing):
        captures.write_pcap(pcap, frames, **capturing)
        shown = captures.dissect(pcap, *with_lua, *options)
        assert len(shown) == len(frames)
        return shown

    return dissect


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with closing(SoftwareTarget(tmp_path_factory.mktemp("node"), plain=True)) as node:
        yield node


def run_job(device):
    """Returns the addresses of the source and the result."""
    kernel = device.load("add_one")
    source, result = device.to_device(NUMBERS), device.allocate(NUMBERS.shape, np.uint32)
    kernel(source=source, result=result, count=NUMBERS.size)
    assert np.array_equal(result.read(), NUMBERS + 1)
    return source.address, result.address


def record_job(node, **options):
    with (
        closing(Proxy(node.address)) as proxy,
        isof.open(proxy.address, key_file=node.key_file, **options) as device,
    ):
        addresses = run_job(device)
    return proxy.seen, *addresses


def check_record(shown, layout, expected):
    prefix = re.sub(r"\B([A-Z])", r"_\1", layout).lower()
    assert {name: shown.number(f"isof.{prefix}.{name}") for name in expected} == expected


def check_frame(shown, frame):
    """Every header field is what the protocol pages find in those bytes."""
    assert not shown.complaints()
    if frame[0] == OPCODE["ROUTED"]:
        routing = RECORDS["RoutingHeader"]
        check_record(shown, "RoutingHeader", routing.unpack(frame))
        frame = frame[routing.size_bytes :]
    bth = BTH.unpack(frame)
    check_record(shown, "Bth", bth)
    check_record(shown, BODIES[frame[0]], body_of(frame))
    if frame[0] < OPCODE["HELLO"]:
        assert shown.number("isof.number") == int.from_bytes(frame[HEADER_BYTES - 8 : HEADER_BYTES])
        if bth["sealed"]:
            assert shown.octets("isof.ciphertext") == frame[HEADER_BYTES:-16]
            assert shown.octets("isof.tag") == frame[-16:]
        else:
            assert shown.number("isof.crc") == int.from_bytes(frame[-4:])


def with_opcode(shown, opcode):
    return [each for each in shown if each.numbers("isof.bth.opcode") == [opcode]]


def carried(shown, address_field, start):
    """The bytes of a buffer, from plain frames in any order."""
    pieces = {each.number(address_field): each.octets("isof.data") for each in shown}
    return b"".join(pieces[at] for at in sorted(pieces) if start <= at < start + NUMBERS.nbytes)


@pytest.mark.parametrize("plain", [False, True], ids=["sealed", "plain"])
@pytest.mark.parametrize(
    ("protocol", "wrap"), [("irdma", in_udp), ("idma", in_udp), ("idma", on_ethernet)]
)
def test_every_packet_of_a_job(node, dissect, protocol, wrap, plain):
    packets, *_ = record_job(node, protocol=protocol, plain=plain)
    shown = dissect([wrap(packet) for packet in packets])
    for each, packet in zip(shown, packets, strict=True):
        check_frame(each, packet.data)
    assert {each.number("isof.bth.opcode") for each in shown} >= JOB_OPCODES
    write = with_opcode(shown, WRITE)[0]
    check_record(write, "Bth", {"idma": protocol == "idma", "sealed": not plain})


def test_the_payloads_of_a_plain_job(node, dissect):
    packets, source, result = record_job(node, plain=True)
    shown = dissect([in_udp(packet) for packet in packets])
    assert carried(with_opcode(shown, WRITE), "isof.reth.address", source) == NUMBERS.tobytes()
    responses = with_opcode(shown, READ_RESPONSE)
    first_result = [each.number("isof.read_response.address") for each in responses].index(result)
    read = carried(responses[first_result:], "isof.read_response.address", result)
    assert read == (NUMBERS + 1).tobytes()
    run = CODES["ShellRegister"]["RUN"]
    command = next(each for each in shown if run in each.numbers("isof.step.offset"))
    steps = zip(
        command.numbers("isof.step.offset"), command.numbers("isof.step.value"), strict=True
    )
    assert (COUNT, NUMBERS.size) in steps
    assert with_opcode(shown, OPCODE["REPLY"])[-1].numbers("isof.value") == [1]
    assert with_opcode(shown, OPCODE["EVENT"])[-1].number("isof.event_counters.runs_ended") == 1


def vector_packet(title, key="frame"):
    return Packet(True, vectors.octets(vectors.VECTORS[title], key))


@pytest.mark.parametrize("wrap", [in_udp, on_ethernet])
def test_every_test_vector(dissect, wrap):
    titles = vectors.of_kind("handshake", "frame")
    shown = dict(zip(titles, dissect([wrap(vector_packet(it)) for it in titles]), strict=True))
    for title in titles:
        check_frame(shown[title], vector_packet(title).data)
    notice = "handshake notice"
    check_record(shown[notice], "Route", vectors.fields(vectors.VECTORS[notice], "Route"))
    assert shown["frame plain_write"].octets("isof.data") == b"hello"
    assert shown["frame plain_read_early"].number("isof.after_msn") == 0x101


def test_a_routed_copy(tmp_path, dissect):
    with ExitStack() as stack:
        nodes = []
        for name in ("near", "far"):
            (tmp_path / name).mkdir()
            nodes.append(stack.enter_context(closing(SoftwareTarget(tmp_path / name))))
        near, far = nodes
        proxy = far.proxy()
        tables = {near: (1, {2: proxy.address}), far: (2, {1: proxy.address_at_node})}
        for node, table in tables.items():
            with isof.administer(node.address, key_file=node.key_file) as admin:
                admin.set_routes(*table)
        near.open().to_device(NUMBERS).copy_to(far.open().allocate(NUMBERS.shape, np.uint32))
    shown = dissect([in_udp(packet) for packet in proxy.seen])
    for each, packet in zip(shown, proxy.seen, strict=True):
        check_frame(each, packet.data)
        assert each.number("isof.routing_header.source_id") == (1 if packet.to_node else 2)
    pieces = {
        it.number("isof.bth.psn"): it.number("isof.reth.length") for it in with_opcode(shown, WRITE)
    }
    assert sum(pieces.values()) == NUMBERS.nbytes


def test_the_columns_and_a_filter_by_name(pcap, with_lua):
    titles = ["frame write", "frame reply_withdrawn", "frame idma_ack", "frame routed_write"]
    captures.write_pcap(pcap, [in_udp(vector_packet(it)) for it in [*titles, "frame close"]])
    columns = ["-o", 'gui.column.format:"Protocol","%p","Info","%i"']
    lines = captures.tshark(pcap, *with_lua, *columns, "-Y", "isof.bth.opcode != CLOSE")
    assert [" ".join(line.split()) for line in lines.splitlines()] == [
        "iRDMA WRITE psn=256 address=0x1000 length=5",
        "iRDMA REPLY syndrome=WITHDRAWN msn=260",
        "iDMA ACK psn=261 syndrome=OK msn=256",
        "iRDMA [7 > 9] WRITE psn=256 address=0x0 length=6",
    ]


def test_another_port_needs_no_setting(node, dissect):
    packets, *_ = record_job(node)
    stranger = Packet(True, bytes([OPCODE["READ"]]) + bytes(63))
    *shown, other = dissect([in_udp(packet, 40123) for packet in (*packets, stranger)])
    for each, packet in zip(shown, packets, strict=True):
        check_frame(each, packet.data)
    assert "isof" not in other.names


def test_decode_as_takes_another_protocols_port(dissect):
    packet = vector_packet("frame write")
    assert "isof" not in dissect([in_udp(packet, 4791)])[0].names
    check_frame(dissect([in_udp(packet, 4791)], "-d", "udp.port==4791,isof")[0], packet.data)


@pytest.mark.parametrize("session", ["sealed", "plain"])
@pytest.mark.parametrize(
    "routing",
    [b"", RECORDS["RoutingHeader"].pack(opcode=OPCODE["ROUTED"])],
    ids=["direct", "routed"],
)
def test_frames_that_offload_has_joined_are_split(dissect, session, routing):
    # The payload holds the next packet number too, where no frame begins.
    payloads = [(8).to_bytes(8) * 16, bytes(128), b"short"]
    bth = {"opcode": READ_RESPONSE}
    joined = b"".join(
        routing + vectors.session(session).frame(1, 7 + at, bth, {"address": 128 * at}, payload)
        for at, payload in enumerate(payloads)
    )
    [shown] = dissect([in_udp(Packet(False, joined))])
    assert not shown.complaints()
    assert shown.numbers("isof.number") == [7, 8, 9]
    assert shown.numbers("isof.read_response.address") == [0, 128, 256]


@pytest.mark.parametrize("wrap", [in_udp, on_ethernet])
def test_a_capture_of_headers_only_is_not_malformed(node, dissect, wrap):
    packets, source, _ = record_job(node, plain=True, protocol="idma")
    shown = dissect([wrap(packet) for packet in packets], kept_bytes=96)
    assert not any(each.complaints() for each in shown)
    assert with_opcode(shown, WRITE)[0].number("isof.reth.address") == source


@pytest.mark.parametrize("wrap", [in_udp, on_ethernet])
def test_damaged_frames_are_marked_and_never_break_the_dissector(dissect, wrap):
    write = vector_packet("frame write").data
    marked = [*(write[:size] for size in range(1, len(write))), b"\x42" + write[1:]]
    dice = random.Random(1)
    scrambled = []
    for title in vectors.of_kind("handshake", "frame") * 20:
        frame = bytearray(vector_packet(title).data)
        frame[dice.choice([0, 1, 8, 12, dice.randrange(len(frame))])] = dice.choice(
            [*OPCODE.values(), dice.randrange(256)]
        )
        scrambled.append(bytes(frame[: len(frame) - dice.choice([0, 0, 4, 16, 33])]))
    shown = dissect([wrap(Packet(True, frame)) for frame in marked + scrambled])
    assert all("isof.malformed" in each.names for each in shown[: len(marked)])
    assert not any("_ws.lua.error" in each.names for each in shown)


def test_wiresharks_own_infiniband_dissector_reads_plain_packets(node, pcap):
    packets, source, result = record_job(node, plain=True)
    captures.write_pcap(pcap, [in_udp(packet) for packet in packets])
    shown = captures.dissect(pcap, "-d", "udp.port==14791,infiniband")
    bth_names = {"opcode": "opcode", "psn": "psn", "destqp": "connection", "a": "reply_wanted"}
    bth_names |= {"se": "resend", "m": "migrate", "padcnt": "pad", "tver": "header_version"}
    reth_names = {"reth.va": "address", "reth.r_key": "r_key", "reth.dmalen": "length"}
    aeth_names = {"aeth.syndrome": "syndrome", "aeth.msn": "msn"}
    extensions = {WRITE: reth_names, READ: reth_names, READ_RESPONSE: aeth_names, ACK: aeth_names}
    for each, packet in zip(shown, packets, strict=True):
        for theirs, ours in bth_names.items():
            assert each.number(f"infiniband.bth.{theirs}") == BTH.unpack(packet.data)[ours]
        for theirs, ours in extensions.get(packet.data[0], {}).items():
            assert each.number(f"infiniband.{theirs}") == body_of(packet.data)[ours]

    # And against what the job and the handshake say, rather than the same bytes.
    handshake = {packet.data[0]: body_of(packet.data) for packet in packets}
    key = bytes.fromhex(json.loads(node.key_file.read_text())["key"])
    info, connect, accept = (handshake[OPCODE[name]] for name in ("INFO", "CONNECT", "ACCEPT"))
    r_key = int.from_bytes(Session(key, info["node"], connect, accept).r_key("MEMORY"))
    transfers = {
        tuple(
            each.number(f"infiniband.{name}") for name in ("bth.opcode", "reth.va", "reth.r_key")
        ): each.number("infiniband.bth.psn")
        for each in shown
        if "infiniband.reth" in each.names
    }
    assert (READ, result, r_key) in transfers
    for index, at in enumerate(range(0, NUMBERS.nbytes, accept["payload_bytes"])):
        assert transfers[WRITE, source + at, r_key] == (connect["first_sequence"] + index) % (
            1 << 24
        )


@pytest.mark.root
@pytest.mark.slow
def test_a_job_captured_on_a_real_ethernet_link(tmp_path, dissect):
    key_file = tmp_path / "node.key"
    key = create_key_file(key_file)
    frames = []
    with namespace("host") as near, namespace("node") as far, ExitStack() as stack:
        join(End(near, "e0", "192.0.2.1"), End(far, "e0", "192.0.2.2"), mtu_bytes=1500)
        with far.entered():
            stack.enter_context(Node("127.0.0.1:0", key, memory_bytes=1 << 20, ethernet="e0"))
        with near.entered(), socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as tap:
            tap.bind(("e0", _EVERY_ETHER_TYPE))
            [found] = isof.scan("e0")
            with isof.open(found.address, key_file=key_file) as device:
                run_job(device)
            with suppress(BlockingIOError):
                for _ in range(10_000):
                    frames.append(tap.recv(1 << 16, socket.MSG_DONTWAIT))
    frames = [frame for frame in frames if frame[12:14] == b"\x88\xb5"]
    shown = dissect(frames)
    for each, frame in zip(shown, frames, strict=True):
        check_frame(each, frame[16:])
    assert with_opcode(shown, WRITE)[0].number("isof.bth.idma") == 1
