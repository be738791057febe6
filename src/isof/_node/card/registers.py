"""The node's uses of isof-card, the process that reaches a card's registers."""

import os

from ..._image.image import built_file
from ..._image.manifest import Interface
from ..._wire.registers import KernelRegister
from ..worker import Worker
from .commands import run
from .layout import Card

_PROGRAM = "isof-card"
_TIMEOUT_S = 10
_RESETTING = "resetting the card"


def window_bytes(interface: Interface) -> int:
    return max(interface.register_bytes, int(KernelRegister.FIRST_ARGUMENT))


def reset(card: Card, witness: Interface | None) -> None:
    """`witness` is a kernel that is in the slot, and must then be idle."""
    how = card.config.reset
    if card.reset:
        writing = [built_file(_PROGRAM), *card.reset.place(0), "write", *how.values]
        run(_RESETTING, writing, _TIMEOUT_S)
    else:
        assert how.command
        run(_RESETTING, how.command, how.timeout, card.file.parent)
    if witness:
        checking = [built_file(_PROGRAM), *card.registers.place(witness.base), "check"]
        run(_RESETTING, checking, _TIMEOUT_S)


def start_worker(card: Card, interface: Interface, memory_bytes: int) -> Worker:
    """It fails unless the kernel has just been reset."""
    in_reach = min(memory_bytes, max((1 << interface.address_bits) - card.memory.start, 0))
    terms = [window_bytes(interface), card.interrupt or "", card.memory.start, in_reach]
    by_name = {argument.name: argument for argument in interface.arguments}
    for buffer in interface.arguments:
        if buffer.kind == "buffer":
            length = by_name.get(buffer.length or "")
            terms += [buffer.offset, length.offset if length else 0, length.words if length else 0]
            terms.append(buffer.item_size * buffer.element_bytes)
    return Worker(
        built_file(_PROGRAM),
        lambda channel: [*card.registers.place(interface.base), "serve", channel, *terms],
        [],
        output=None,
        environment=os.environ,
    )
