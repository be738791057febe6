"""Whom the manager asks, which answers it takes, and which address it prefers."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from ipaddress import ip_address
from types import SimpleNamespace

import pytest
from harness.waiting import PATIENCE_S

from isof._device.discovery import ask_each
from isof._manager.finder import MAX_SILENT_PER_ROUND, PREFERRED_FOR_S, Preference, Rota
from isof._wire import frames
from isof._wire.codes import Opcode

MANY = [ip_address("198.18.0.0") + number for number in range(3 * MAX_SILENT_PER_ROUND)]
BY_IPV4, BY_IPV6, BY_MAC = (
    SimpleNamespace(node="board", address=address)
    for address in ("192.0.2.7:14791", "[2001:db8::7]:14791", "e0/02:00:00:00:00:07")
)


def test_a_few_hosts_are_all_asked_every_round():
    rota = Rota()
    assert [rota.next_round(MANY[:5], ()) for _ in range(3)] == [MANY[:5]] * 3


def test_many_silent_hosts_take_turns():
    rota = Rota()
    rounds = [rota.next_round(MANY, ()) for _ in range(6)]
    assert {len(hosts) for hosts in rounds} == {MAX_SILENT_PER_ROUND}
    assert [host for hosts in rounds for host in hosts] == MANY * 2


def test_new_and_answering_hosts_wait_for_no_turn():
    rota, newcomer = Rota(), ip_address("192.0.2.7")
    for _ in range(3):
        rota.next_round(MANY, ())
    assert {newcomer, MANY[-1]} <= set(rota.next_round([*MANY, newcomer], {MANY[-1]}))


def test_an_ip_address_is_preferred_and_outlasts_a_lost_answer():
    preference = Preference()
    assert preference.choose([BY_MAC], 0) == [BY_MAC]
    assert preference.choose([BY_MAC, BY_IPV6], 1) == [BY_IPV6]
    assert preference.choose([BY_MAC, BY_IPV4, BY_IPV6], 2) == [BY_IPV4]
    assert preference.choose([BY_MAC, BY_IPV6], 4) == []
    assert preference.choose([BY_MAC], 2 + PREFERRED_FOR_S) == [BY_MAC]


@pytest.mark.parametrize("fault", [None, "nonce", "opcode", "short", "long", "host", "port"])
def test_only_the_asked_hosts_own_answer_counts(fault):
    with ExitStack() as stack:

        def bound(host, port):
            made = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            made.bind((host, port))
            made.settimeout(PATIENCE_S)
            return made

        honest = bound("127.0.0.1", 0)
        port = honest.getsockname()[1]
        suspect = bound("127.0.0.2", port)
        senders = {"host": bound("127.0.0.3", port), "port": bound("127.0.0.2", 0)}
        hosts = [ip_address("127.0.0.1"), ip_address("127.0.0.2")]
        asking = stack.enter_context(ThreadPoolExecutor()).submit(
            ask_each, hosts, port, timeout_s=0.5
        )
        hello, asker = suspect.recvfrom(2048)
        assert honest.recvfrom(2048) == (hello, asker)
        assert len(hello) == 76
        nonce = frames.HELLO.unpack(hello[frames.BTH.size_bytes :])["nonce"]

        answer = frames.BTH.pack(opcode=Opcode.HELLO if fault == "opcode" else Opcode.INFO)
        answer += frames.INFO.pack(nonce=nonce ^ (fault == "nonce"), node=2)
        answer = {"short": answer[:-4], "long": answer + bytes(4)}.get(fault, answer)
        senders.get(fault, suspect).sendto(answer, asker)
        header = frames.BTH.pack(opcode=Opcode.INFO)
        honest.sendto(header + frames.INFO.pack(nonce=nonce, node=1), asker)

        found = [(int(info.node, 16), info.address) for info in asking.result()]
        both = [(1, f"127.0.0.1:{port}"), (2, f"127.0.0.2:{port}")]
        assert found == (both[:1] if fault else both)
