"""Handshakes with a node that begins to answer late, as one does that has just restarted."""

import time

import pytest
from harness.jobs import check_add_one

from isof._wire.codes import Opcode

# Over half of the 4 s after which a node is given up: twice this is too late for a retry.
SILENCE_S = 2.2
IP_AND_UDP_BYTES = 28


def is_connect(packet):
    return packet.data[0] == Opcode.CONNECT


def is_full_size_answer(packet):
    return packet.data[0] == Opcode.INFO and len(packet.data) == 1500 - IP_AND_UDP_BYTES


@pytest.mark.slow
@pytest.mark.parametrize("is_next_to_lose", [is_connect, is_full_size_answer])
def test_the_silence_before_the_first_answer_does_not_put_off_a_retry(target, is_next_to_lose):
    path, lost = target.proxy(), []
    answers_from = time.monotonic() + SILENCE_S

    def is_lost(packet):
        if time.monotonic() < answers_from:
            return True
        if is_next_to_lose(packet) and not lost:
            lost.append(packet)
            return True
        return False

    with path.holding(is_lost):
        device = target.open_at(path.address)
    assert lost
    check_add_one(device, 64)
