"""The reader of topology files."""

import pytest

import isof
from isof._pool.topology_file import read_topology_file

RING = 'version = 1\n# A comment.\nlinks = [\n  ["a", "b"],\n  ["b", "é"],\n]\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_as_editors_save_them(tmp_path, encoding, newline):
    path = tmp_path / "links.toml"
    path.write_text(RING, encoding, newline=newline)
    assert read_topology_file(path).links == [("a", "b"), ("b", "é")]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "needs the line `version = 1`"),
        (b"version = true\nlinks = []", "needs the line `version = 1`"),
        (b"version = 2\nrings = []", "of version 2"),
        (b"version = 1", "needs a list"),
        (b"version = 1\nlink = []", "the key 'link'"),
        (b"version = 1\nlinks = [[a, b]]", "line 2"),
        (b'version = 1\nlinks = ["ab", "cd"]', "link 1 must be two names"),
        (b'version = 1\nlinks = [["a", "b"], ["a", "b", "c"]]', "link 2 must be two names"),
        (b"version = 1\nlinks = [[1, 2]]", "in quotes"),
        (b'version = 1\nlinks = [["a", ""]]', "at least 1 character"),
        (RING.encode("utf-16"), "save it as UTF-8"),
        pytest.param(b"links = " + b"[" * 5000, "nested too deeply", id="deep"),
        pytest.param(RING.encode() + b"#" * (1 << 20), "larger than 1 MiB", id="large"),
        pytest.param(
            b"version = 1\nlinks = [" + b'["a", "b"],' * 16_385 + b"]", "at most 16384", id="many"
        ),
        (None, "No such file"),
    ],
)
def test_errors_name_the_file_and_the_cause(tmp_path, content, words):
    path = tmp_path / "links.toml"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(isof.ArgumentError, match=words) as caught:
        read_topology_file(path)
    assert str(path) in str(caught.value)
