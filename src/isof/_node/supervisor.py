"""Does a slot's slow work: loading, resetting and scrubbing."""

import os
from collections.abc import Sequence

from .. import _core
from .._errors import ImageError
from .._image.container import MAX_IMAGE_BYTES
from .._image.image import Image
from .._local import host_identity
from .door import Door
from .worker import Worker


class Supervisor:
    def __init__(
        self,
        server: _core.Server,
        door: Door,
        slot: int,
        memory_bytes: int,
        installed: Sequence[Image],
    ) -> None:
        self._server = server
        self._door = door
        self._slot = slot
        self._memory_bytes = memory_bytes
        self._installed = installed
        self._worker: Worker | None = None
        self._offer_fresh_memory()

    def serve(self) -> None:
        """Returns when the server has stopped."""
        try:
            while chore := self._server.next_chore(self._slot):
                if chore.kind is _core.ChoreKind.SCRUB:
                    self._scrub()
                else:
                    self._load(chore)
        finally:
            self._stop_worker()

    def _offer_fresh_memory(self) -> None:
        self._memory = _core.SharedMemory(self._memory_bytes)
        self._upload = _core.SharedMemory(MAX_IMAGE_BYTES)
        self._token = self._door.offer(self._memory)
        self._server.finish_scrub(
            self._slot, self._memory, self._upload, host_identity(), self._door.name, self._token
        )

    def _stop_worker(self) -> None:
        if self._worker:
            self._worker.stop()
            self._worker = None

    def _scrub(self) -> None:
        self._stop_worker()
        self._door.take_back(self._token)
        # A host that kept its mapping would otherwise keep the pages too.
        self._memory.discard()
        self._memory.close()
        self._upload.close()
        self._offer_fresh_memory()

    def _load(self, chore: _core.Chore) -> None:
        # The old kernel goes only once the new one is up, so a refusal changes nothing.
        try:
            worker = Worker(self._image_for(chore), self._memory)
        except (ImageError, OSError) as error:
            self._server.refuse_load(self._slot, str(error))
            return
        self._stop_worker()
        self._worker = worker
        self._server.finish_load(
            self._slot, worker.channel.fileno(), worker.image.manifest.register_bytes
        )

    def _image_for(self, chore: _core.Chore) -> Image:
        if chore.kind is _core.ChoreKind.RESET and self._worker:
            return self._worker.image
        if chore.kind is _core.ChoreKind.LOAD_INSTALLED and chore.argument < len(self._installed):
            return self._installed[chore.argument]
        if chore.kind is not _core.ChoreKind.LOAD_UPLOAD or chore.argument > MAX_IMAGE_BYTES:
            raise ImageError("there is no such image")
        image = Image.parse(os.pread(self._upload.fileno(), chore.argument, 0), "the upload")
        if image not in self._installed:
            names = ", ".join(installed.manifest.name for installed in self._installed)
            raise ImageError(
                f"it can't confine users' kernels, so it loads only its built-in images: {names}"
            )
        return image
