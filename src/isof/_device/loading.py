"""Loads an image into a slot, by name or from a file."""

import os
from pathlib import Path

from pydantic import ValidationError

from .. import _core
from .._errors import ImageError, ProtocolError
from .._image.image import Image
from .._image.manifest import Catalog, Manifest
from .._wire.codes import Region
from .._wire.registers import ShellRegister
from .connection import Connection


def load(connection: Connection, image: str | os.PathLike[str]) -> Manifest:
    installed = _installed(connection)
    for index, manifest in enumerate(installed):
        if manifest.name == image:
            _reconfigure(connection, ShellRegister.LOAD_INSTALLED, index, manifest.name)
            return manifest
    path = Path(image)
    if not os.path.lexists(path):
        raise ImageError(
            f"{os.fspath(image)!r} is neither a file nor an image of {connection.label}, "
            f"which has: {', '.join(manifest.name for manifest in installed)}"
        )
    return _upload(connection, path)


def _installed(connection: Connection) -> tuple[Manifest, ...]:
    catalog = connection.read_region(Region.CATALOG, ShellRegister.CATALOG_BYTES)
    try:
        return Catalog.model_validate_json(catalog).images
    except ValidationError:
        raise ProtocolError(
            f"{connection.label}: its list of images is in a form that this ISOF can't read"
        ) from None


def _upload(connection: Connection, path: Path) -> Manifest:
    image = Image.read(path)
    room = connection.client.read_register(ShellRegister.UPLOAD_BYTES)
    if len(image.content) > room:
        raise ImageError(
            f"{path} has {len(image.content)} bytes, and {connection.label} takes {room}"
        )
    connection.client.execute(_core.transfer(_core.Kind.WRITE, Region.UPLOAD, 0, image.content))
    _reconfigure(connection, ShellRegister.LOAD_UPLOAD, len(image.content), str(path))
    return image.manifest


def _reconfigure(connection: Connection, register: int, value: int, name: str) -> None:
    # Unless the node refuses, the old kernel may be gone, even if this call is interrupted.
    previous, connection.loaded = connection.loaded, None
    try:
        connection.client.execute(_core.command(_core.Kind.RECONFIGURE, [(register, value)]))
    except ImageError:
        connection.loaded = previous
        reason = connection.read_region(Region.MESSAGE, ShellRegister.MESSAGE_BYTES)
        raise ImageError(
            f"{connection.label} refused {name}: {reason.decode(errors='replace')}"
        ) from None
