"""The process in which a slot's native kernel runs."""

import os
import platform
import socket
import subprocess
from pathlib import Path

from .. import _core
from .._errors import ImageError
from .._image.image import Image

_START_TIMEOUT_S = 10


class Worker:
    def __init__(self, image: Image, memory: _core.SharedMemory) -> None:
        """Returns once the kernel is loaded. The process dies with the calling thread."""
        self.image = image
        library = _native_library(image)
        self.channel, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs, os.fdopen(os.memfd_create("isof-kernel"), "wb") as file:
            file.write(library)
            file.flush()
            descriptors = [theirs.fileno(), memory.fileno(), file.fileno()]
            self._process = subprocess.Popen(
                [Path(_core.__file__).with_name("isof-worker"), *map(str, descriptors)],
                pass_fds=descriptors,
                stdin=subprocess.DEVNULL,
                env={},
                process_group=0,  # Ctrl-C in the node's terminal is not meant for it.
            )
        self.channel.settimeout(_START_TIMEOUT_S)
        try:
            answer = self.channel.recv(1024).decode(errors="replace")
        except TimeoutError:
            answer = f"it took more than {_START_TIMEOUT_S} s"
        if answer != "ready":
            self.stop()
            raise ImageError(f"the kernel failed to load: {answer or 'it crashed'}")

    def stop(self) -> None:
        """Returns once the kernel can no longer touch the slot's memory."""
        self._process.kill()
        self._process.wait()
        self.channel.close()


def _native_library(image: Image) -> bytes:
    for payload, content in zip(image.manifest.payloads, image.payloads, strict=True):
        if payload.machine == platform.machine():
            return content
    raise ImageError(f"the image has no payload for this node's {platform.machine()} processor")
