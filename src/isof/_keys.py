"""A node's identity and secret key, and the file that holds them."""

import json
import os
import secrets
import stat
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from ._errors import KeyFileError

_FORMAT = "isof-node-key"
_VERSION = 1
_MAX_FILE_BYTES = 4096


@dataclass(frozen=True)
class NodeKey:
    node: int
    secret: bytes = field(repr=False)

    @classmethod
    def generate(cls) -> Self:
        return cls(secrets.randbits(64), secrets.token_bytes(16))


def node_name(node: int) -> str:
    return f"{node:016x}"


def create_key_file(path: str | os.PathLike[str]) -> NodeKey:
    """Write a new key with mode 0600. The file appears whole, and never replaces another."""
    path = Path(path)
    key = NodeKey.generate()
    fields = {
        "format": _FORMAT,
        "version": _VERSION,
        "node": node_name(key.node),
        "key": key.secret.hex(),
    }
    try:
        with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=".isof-key-") as draft:
            print(json.dumps(fields), file=draft, flush=True)
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    except OSError as error:
        raise KeyFileError(f"can't create the key file {path}: {error.strerror}") from None
    return key


def read_key_file(path: str | os.PathLike[str]) -> NodeKey:
    path = Path(path)
    try:
        with path.open("rb") as file:
            mode = os.fstat(file.fileno()).st_mode
            content = file.read(_MAX_FILE_BYTES)
    except OSError as error:
        raise KeyFileError(f"can't read the key file {path}: {error.strerror}") from None
    key = _parse(content, path)
    if mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise KeyFileError(
            f"other users can open the key file {path} (mode {stat.S_IMODE(mode):04o}); "
            "run `chmod 600` on it"
        )
    return key


def _parse(content: bytes, path: Path) -> NodeKey:
    # No message quotes the content: it may be a key.
    damaged = KeyFileError(
        f"{path} is not a whole ISOF key file; copy the one that `isof node --key-file` made"
    )
    try:
        fields = json.loads(content)
        if fields["format"] != _FORMAT:
            raise damaged
        if fields["version"] != _VERSION:
            raise KeyFileError(f"the key file {path} is not of version {_VERSION}; upgrade ISOF")
        node, secret = bytes.fromhex(fields["node"]), bytes.fromhex(fields["key"])
    except (ValueError, TypeError, KeyError, RecursionError):
        raise damaged from None
    if (len(node), len(secret)) != (8, 16):
        raise damaged
    return NodeKey(int.from_bytes(node), secret)
