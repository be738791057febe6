"""A node on a Linux host: libisof's server, and a supervisor for each slot."""

import logging
import os
import socket
import threading
import weakref
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Self

from .. import _core
from .._address import interface_index, raw_ethernet_rights, resolve
from .._errors import ArgumentError, ImageError, IsofError, KeyFileError, ListenError
from .._image.container import MAX_IMAGE_BYTES
from .._image.image import Image, built_in_paths
from .._keys import NodeKey, node_name, write_key_file
from .._sizes import format_size
from .._wire.codes import NodeKind
from .backend import Backend
from .builds import Builder
from .cache import ImageCache
from .door import Door
from .flash import Flash
from .onnx_stages import OnnxSlot
from .opencl import Runtime, RuntimeSlot, installed_libraries, runtime_image
from .shelf import Shelf
from .software import SoftwareBackend
from .supervisor import Commons, Supervisor

DEFAULT_RUN_LIMIT_S = 600.0
DEFAULT_KERNEL_HEAP_BYTES = 1 << 30
MAX_SLOTS = 64
_MIN_MEMORY_BYTES = 4096
_MAC_BYTES = 6


def host_memory_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def default_memory_bytes(slots: int) -> int:
    """Each slot's share of half the host's memory. Pages are taken only when they are used."""
    return host_memory_bytes() // (2 * slots) >> 20 << 20


class Node:
    """Serves on its own threads from construction until it is closed."""

    def __init__(
        self,
        listen: str,
        key: NodeKey,
        *,
        memory_bytes: int | None = None,
        slots: int = 1,
        plain: bool = False,
        ethernet: str | None = None,
        images: Sequence[Image] = (),
        key_file: Path | None = None,
        run_limit_s: float = DEFAULT_RUN_LIMIT_S,
        kernel_heap_bytes: int = DEFAULT_KERNEL_HEAP_BYTES,
        builder: Builder | None = None,
        opencl: Runtime | None = None,
        cards: Sequence[Backend] = (),
    ) -> None:
        """`memory_bytes` is per slot. `ethernet` names an interface to serve raw iDMA on, too.

        `images` are installed beside the built-in ones. Only with a `key_file` does the node take
        a new key from an admin, or an image to flash, which it keeps beside that file. With
        `cards`, each of which is a slot and has `memory_bytes`, it is a card node.
        """
        slots = len(cards) or slots
        if not 1 <= slots <= MAX_SLOTS:
            raise ArgumentError(f"a node has 1 to {MAX_SLOTS} slots, not {slots}")
        if not run_limit_s > 0:
            raise ArgumentError(f"a run limit is a number of seconds above 0, not {run_limit_s}")
        self.memory_bytes = default_memory_bytes(slots) if memory_bytes is None else memory_bytes
        if not cards:
            _check_memory(self.memory_bytes, slots)
        self.node = node_name(key.node)
        self.slots = slots
        self.kind = NodeKind.CARD if cards else NodeKind.SOFTWARE
        self.builder = builder or Builder(secrets=[key_file] if key_file else [])
        opencl = opencl or Runtime(installed_libraries(), secrets=self.builder.secrets)
        self._keys = [key]
        local = resolve(listen, to_listen=True)[0]
        try:
            server = _core.Server(
                local,
                key.secret,
                key.node,
                self.memory_bytes,
                slots,
                plain,
                self.kind,
                run_limit_s,
                MAX_IMAGE_BYTES,
            )
            self.ethernet_address = None if ethernet is None else _add_ethernet(server, ethernet)
            door = Door()
        except IsofError:
            raise
        except OSError as error:
            raise ListenError(f"can't listen on {listen}: {error.strerror}") from None
        backends = cards or [
            SoftwareBackend(
                door,
                self.memory_bytes,
                kernel_heap_bytes,
                RuntimeSlot(opencl, slot, self.memory_bytes),
                OnnxSlot(slot, slots, self.memory_bytes, self.builder.secrets),
            )
            for slot in range(slots)
        ]
        shelf = Shelf(
            [] if cards else [*_built_in_images(), *[runtime_image()] * opencl.is_offered],
            images,
            Flash(key_file.with_name(f"{key_file.name}.flash")) if key_file else None,
            partial(_check_fit, backends),
        )
        commons = Commons(server, self.memory_bytes, shelf, ImageCache(), self.builder)
        supervisors = [Supervisor(commons, *each) for each in enumerate(backends)]
        failures = [each.scrub_failure for each in supervisors if each.scrub_failure]
        # A flashed image may be the cause, and only a running node can be flashed again.
        if len(failures) == slots and not shelf.stock.has_flashed:
            server.stop()
            raise failures[0]
        self.address = str(local._replace(port=server.port()))
        self._outcomes: list[Future[None]] = [Future() for _ in supervisors]
        threads = [
            threading.Thread(target=_supervise, args=(server, *pair), name="isof-slot", daemon=True)
            for pair in zip(supervisors, self._outcomes, strict=True)
        ]
        threads.append(threading.Thread(target=door.serve, name="isof-door", daemon=True))
        threads.append(threading.Thread(target=_flash, args=(server, shelf, slots), daemon=True))
        if key_file:
            arguments = (server, self._keys, key_file)
            threads.append(threading.Thread(target=_take_new_keys, args=arguments, daemon=True))
        for thread in threads:
            thread.start()
        self._close = weakref.finalize(self, _stop, server, door, threads, os.getpid())

    @property
    def key(self) -> NodeKey:
        return self._keys[0]

    def wait(self) -> None:
        """Block until the node has stopped, and raise if a failure stopped it."""
        for outcome in self._outcomes:
            if error := outcome.exception():
                raise IsofError(f"node {self.address} stopped: {error}") from error

    def close(self) -> None:
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _check_memory(memory_bytes: int, slots: int) -> None:
    if memory_bytes < _MIN_MEMORY_BYTES:
        raise ArgumentError(f"a slot needs at least {format_size(_MIN_MEMORY_BYTES)} of memory")
    if memory_bytes * slots > host_memory_bytes():
        raise ArgumentError(
            f"the node would need {format_size(memory_bytes * slots)} of memory, "
            f"and this host has {format_size(host_memory_bytes())}"
        )


