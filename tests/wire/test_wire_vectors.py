"""The test vectors follow from the protocol pages. libisof's half is vectors_test.cpp."""

import re

import pytest
import vectors
from cryptography.hazmat.primitives.ciphers.algorithms import AES
from cryptography.hazmat.primitives.kdf import kbkdf
from second_framing import OPCODE, TO_NODE, crc32c
from specification import DOCS
from vectors import VECTORS, fields, octets, of_kind


@pytest.mark.parametrize("title", VECTORS.sections())
def test_the_inputs_give_the_results(title):
    results = {key: value.hex() for key, value in vectors.results(title).items()}
    assert results == {key: VECTORS[title][key] for key in results}


@pytest.mark.parametrize("title", of_kind("key", "grant"))
def test_the_derivation_is_sp_800_108(title):
    vector = VECTORS[title]
    standard = kbkdf.KBKDFCMAC(
        AES,
        kbkdf.Mode.CounterMode,
        length=16,
        rlen=4,
        llen=4,
        location=kbkdf.CounterLocation.BeforeFixed,
        label=b"ISOF",
        context=octets(vector, "context"),
        fixed=None,
    )
    assert standard.derive(octets(vector, "parent")) == octets(vector, "key")


def test_the_crc_is_crc32c():
    assert crc32c(0xFFFFFFFF, b"123456789") == 0xE3069283


def test_every_opcode_has_a_vector():
    shown = {
        fields(VECTORS[title], record).get("opcode")
        for title in of_kind("handshake", "frame")
        for record in ("Bth", "RoutingHeader")
    }
    assert set(OPCODE.values()) - shown == {OPCODE["CONNECT"], OPCODE["ACCEPT"]}  # In sessions.


def test_the_worked_example_is_the_vector():
    page = (DOCS / "protocol.md").read_text()
    example = page.partition("## Test vectors")[2].split("```")[1]
    shown = bytes.fromhex("".join(re.findall(r"(?m)^(?:[0-9a-f]{2} )+", example)))
    assert shown == octets(VECTORS["frame write"], "frame")
    key = vectors.session(VECTORS["frame write"]["session"]).key("TRAFFIC", TO_NODE)
    assert key == octets(VECTORS["key traffic_to_node"], "key")
