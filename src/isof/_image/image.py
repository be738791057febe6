"""Reading and checking whole images."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from .. import _core
from .._errors import ImageError
from .container import MAX_IMAGE_BYTES, unpack
from .manifest import Manifest


@dataclass(frozen=True)
class Image:
    manifest: Manifest
    payloads: tuple[bytes, ...] = field(repr=False)
    content: bytes = field(repr=False)

    @classmethod
    def parse(cls, content: bytes, origin: str) -> Self:
        """`origin` names the image in messages."""
        try:
            text, rest = unpack(content)
            manifest = Manifest.model_validate_json(text)
            return cls(manifest, _split_payloads(manifest, rest), content)
        except ImageError as error:
            raise ImageError(f"{origin} {error}") from None
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, ("manifest", *first["loc"])))
            raise ImageError(f"{origin} is invalid at {place!r}: {first['msg']}") from None

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                content = file.read(MAX_IMAGE_BYTES + 1)
        except OSError as error:
            raise ImageError(f"can't read the image {path}: {error.strerror}") from None
        return cls.parse(content, str(path))


def _split_payloads(manifest: Manifest, rest: bytes) -> tuple[bytes, ...]:
    expected = sum(payload.size_bytes for payload in manifest.payloads)
    if len(rest) != expected:
        raise ImageError(f"is corrupt: it has {len(rest)} bytes of payload, not {expected}")
    payloads = []
    for payload in manifest.payloads:
        content, rest = rest[: payload.size_bytes], rest[payload.size_bytes :]
        if hashlib.sha256(content).hexdigest() != payload.sha256:
            raise ImageError("is corrupt: a payload doesn't match its hash")
        payloads.append(content)
    return tuple(payloads)


def built_in_paths() -> list[Path]:
    # Built files lie beside the extension, which an editable install keeps apart from the sources.
    return sorted(Path(_core.__file__).with_name("images").glob("*.isof"))
