"""Write an output file so that it appears whole or not at all."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ._errors import ArgumentError, IsofError


@contextmanager
def _naming_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (IsofError, BrokenPipeError):
        raise  # A deadline or a closed standard output is an OSError, and no fault of the file's.
    except OSError as error:
        raise ArgumentError(f"can't write {path}: {error.strerror}") from error


def real_path(path: Path) -> Path:
    """The file to replace: a link stays a link, and its target gets the result."""
    return Path(os.path.realpath(path))


def check_writable(path: Path) -> None:
    """Fail now, rather than after the work, if `replacing` would."""
    with _naming_errors(path):
        # A rename would replace a device or a pipe, and would ignore a file's permissions.
        if path.exists() and not path.is_file():
            raise ArgumentError(f"can't write {path}: it is not a regular file")
        if path.exists() and not os.access(path, os.W_OK):
            raise ArgumentError(f"can't write {path}: it is read-only")
        tempfile.TemporaryFile(dir=real_path(path).parent).close()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yield a stream whose contents take the place of `path` if the block succeeds."""
    target = real_path(path)
    # Not from tempfile, whose files ignore the umask.
    partial = target.with_name(f".isof-{secrets.token_hex(8)}.partial")
    with _naming_errors(path):
        try:
            with partial.open("xb") as stream:
                with suppress(FileNotFoundError):
                    shutil.copymode(target, partial)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())  # Or a crash could lose both the old and the new file.
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
