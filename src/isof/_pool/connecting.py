"""The ways to get a `Pool`."""

import contextlib
import numbers
import os
import weakref
from typing import TYPE_CHECKING

from .._errors import ArgumentError, PoolError
from .._keys import NodeKey
from .._sizes import parse_size
from .given import Given
from .model import Enrolment
from .pool import Pool
from .sources import Embedded, Served

if TYPE_CHECKING:
    from .remote import Remote

MAX_EMBEDDED_NODES = 64
# The nodes die with the program, so its leases need no term. This is the longest that there is.
_EMBEDDED_TERM_S = 4e6


def embedded(
    nodes: int = 1,
    *,
    slots: int = 1,
    memory: int | str | None = None,
    plain: bool = False,
    run_limit: float | None = None,
) -> Pool:
    """A private pool of software nodes on loopback, gone when closed or when its program dies.

    `memory` is per slot. By default the slots share half of the host's. A kernel is stopped once
    it has run for `run_limit` seconds, or by default 10 minutes.
    """
    from .._node.node import DEFAULT_RUN_LIMIT_S, Node, default_memory_bytes
    from .manager import Manager
    from .store import Store

    if not isinstance(nodes, numbers.Integral) or not 1 <= nodes <= MAX_EMBEDDED_NODES:
        raise ArgumentError(f"an embedded pool has 1 to {MAX_EMBEDDED_NODES} nodes, not {nodes!r}")
    memory_bytes = (
        default_memory_bytes(nodes * max(slots, 1)) if memory is None else parse_size(memory)
    )
    run_limit_s = DEFAULT_RUN_LIMIT_S if run_limit is None else run_limit
    with contextlib.ExitStack() as stack:
        started = []
        for _ in range(nodes):
            key = NodeKey.generate()
            node = Node(
                "127.0.0.1:0",
                key,
                memory_bytes=memory_bytes,
                slots=slots,
                plain=plain,
                run_limit_s=run_limit_s,
            )
            started.append((stack.enter_context(node), key.secret.hex()))
        # With no tables, its nodes can also copy to devices from elsewhere.
        manager = Manager(Store(), term_s=_EMBEDDED_TERM_S, sets_routes=False)
        stack.callback(manager.close)
        for node, secret in started:
            enrolment = Enrolment(node=node.node, key=secret, address=node.address)
            manager.registry.enrol(enrolment, by_admin=True)
        for node, _ in started:
            if problem := manager.registry.await_online(node.node):
                raise PoolError(f"the embedded pool can't reach its own node: {problem}")
        source = Embedded(manager, lambda: None)
        source.close = weakref.finalize(source, _close_if_ours, stack.pop_all(), os.getpid())
    return Pool(source, plain=plain)


def _close_if_ours(stack: contextlib.ExitStack, owner_pid: int) -> None:
    if os.getpid() == owner_pid:
        stack.close()


def remote(access_file: str | os.PathLike[str]) -> "Remote":
    from .access import read_access_file
    from .remote import Remote

    return Remote(read_access_file(access_file))


def connect(access_file: str | os.PathLike[str] | None = None, *, plain: bool = False) -> Pool:
    """The pool that the access file or `ISOF_POOL` names; with neither, an embedded one.

    Under `isof exec` it is the devices that were leased for the program.
    """
    return connect_or_embed(access_file, 1, plain=plain)


def connect_or_embed(
    access_file: str | os.PathLike[str] | None, nodes: int, *, plain: bool = False
) -> Pool:
    """An embedded pool has so many `nodes`."""
    if access_file is None and (given := os.environ.get("ISOF_LEASES")):
        return Pool(Given(given), plain=plain)
    named = os.environ.get("ISOF_POOL") or None if access_file is None else access_file
    if named is None:
        return embedded(nodes, plain=plain)
    manager = remote(named)
    manager.call("GET", "whoami")
    return Pool(Served(manager), plain=plain)
