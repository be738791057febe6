"""Local mode: maps the slot's memory when its node runs on this host."""

import os
import socket
import struct

from .. import _core
from .._errors import AccessError
from .._local import door_address, host_identity
from .._wire.frames import LOCAL_TICKET
from .._wire.registers import ShellRegister

_DOOR_TIMEOUT_S = 4


def share_memory(client: _core.Client) -> bool:
    """Whether the client's transfers now go through shared memory."""
    reads = [(ShellRegister.LOCAL_TICKET + at, None) for at in range(0, LOCAL_TICKET.size_bytes, 4)]
    try:
        words = client.execute(_core.command(_core.Kind.COMMAND, reads))
    except AccessError:
        return False  # This kind of node has no memory to share.
    ticket = LOCAL_TICKET.unpack(struct.pack(f">{len(words)}I", *words))
    # On any other host, whoever listens at that door is not the node.
    if ticket["host"].to_bytes(16) != host_identity():
        return False
    descriptors: list[int] = []
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as door:
            door.settimeout(_DOOR_TIMEOUT_S)
            door.connect(door_address(ticket["door"].to_bytes(16)))
            door.send(ticket["token"].to_bytes(16))
            descriptors = socket.recv_fds(door, 1, 1)[1]
        for descriptor in descriptors:
            client.use_local_memory(descriptor)
    except OSError:
        return False
    finally:
        for descriptor in descriptors:
            os.close(descriptor)
    return bool(descriptors)