@cache
def _built_in_images() -> list[Image]:
    return [Image.read(path) for path in built_in_paths()]


def _check_fit(backends: Sequence[Backend], image: Image) -> None:
    """One slot that can hold it is enough."""
    for backend in backends[1:]:
        with suppress(ImageError):
            return backend.check(image)
    return backends[0].check(image)


def _flash(server: _core.Server, shelf: Shelf, slots: int) -> None:
    while job := server.next_flash():
        try:
            shelf.flash(job.take_content())
        except (ImageError, OSError) as error:
            server.finish_flash(job, False, str(error).encode(errors="replace").decode())
            continue
        logging.getLogger("isof.node").info("flashed")
        for slot in range(slots):
            server.scrub_if_free(slot)  # A leased one gets the image with its next scrub.
        server.finish_flash(job, True, "")


def _add_ethernet(server: _core.Server, interface: str) -> str:
    """Returns the node's `INTERFACE/MAC` address."""
    index = interface_index(interface)
    # Asked of a socket, because /sys may show another namespace's interfaces.
    with raw_ethernet_rights(), socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as probe:
        probe.bind((interface, 0))
        mac = probe.getsockname()[4]
        if len(mac) != _MAC_BYTES:
            raise ArgumentError(f"{interface} is not an Ethernet interface")
        server.add_ethernet(index)
    return f"{interface}/{mac.hex(':')}"


def _take_new_keys(server: _core.Server, current: list[NodeKey], key_file: Path) -> None:
    while secret := server.next_key():
        key = NodeKey(current[0].node, secret)
        try:
            write_key_file(key_file, key)
        except KeyFileError as error:
            # The old key stays in use, and the manager shows the rotation as unfinished.
            logging.getLogger("isof.node").error("the key was not changed: %s", error)
            continue
        current[0] = key
        server.use_key(secret)


def _supervise(server: _core.Server, supervisor: Supervisor, outcome: Future[None]) -> None:
    try:
        supervisor.serve()
    except Exception as error:
        # Without its supervisor a slot would keep its hosts waiting for ever.
        server.stop()
        outcome.set_exception(error)
    else:
        outcome.set_result(None)


def _stop(
    server: _core.Server, door: Door, threads: list[threading.Thread], owner_pid: int
) -> None:
    if os.getpid() != owner_pid:
        return
    server.stop()
    door.close()
    for thread in threads:
        if thread is not threading.current_thread():
            thread.join()
