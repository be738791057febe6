"""`HOST:PORT` addresses."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import isof
from isof._address import join_address, split_address


@given(st.ip_addresses().map(str) | st.just("node-7.example"), st.integers(0, 65535))
def test_joining_and_splitting_agree(host, port):
    assert split_address(join_address(host, port)) == (host, port)


def test_the_port_may_be_left_out():
    assert split_address("node") == ("node", 14791)
    assert split_address("[fe80::1%eth0]") == ("fe80::1%eth0", 14791)


@pytest.mark.parametrize(
    "text", ["", ":1", "node:", "node:65536", "node:-1", "node:http", "::1", "[::1", "udp://node:1"]
)
def test_anything_else_is_refused(text):
    with pytest.raises(isof.ArgumentError, match="is not an address; write HOST:PORT"):
        split_address(text)
