"""Steps, and the named buffers that join them."""

import graphlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from .._device.arrays import Layout
from .._errors import ArgumentError
from .._image.image import Image

ImageLike: TypeAlias = str | os.PathLike[str] | Image


@dataclass(frozen=True, eq=False)
class Step:
    """One use of a kernel. `inputs` and `outputs` give the buffer of each of those arguments."""

    name: str
    image: ImageLike
    kernel: str | None
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    constants: Mapping[str, object] = field(default_factory=dict)


class Wiring:
    """Its `steps` are in an order in which each comes after those that it needs."""

    def __init__(
        self,
        steps: Sequence[Step],
        declared: dict[str, Layout],
        outputs: Mapping[str, str] | None = None,
    ) -> None:
        """`outputs` gives the buffer of each result; by default, those that no step reads."""
        if not steps:
            raise ArgumentError("the graph has no steps")
        self.given_steps, self.declared = steps, declared
        self.writers = _writers(steps)
        self.steps = _in_order(steps, self.writers)
        read = dict.fromkeys(buffer for step in steps for buffer in step.inputs.values())
        self.inputs = [buffer for buffer in read if buffer not in self.writers]
        unread = {buffer: buffer for buffer in self.writers if buffer not in read}
        self.outputs = unread if outputs is None else outputs
        if not self.inputs or not self.outputs:
            raise ArgumentError(f"the graph has no {'output' if self.inputs else 'input'}")
        for buffer in self.outputs.values():
            if buffer not in self.writers:
                raise ArgumentError(f"no step writes the output {buffer!r}")
        for buffer in declared:
            if buffer not in read and buffer not in self.writers:
                raise ArgumentError(f"the buffer {buffer!r} is declared, but no step uses it")


def _writers(steps: Sequence[Step]) -> dict[str, Step]:
    writers: dict[str, Step] = {}
    for step in steps:
        for buffer in step.outputs.values():
            if buffer in writers:
                raise ArgumentError(
                    f"the buffer {buffer!r} is written twice, by {writers[buffer].name} and by "
                    f"{step.name}; give each output a name of its own"
                )
            writers[buffer] = step
    return writers


def _in_order(steps: Sequence[Step], writers: Mapping[str, Step]) -> list[Step]:
    needs = {
        step: [writers[buffer] for buffer in step.inputs.values() if buffer in writers]
        for step in steps
    }
    try:
        return list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError as error:
        cycle = " -> ".join(step.name for step in error.args[1])
        raise ArgumentError(f"the graph has a cycle: {cycle}") from None
