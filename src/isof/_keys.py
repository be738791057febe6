"""A node's identity and secret key, and the file that holds them."""

import json
import os
import secrets
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

from ._errors import KeyFileError
from ._secret_files import read_secret, write_secret

_FORMAT = "isof-node-key"
_VERSION = 1
_ROLE = "the key file"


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
    key = NodeKey.generate()
    write_key_file(path, key, replace=False)
    return key


def write_key_file(path: str | os.PathLike[str], key: NodeKey, *, replace: bool = True) -> None:
    fields = {
        "format": _FORMAT,
        "version": _VERSION,
        "node": node_name(key.node),
        "key": key.secret.hex(),
    }
    write_secret(Path(path), json.dumps(fields), _ROLE, KeyFileError, replace=replace)


def read_key_file(path: str | os.PathLike[str]) -> NodeKey:
    return read_secret(Path(path), _ROLE, KeyFileError, partial(_parse, path=Path(path)))


def _parse(fields: Any, path: Path) -> NodeKey:
    # No message quotes the content: it may be a key.
    damaged = KeyFileError(
        f"{path} is not a whole ISOF key file; copy the one that `isof node --key-file` made"
    )
    try:
        if fields["format"] != _FORMAT or not isinstance(fields["version"], int):
            raise damaged
        if fields["version"] != _VERSION:
            raise KeyFileError(f"the key file {path} is not of version {_VERSION}; upgrade ISOF")
        node, secret = bytes.fromhex(fields["node"]), bytes.fromhex(fields["key"])
    except (ValueError, TypeError, KeyError):
        raise damaged from None
    if (len(node), len(secret)) != (8, 16):
        raise damaged
    return NodeKey(int.from_bytes(node), secret)
