"""`isof flash`: store an image on a node."""

from pathlib import Path
from typing import Annotated

import typer

import isof
from isof._cli.options import KeyFileOption, NodeOption, PoolOption, refuse_given
from isof._cli.output import print_line
from isof._cli.pool_access import manager_of
from isof._terminal import progress


def flash(
    image: Annotated[Path | None, typer.Argument(metavar="IMAGE", help="An image file.")] = None,
    *,
    node: NodeOption,
    erase: Annotated[bool, typer.Option("--erase", help="Remove the stored image.")] = False,
    key_file: KeyFileOption = None,
    pool: PoolOption = None,
) -> None:
    """Store an image on a node, in place of the last, so that it survives a restart.

    It takes the node's key file, or a pool admin's access file. Leases that begin afterwards load
    the image by its name. If the write is cut short, the node keeps the image that it had.

    A gateware board takes an image from `isof gateware build`, and restarts with it. A pool first
    waits for a gateware node's lease to end, and grants no other meanwhile.
    """
    from isof._image.image import Image

    if (image is None) != erase:
        raise typer.BadParameter("give either an image or --erase")
    assert node is not None
    stored = Image.read(image) if image else None
    with progress(f"flashing node {node}"):
        if key_file:
            refuse_given({"--pool": pool}, "it can't be combined with --key-file")
            with isof.administer(node, key_file=key_file) as admin:
                admin.flash(image) if image else admin.erase_flash()
        else:
            with manager_of(pool) as manager:
                if manager.call("GET", "whoami")["role"] != "admin":  # Before a long upload.
                    raise isof.AuthenticationError("flashing needs an admin's access file")
                content = stored.content if stored else b""  # Either may take long.
                manager.call("PUT" if stored else "DELETE", "nodes/flash", content, node=node)
    if stored:
        print_line(f"node {node} offers {stored.manifest.name} to leases that begin from now on")
    else:
        print_line(f"node {node} has no flashed image now")
