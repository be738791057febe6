"""Loads an image into a slot, by name or from a file."""

import os
import struct
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from .. import _core
from .._errors import ArgumentError, ImageError, ProtocolError
from .._image.image import Image
from .._image.manifest import Catalog, Interface, Manifest
from .._wire.codes import NodeKind, Region
from .._wire.registers import ShellRegister
from .connection import Connection

Steps = Sequence[tuple[int, int]]


def load(
    connection: Connection, image: str | os.PathLike[str] | Image, kernel: str | None
) -> Interface:
    if not isinstance(image, str | os.PathLike | Image):
        raise ArgumentError(f"an image is a name or a path, not {type(image).__name__}")
    installed = _installed(connection)
    if isinstance(image, Image):
        return _load_file(connection, image, image.manifest.name, installed, kernel)
    for index, manifest in enumerate(installed):
        if manifest.name == image:
            return _load_installed(connection, index, manifest, kernel)
    path = Path(image)
    if not os.path.lexists(path):
        raise ImageError(
            f"{os.fspath(image)!r} is neither a file nor an image of {connection.label}, "
            f"which has: {', '.join(manifest.name for manifest in installed) or 'none'}"
        )
    return _load_file(connection, Image.read(path), str(path), installed, kernel)


def _installed(connection: Connection) -> tuple[Manifest, ...]:
    catalog = connection.read_region(Region.CATALOG, ShellRegister.CATALOG_BYTES)
    try:
        return Catalog.model_validate_json(catalog).images
    except ValidationError:
        raise ProtocolError(
            f"{connection.label}: its list of images is in a form that this ISOF can't read"
        ) from None


def _choose(manifest: Manifest, kernel: str | None) -> tuple[Steps, Interface]:
    names = [interface.name for interface in manifest.kernels]
    if kernel is None and len(names) > 1:
        raise ImageError(f"{manifest.name} has several kernels; choose one of {', '.join(names)}")
    if kernel is not None and kernel not in names:
        raise ImageError(f"{manifest.name} has no kernel {kernel!r}, only {', '.join(names)}")
    index = 0 if kernel is None else names.index(kernel)
    return [(ShellRegister.LOAD_KERNEL, index)], manifest.kernels[index]


def _name_steps(connection: Connection, digest: bytes) -> Steps:
    words = struct.unpack(">12I", connection.cache_key + digest)
    return [(ShellRegister.IMAGE_NAME + 4 * at, word) for at, word in enumerate(words)]


def _load_installed(
    connection: Connection, index: int, manifest: Manifest, kernel: str | None
) -> Interface:
    steps, interface = _choose(manifest, kernel)
    _reconfigure(connection, [*steps, (ShellRegister.LOAD_INSTALLED, index)], manifest.name)
    return interface


def _load_file(
    connection: Connection,
    image: Image,
    name: str,
    installed: Sequence[Manifest],
    kernel: str | None,
) -> Interface:
    if image.manifest in installed:
        return _load_installed(connection, installed.index(image.manifest), image.manifest, kernel)
    steps, interface = _choose(image.manifest, kernel)
    if connection.facts["kind"] == NodeKind.GATEWARE:
        index = _find_built_in(connection, image.manifest, interface, name, installed)
        return _load_installed(connection, index, installed[index], interface.name)
    steps = [*steps, *_name_steps(connection, image.digest)]
    if not _reconfigure(connection, [*steps, (ShellRegister.LOAD_CACHED, 1)], name, may_miss=True):
        upload(connection.client, ShellRegister.UPLOAD_BYTES, image.content, name)
        _reconfigure(connection, [*steps, (ShellRegister.LOAD_UPLOAD, len(image.content))], name)
    return interface


def _find_built_in(
    connection: Connection,
    manifest: Manifest,
    interface: Interface,
    name: str,
    installed: Sequence[Manifest],
) -> int:
    """A shell loads no file, but it may have been built with the same sources."""
    sources = _rtl_hash(manifest, interface)
    for index, other in enumerate(installed):
        if sources and interface in other.kernels and _rtl_hash(other, interface) == sources:
            return index
    names = [kernel.name for other in installed for kernel in other.kernels]
    problem = f"has another {interface.name} than" if interface.name in names else "lacks"
    raise ImageError(
        f"{connection.label} {problem} the kernel of {name}, and only its admin can change a "
        f"gateware node's kernels, with `isof flash`; it has: {', '.join(names) or 'none'}"
    )


def _rtl_hash(manifest: Manifest, interface: Interface) -> str | None:
    wanted = ("rtl", interface.name)
    return next((p.sha256 for p in manifest.payloads if (p.kind, p.kernel) == wanted), None)


def upload(client: _core.Client, size_register: int, content: bytes, name: str) -> None:
    room = client.read_register(size_register)
    if len(content) > room:
        raise ImageError(f"{name} has {len(content)} bytes, and the node takes {room}")
    client.execute(_core.transfer(_core.Kind.WRITE, Region.UPLOAD, 0, content))


def _reconfigure(
    connection: Connection, steps: Steps, name: str, *, may_miss: bool = False
) -> bool:
    """False if the node's cache lacks the image."""
    # Unless the node refuses, the old kernel may be gone, even if this call is interrupted.
    previous, connection.loaded = connection.loaded, None
    try:
        connection.client.execute(_core.command(_core.Kind.RECONFIGURE, steps))
    except ImageError:
        connection.loaded = previous
        reason = connection.message()
        if may_miss and not reason:
            return False
        raise ImageError(f"{connection.label} refused {name}: {reason}") from None
    return True
