"""A model, or a part of one, as an image and as a step of a graph."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import get_args

import numpy as np

from .._device.arrays import Layout
from .._errors import ModelError
from .._flow.wiring import Step, Wiring
from .._image import container
from .._image.image import Image
from .._image.manifest import Dtype
from .._sizes import format_size
from .._wire.registers import KernelRegister
from .tensors import Tensor

MAX_STAGE_BYTES = container.MAX_IMAGE_BYTES - container.MAX_MANIFEST_BYTES
MAX_TENSORS = 40  # Each takes up to three of the 128 register accesses in a run's command.
FIRST_FRAME_BYTES = 16 << 10

# Of each tensor, a device holds one that arrives, one in use and one that leaves.
_COPIES = 3
_RESERVED = ("count", "timeout")


@dataclass(frozen=True)
class Stage:
    model: bytes = field(repr=False)
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]

    @property
    def memory_bytes(self) -> int:
        """The weights count against a slot's memory, where a card would have to hold them."""
        layouts = [tensor.layout for tensor in (*self.inputs, *self.outputs)]
        return len(self.model) + _COPIES * sum(each.nbytes for each in layouts if each)

    @property
    def arguments(self) -> list[str]:
        """The tensors' names, where a kernel's arguments can have those."""
        names: list[str] = []
        for place, tensor in enumerate((*self.inputs, *self.outputs)):
            name = plain_name(tensor.name)
            is_taken = name in (*names, *_RESERVED) or re.search(r"_(bytes|\d+)$", name)
            names.append(f"{name}_{place}" if is_taken else name)
        return names

    def check_fit(self, what: str, memory_bytes: int | None, advice: str) -> None:
        if (tensors := len(self.inputs) + len(self.outputs)) > MAX_TENSORS:
            raise ModelError(f"{what} has {tensors} inputs and outputs; the most is {MAX_TENSORS}")
        if len(self.model) > MAX_STAGE_BYTES:
            raise ModelError(
                f"{what} has {format_size(len(self.model))}, and an image holds at most "
                f"{format_size(MAX_STAGE_BYTES)}{advice}"
            )
        if memory_bytes is not None and self.memory_bytes > memory_bytes:
            raise ModelError(
                f"{what} needs {format_size(self.memory_bytes)} of a device's memory, and one has "
                f"only {format_size(memory_bytes)}{advice}"
            )

    def image(self, name: str, threads: int | None) -> Image:
        name = plain_name(name)
        arguments, offset = [], KernelRegister.FIRST_ARGUMENT.value
        for argument in self._describe():
            arguments.append(argument | {"offset": offset})
            offset += 8
        fields = {
            "name": name,
            "kernels": [{"name": name, "arguments": arguments}],
            "memory_bytes": self.memory_bytes,
        }
        resources = {"threads": threads} if threads else {}
        about = {"kind": "onnx", "node_kind": "software", "kernel": name, "resources": resources}
        return Image.parse(container.pack(fields, [(about, self.model)]), name)

    def _describe(self) -> Iterator[dict[str, object]]:
        lengths = {}
        tensors = [*self.inputs, *self.outputs]
        for place, (name, tensor) in enumerate(zip(self.arguments, tensors, strict=True)):
            layout = tensor.layout
            is_typed = layout and tensor.dtype.name in get_args(Dtype)
            length = "count" if layout else f"{name}_bytes"
            lengths[length] = {"name": length, "kind": "scalar", "dtype": "uint32"}
            yield {
                "name": name,
                "kind": "buffer",
                "dtype": tensor.dtype.name if is_typed else None,
                "direction": "in" if place < len(self.inputs) else "out",
                "length": length,
                "item_size": (layout.size if is_typed else layout.nbytes) if layout else 1,
            }
        yield from map(dict, lengths.values())


def plain_name(text: str) -> str:
    return re.sub(r"^(?=\d|$)|\W", "_", text, flags=re.ASCII)[:48]


def wire_stages(
    stages: Sequence[Stage], outputs: Sequence[Tensor], name: str, threads: int | None
) -> Wiring:
    """A tensor goes straight to each stage that takes it, past those between."""
    buffers: dict[str, str] = {}
    declared: dict[str, Layout] = {}
    steps = []
    for number, stage in enumerate(stages, 1):
        title = name if len(stages) == 1 else f"{name}-{number}"
        taken = [buffers.get(tensor.name, tensor.name) for tensor in stage.inputs]
        made = [f"{tensor.name} of {title}" for tensor in stage.outputs]
        for tensor, buffer in zip(stage.outputs, made, strict=True):
            buffers[tensor.name] = buffer
            declared[buffer] = tensor.layout or frame_layout(FIRST_FRAME_BYTES)
        names = stage.arguments
        inputs = dict(zip(names[: len(taken)], taken, strict=True))
        results = dict(zip(names[len(taken) :], made, strict=True))
        steps.append(Step(title, stage.image(title, threads), None, inputs, results))
    return Wiring(steps, declared, {tensor.name: buffers[tensor.name] for tensor in outputs})


def frame_layout(size_bytes: int) -> Layout:
    return Layout((size_bytes,), np.dtype(np.uint8))
