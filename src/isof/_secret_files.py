"""JSON files that hold a key or a token: mode 0600, written whole, and never quoted."""

import json
import os
import stat
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ._errors import IsofError

T = TypeVar("T")

_MAX_FILE_BYTES = 1 << 20


def write_secret(
    path: Path, text: str, role: str, error: type[IsofError], *, replace: bool = False
) -> None:
    """`role` names the file in messages, as in "the key file"."""
    try:
        path = path.resolve() if replace else path
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".isof-") as folder:
            draft = Path(folder, "draft")
            with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
                print(text, file=file, flush=True)
                os.fsync(file.fileno())
            (os.replace if replace else os.link)(draft, path)
        parent = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(parent)
        finally:
            os.close(parent)
    except OSError as cause:
        raise error(f"can't create {role} {path}: {cause.strerror}") from None


def read_secret(path: Path, role: str, error: type[IsofError], parse: Callable[[object], T]) -> T:
    """`parse` gets the file's JSON, or None if it has none."""
    try:
        with path.open("rb") as file:
            mode = os.fstat(file.fileno()).st_mode
            content = file.read(_MAX_FILE_BYTES)
    except OSError as cause:
        raise error(f"can't read {role} {path}: {cause.strerror}") from None
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError):
        fields = None
    parsed = parse(fields)
    if mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise error(
            f"other users can open {role} {path} (mode {stat.S_IMODE(mode):04o}); "
            "run `chmod 600` on it"
        )
    return parsed
