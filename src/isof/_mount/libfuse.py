"""Loads the host's libfuse, and makes the calls to it that mfusepy doesn't wrap."""

import ctypes
import ctypes.util
import os
import shutil
from collections.abc import Callable

from .._errors import IsofError
from .._extras import needing_extra

_DEVICE = "/dev/fuse"
_INSTALL = "on Debian or Ubuntu, run: sudo apt-get install fuse3"


class Libfuse:
    """Making one checks that this host can mount."""

    def __init__(self) -> None:
        self._library = _load_library()
        with needing_extra("mount", "mounting"):
            import mfusepy
        if not shutil.which("fusermount3"):
            raise IsofError(f"mounting needs the program fusermount3; {_INSTALL}")
        if not os.access(_DEVICE, os.R_OK | os.W_OK):
            raise IsofError(
                f"mounting needs access to {_DEVICE}; load the module fuse, "
                f"or give the container --device {_DEVICE} --cap-add SYS_ADMIN"
            )
        self.serve: Callable[..., object] = mfusepy.FUSE
        self.version: tuple[int, int] = mfusepy.fuse_version_major, mfusepy.fuse_version_minor
        # A context begins with the pointer to its file system.
        self._library.fuse_get_context.restype = ctypes.POINTER(ctypes.c_void_p)
        self._library.fuse_get_session.restype = ctypes.c_void_p

    def current_mount(self) -> int:
        """Only in a thread that is serving a call."""
        return int(self._library.fuse_get_context()[0])

    def is_call_interrupted(self) -> bool:
        """Whether the program whose call this thread serves has got a signal."""
        return bool(self._library.fuse_interrupted())

    def is_ending(self, mount: int) -> bool:
        session = self._library.fuse_get_session(ctypes.c_void_p(mount))
        return bool(self._library.fuse_session_exited(ctypes.c_void_p(session)))

    def end(self, mount: int) -> None:
        self._library.fuse_exit(ctypes.c_void_p(mount))

    def wake_poll(self, handle: int) -> None:
        self._library.fuse_notify_poll(ctypes.c_void_p(handle))

    def free_poll(self, handle: int) -> None:
        self._library.fuse_pollhandle_destroy(ctypes.c_void_p(handle))


def _load_library() -> ctypes.CDLL:
    path = os.environ.get("FUSE_LIBRARY_PATH") or ctypes.util.find_library("fuse3")
    if not path:
        raise IsofError(f"mounting needs libfuse 3; {_INSTALL}")
    try:
        library = ctypes.CDLL(path)
    except OSError as error:
        raise IsofError(f"mounting needs libfuse 3 ({error}); {_INSTALL}") from None
    # mfusepy must use the same library, and left to itself it prefers libfuse 2.
    os.environ["FUSE_LIBRARY_PATH"] = path
    return library
