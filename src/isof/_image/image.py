"""Reading and checking images."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from .. import _core
from .._errors import ImageError
from .container import MAX_IMAGE_BYTES, unpack
from .manifest import Manifest, Payload

_TOO_LARGE = f"is larger than the limit of {MAX_IMAGE_BYTES >> 20} MiB"


@dataclass(frozen=True)
class Image:
    """The manifest has the payloads' hashes, so its own, `digest`, names the whole image."""

    digest: bytes
    manifest: Manifest = field(compare=False)
    payloads: tuple[tuple[Payload, memoryview], ...] = field(repr=False, compare=False)
    content: bytes = field(repr=False, compare=False)

    @classmethod
    def parse(cls, content: bytes, origin: str) -> Self:
        """`origin` names the image in messages."""
        try:
            if len(content) > MAX_IMAGE_BYTES:
                raise ImageError(_TOO_LARGE)
            text, payloads_at = unpack(content)
            manifest = Manifest.model_validate_json(text)
            payloads = tuple(_split_payloads(manifest, memoryview(content)[payloads_at:]))
            return cls(hashlib.sha256(text).digest(), manifest, payloads, content)
        except ImageError as error:
            raise ImageError(f"{origin} {error}") from None
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, ("manifest", *first["loc"])))
            raise ImageError(f"{origin} is invalid at {place!r}: {first['msg']}") from None

    def __reduce__(self) -> tuple[object, ...]:
        """Its payloads are views of its content, which pickle refuses."""
        return Image.parse, (self.content, self.manifest.name)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                if os.fstat(file.fileno()).st_size > MAX_IMAGE_BYTES:
                    raise ImageError(f"{path} {_TOO_LARGE}")
                content = file.read(MAX_IMAGE_BYTES + 1)
        except OSError as error:
            raise ImageError(f"can't read the image {path}: {error.strerror}") from None
        return cls.parse(content, str(path))


def _split_payloads(manifest: Manifest, rest: memoryview) -> Iterator[tuple[Payload, memoryview]]:
    expected = sum(payload.size_bytes for payload in manifest.payloads)
    if len(rest) != expected:
        raise ImageError(f"is corrupt: it has {len(rest)} bytes of payload, not {expected}")
    for payload in manifest.payloads:
        content, rest = rest[: payload.size_bytes], rest[payload.size_bytes :]
        if hashlib.sha256(content).hexdigest() != payload.sha256:
            raise ImageError("is corrupt: a payload doesn't match its hash")
        yield payload, content


def built_file(name: str) -> Path:
    """Built files lie beside the extension, which an editable install keeps from the sources."""
    return Path(_core.__file__).with_name(name)


def built_in_paths() -> list[Path]:
    return sorted(built_file("images").glob("*.isof"))
