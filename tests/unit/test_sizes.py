"""Byte counts as people write them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import isof
from isof._sizes import format_size, parse_size


@pytest.mark.parametrize(
    ("text", "size_bytes"),
    [(7, 7), ("7B", 7), ("2k", 2048), ("2kB", 2000), (" 1.5 MiB ", 3 << 19), ("2GB", 2 * 10**9)],
)
def test_a_size_is_parsed(text, size_bytes):
    assert parse_size(text) == size_bytes


@pytest.mark.parametrize("text", ["", "-1", -1, "1e9", "GiB", "1 iB", "1,5M", "2 GiB more", None])
def test_anything_else_is_refused(text):
    with pytest.raises(isof.ArgumentError, match="is not a size; write it like"):
        parse_size(text)


@given(st.integers(0, 1 << 50))
def test_a_formatted_size_parses_to_about_the_same(size_bytes):
    assert parse_size(format_size(size_bytes)) == pytest.approx(size_bytes, rel=0.002)
