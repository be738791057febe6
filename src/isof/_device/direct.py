"""Reaching one node with no manager."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from .. import _core
from .._address import join_address, resolve, split_address
from .._errors import UnreachableError
from .._keys import node_name, read_key_file
from .._wire.codes import Capability, Limit
from .connection import Connection
from .device import Device, kind_name

T = TypeVar("T")


@dataclass(frozen=True)
class NodeInfo:
    """What a node tells anyone who asks. None of it is authenticated."""

    node: str
    address: str
    kind: str
    version: int
    boot: int
    slots: int
    free_slots: int
    memory_bytes: int
    plain_allowed: bool
    mtu: int


def _dial(address: str, attempt: Callable[[str, str, int], T]) -> tuple[str, T]:
    """Try each of the host's addresses; `localhost` often has one that the node lacks."""
    host, port = split_address(address)
    name = join_address(host, port)
    *others, last = resolve(host)
    for numeric in others:
        try:
            return name, attempt(name, numeric, port)
        except UnreachableError:
            continue
    return name, attempt(name, last, port)


def discover(address: str) -> NodeInfo:
    """Ask the node at `HOST:PORT` what it is. This needs no key."""
    name, facts = _dial(address, _core.discover)
    return NodeInfo(
        node=node_name(facts.pop("node")),
        address=name,
        kind=kind_name(facts.pop("kind")),
        plain_allowed=bool(facts.pop("capabilities") & Capability.PLAIN),
        **facts,
    )


def open(address: str, *, key_file: str | os.PathLike[str], plain: bool = False) -> Device:
    """Lease a free slot of the node at `HOST:PORT` until the device is closed.

    `plain` drops encryption, for an isolated network. The node must allow it too.
    """
    return open_slot(address, read_key_file(key_file).secret, plain=plain)


def open_slot(
    address: str,
    secret: bytes,
    *,
    plain: bool,
    slot: int = Limit.ANY_SLOT,
    on_close: Callable[[], None] = lambda: None,
) -> Device:
    name, client = _dial(
        address, lambda name, host, port: _core.Client(name, host, port, secret, plain, slot)
    )
    return Device(Connection(client, name, on_close), name, sealed=not plain)
