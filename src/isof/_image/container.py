"""The bytes of an image file: a header, the manifest, and the payloads that the manifest lists.

The build packs the built-in images with this module, so it needs only the standard library.
"""

import hashlib
import json
import platform
import struct
from collections.abc import Mapping

from .._errors import ImageError

MAX_IMAGE_BYTES = 256 << 20
MAX_MANIFEST_BYTES = 1 << 20

_MAGIC = b"ISOFIMG\0"
_VERSION = 1
# Magic, version, the manifest's size and its SHA-256.
_HEADER = struct.Struct(">8sII32s")


def pack_native(description: Mapping[str, object], library: bytes) -> bytes:
    """An image of a shared library built for this machine."""
    payload = {
        "kind": "native",
        "machine": platform.machine(),
        "size_bytes": len(library),
        "sha256": hashlib.sha256(library).hexdigest(),
    }
    manifest = json.dumps({**description, "payloads": [payload]}).encode()
    header = _HEADER.pack(_MAGIC, _VERSION, len(manifest), hashlib.sha256(manifest).digest())
    return header + manifest + library


def unpack(content: bytes) -> tuple[bytes, bytes]:
    """The checked manifest, and the bytes after it."""
    if len(content) > MAX_IMAGE_BYTES:
        raise ImageError(f"is larger than the limit of {MAX_IMAGE_BYTES >> 20} MiB")
    if len(content) < _HEADER.size or not content.startswith(_MAGIC):
        raise ImageError("is not an ISOF image")
    _, version, size, digest = _HEADER.unpack_from(content)
    if version != _VERSION:
        raise ImageError(f"has format version {version}, and this ISOF reads version {_VERSION}")
    manifest = content[_HEADER.size :][: min(size, MAX_MANIFEST_BYTES)]
    if len(manifest) != size or hashlib.sha256(manifest).digest() != digest:
        raise ImageError("is corrupt: its manifest is cut short or doesn't match its hash")
    return manifest, content[_HEADER.size + size :]
