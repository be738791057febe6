"""The host's OpenCL runtime, which a software slot loads as the image `opencl`."""

import os
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from .._errors import ArgumentError, ImageError
from .._image import container
from .._image.image import Image, built_file
from .confining import SYSTEM_FACTS, confined, exposed, remove, runtime_limits
from .toolchain_paths import toolchain_paths
from .worker import Worker

_PROGRAM = "isof-opencl"
_VENDOR_FOLDERS = (Path(sys.prefix, "etc/OpenCL/vendors"), Path("/etc/OpenCL/vendors"))
_RUNTIMES_SETTINGS = ("POCL_", "XILINX_", "XCL_", "AOCL_", "INTELFPGA", "CL_", "CUDA_")
_DOORBELL = {
    "version": (0x10, "uint32"),
    "command_bytes": (0x14, "uint32"),
    "completion_room": (0x18, "uint32"),
    "commands": (0x20, "uint64"),
    "completions": (0x28, "uint64"),
}


@cache
def runtime_image() -> Image:
    arguments = [
        {"name": name, "kind": "scalar", "dtype": dtype, "offset": offset}
        for name, (offset, dtype) in _DOORBELL.items()
    ]
    fields = {"name": "opencl", "kernels": [{"name": "opencl", "arguments": arguments}]}
    about = {"kind": "runtime", "node_kind": "software", "kernel": "opencl"}
    return Image.parse(container.pack(fields, [(about, b"")]), "the runtime's image")


def installed_libraries() -> list[str]:
    """Those that an ICD loader would try."""
    named = os.environ.get("OCL_ICD_VENDORS")
    places = [Path(named)] if named else _VENDOR_FOLDERS
    libraries: list[str] = []
    for file in (file for place in places for file in _files_at(place)):
        with suppress(ArgumentError):  # A removed package's leftover must not stop the node.
            libraries += libraries_at(file)
    return libraries


def _files_at(place: Path) -> list[Path]:
    return sorted(place.glob("*.icd")) if place.is_dir() else [place]


def libraries_at(place: Path) -> Iterator[str]:
    """From a library, an .icd file that names one, or a folder of those. Ours is left out."""
    for file in _files_at(place):
        try:
            is_naming = file.suffix == ".icd"
            name = (
                os.fsdecode(file.read_bytes().strip()) if is_naming else file.resolve(strict=True)
            )
        except OSError as error:
            raise ArgumentError(f"can't read {file}: {error.strerror}") from None
        if name and Path(name).name != "libisof-opencl.so":
            yield str(name)


@dataclass(frozen=True)
class Runtime:
    """A node's terms for OpenCL. It may also use the devices and read the files `allowed`."""

    libraries: Sequence[str] = ()
    allowed: Sequence[Path] = ()
    may_share_memory: bool = True
    secrets: Sequence[Path] = ()

    @property
    def is_offered(self) -> bool:
        return bool(self.libraries) and built_file(_PROGRAM).exists()

    @cached_property
    def devices(self) -> list[Path]:
        return [path for path in map(Path.resolve, self.allowed) if path.is_relative_to("/dev")]

    @cached_property
    def readable(self) -> list[Path]:
        wanted = [*SYSTEM_FACTS, *self.allowed]
        for folder in (Path(name).parent for name in self.libraries if Path(name).is_absolute()):
            # A conda runtime has its compiler and its headers beside its libraries.
            is_conda = (folder.parent / "conda-meta").is_dir()
            wanted.append(folder.parent if is_conda else folder)
        found = {path.resolve() for path in wanted if path.exists()} - set(self.devices)
        return sorted({*found, *toolchain_paths()})


class RuntimeSlot:
    """One slot's use of it. The compiler's cache goes with the lease."""

    def __init__(self, runtime: Runtime, slot: int, memory_bytes: int) -> None:
        self._runtime, self._slot = runtime, slot
        self._limits = runtime_limits(memory_bytes)
        self._folder: Path | None = None

    def start(self, memory: int, output: int, is_over: threading.Event) -> Worker:
        """Its limits are watched until `is_over` is set."""
        runtime = self._runtime
        if problem := exposed(runtime.secrets, runtime.readable):
            raise ImageError(f"its OpenCL runtime {problem}")
        folder = self._folder = self._folder or Path(tempfile.mkdtemp(prefix="isof-opencl-"))
        settings = {
            name: value
            for name, value in os.environ.items()
            if name.startswith(_RUNTIMES_SETTINGS) or name in ("PATH", "LD_LIBRARY_PATH")
        }
        places = dict.fromkeys(("HOME", "TMPDIR", "XDG_CACHE_HOME", "POCL_CACHE_DIR"), str(folder))
        manner = "share" if runtime.may_share_memory else "copy"
        worker = Worker(
            built_file(_PROGRAM),
            lambda channel: [channel, memory, self._slot, manner, *runtime.libraries],
            [memory],
            output=output,
            native_register_bytes=runtime_image().manifest.kernels[0].register_bytes,
            environment=settings | places,
            confinement=confined(
                "runtime", self._limits, runtime.readable, [folder], runtime.devices
            ),
            folder=folder,
        )
        self._limits.watch(worker, f"slot {self._slot}: its OpenCL runtime", is_over, folder)
        return worker

    def clear(self) -> None:
        if self._folder:
            remove(self._folder)
            self._folder = None
