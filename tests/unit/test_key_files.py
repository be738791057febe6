"""Key files are private, whole, and never quoted."""

import json
import stat

import pytest

import isof
from isof._keys import create_key_file, read_key_file


@pytest.fixture
def path(tmp_path):
    return tmp_path / "node.key"


def test_a_new_key_is_private_and_reads_back(path):
    key = create_key_file(path)
    assert read_key_file(path) == key
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert repr(key.secret) not in repr(key)
    assert create_key_file(path.with_name("other")).secret != key.secret


def test_a_key_is_never_replaced(path):
    key = create_key_file(path)
    with pytest.raises(isof.KeyFileError, match="File exists"):
        create_key_file(path)
    assert read_key_file(path) == key
    assert list(path.parent.iterdir()) == [path]


def test_a_missing_file_or_folder_is_named(path):
    with pytest.raises(isof.KeyFileError, match=f"can't read the key file {path}"):
        read_key_file(path)
    with pytest.raises(isof.KeyFileError, match=f"can't create the key file {path}/key"):
        create_key_file(path / "key")


@pytest.mark.parametrize("mode", [0o640, 0o604, 0o620], ids=oct)
def test_a_file_that_others_can_open_is_refused(path, mode):
    create_key_file(path)
    path.chmod(mode)
    with pytest.raises(isof.KeyFileError, match=rf"\(mode {mode:04o}\); run `chmod 600`"):
        read_key_file(path)


def test_a_file_cut_anywhere_is_refused_and_not_quoted(path):
    secret = create_key_file(path).secret.hex()
    whole = path.read_text().strip()
    for size in range(len(whole)):
        path.write_text(whole[:size])
        with pytest.raises(isof.KeyFileError, match="not a whole ISOF key file") as failure:
            read_key_file(path)
        assert secret[:8] not in str(failure.value)


@pytest.mark.parametrize(
    ("change", "wording"),
    [
        ({"key": "00"}, "not a whole"),
        ({"key": 5}, "not a whole"),
        ({"node": "not hex"}, "not a whole"),
        ({"format": "other"}, "not a whole"),
        ({"version": 2}, "upgrade ISOF"),
    ],
)
def test_a_wrong_field_is_refused(path, change, wording):
    create_key_file(path)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(isof.KeyFileError, match=wording):
        read_key_file(path)
