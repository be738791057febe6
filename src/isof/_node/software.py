"""A slot on this host's own processor and memory, whose kernels run confined."""

import fcntl
import os
import platform
import threading
from collections.abc import Sequence

from .. import _core
from .._errors import ImageError
from .._image.image import Image, built_file
from .._image.manifest import Interface, Payload
from .._wire.frames import LOCAL_TICKET
from .backend import Choice, Outlets
from .door import Door
from .onnx_stages import OnnxSlot
from .opencl import RuntimeSlot, runtime_image
from .worker import Worker

_SEALS = fcntl.F_SEAL_WRITE | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_SEAL


class SoftwareBackend:
    streams = True

    def __init__(
        self, door: Door, memory_bytes: int, heap_bytes: int, opencl: RuntimeSlot, onnx: OnnxSlot
    ) -> None:
        self._opencl, self._onnx = opencl, onnx
        self._is_worker_over = threading.Event()
        self._door = door
        self._memory_bytes = memory_bytes
        self._heap_bytes = heap_bytes
        self._worker: Worker | None = None
        self._memory: _core.SharedMemory | None = None
        self._token = b""

    def check(self, image: Image) -> None:
        for interface in image.manifest.kernels:
            _library(image, interface)

    def scrub(self, installed: Sequence[Image]) -> tuple[_core.SlotMemory, bytes]:
        self.close()
        if self._memory:
            self._door.take_back(self._token)
            # A host that kept its mapping would otherwise keep the pages too.
            self._memory.discard()
            self._memory.close()
            self._memory = None
        self._memory = _core.SharedMemory(self._memory_bytes)
        self._token = self._door.offer(self._memory)
        parts = {"host": _core.host_identity(), "door": self._door.name, "token": self._token}
        ticket = LOCAL_TICKET.pack(**{name: int.from_bytes(part) for name, part in parts.items()})
        return self._memory.for_slot(), ticket

    def load(self, choice: Choice, outlets: Outlets) -> Worker:
        assert self._memory
        is_over = threading.Event()
        if choice.is_built_in and choice.image == runtime_image():
            worker = self._opencl.start(self._memory.fileno(), outlets.output, is_over)
        else:
            worker = self._start_kernel(choice, outlets, self._memory, is_over)
        # The old kernel goes only once the new one is up, so a refusal changes nothing.
        self.stop()
        self._worker, self._is_worker_over = worker, is_over
        return worker

    def _start_kernel(
        self, choice: Choice, outlets: Outlets, memory: _core.SharedMemory, is_over: threading.Event
    ) -> Worker:
        payload, library = _library(choice.image, choice.interface)
        origin = "built-in" if choice.is_built_in else "user"
        with os.fdopen(os.memfd_create("isof-kernel", os.MFD_ALLOW_SEALING), "wb") as file:
            file.write(library)
            file.flush()
            fcntl.fcntl(file, fcntl.F_ADD_SEALS, _SEALS)
            if payload.kind == "onnx":
                files = (file.fileno(), memory.fileno(), outlets.output)
                return self._onnx.start(choice.interface, payload, *files, is_over)
            descriptors = [memory.fileno(), outlets.waveform, file.fileno()]
            is_native = payload.kind == "native"
            return Worker(
                built_file("isof-worker"),
                lambda channel: [payload.kind, origin, self._heap_bytes, channel, *descriptors],
                descriptors,
                output=outlets.output,
                native_register_bytes=choice.interface.register_bytes if is_native else None,
            )

    def close(self) -> None:
        self.stop()
        self._opencl.clear()

    def stop(self) -> None:
        self._is_worker_over.set()
        if self._worker:
            self._worker.stop()
            self._worker = None


def _library(image: Image, interface: Interface) -> tuple[Payload, memoryview]:
    runnable = [
        (payload, content)
        for payload, content in image.payloads
        if payload.kind in ("native", "model", "onnx") and payload.kernel == interface.name
    ]
    for payload, content in runnable:
        if payload.kind == "onnx" or payload.machine == platform.machine():
            return payload, content
    if runnable:
        raise ImageError(
            f"{interface.name} was built for {runnable[0][0].machine}, and this node's processor "
            f"is {platform.machine()}; build it there, with `isof build --remote`"
        )
    raise ImageError(
        f"this is a software node, and the image has no simulation model or native form of "
        f"{interface.name}; build it from its sources, or lease a card"
    )
