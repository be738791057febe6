"""A box's state folder: one key file for each node, and a lock."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from isof import KeyFileError


def default_folder(pool_fingerprint: str, name: str | None) -> Path:
    """One for each pool and name, because a pool's manager knows the keys and may change them."""
    home = Path(os.environ.get("XDG_STATE_HOME", ""))
    if not home.is_absolute():
        home = Path.home() / ".local" / "state"
    suffix = f"-{quote(name, safe='', errors='surrogateescape')}" if name else ""
    return home / "isof" / "boxes" / f"{pool_fingerprint[:12]}{suffix}"


def key_file_in(folder: Path, index: int) -> Path:
    return folder / f"node-{index}.key"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Creates a missing folder. Two boxes on one would answer for the same nodes."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        lock = (folder / "lock").open("a")
    except OSError as error:
        raise KeyFileError(f"can't use {folder} for the box's keys: {error.strerror}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise KeyFileError(
                f"another box is running on {folder}; give this one its own --name or --state"
            ) from None
        yield
