"""The three kinds of work: each is packed on the driver, and placed on devices by an actor."""

import copy
import dataclasses
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from .._device.device import Device
from .._device.kernel import Kernel
from .._errors import ArgumentError
from .._flow.conveyor import Conveyor
from .._flow.pipeline import Pipeline, checked_count
from .._flow.wiring import ImageLike
from .._graph.graph import Graph
from .._image.image import Image
from .._pool.pool import DEFAULT_TIMEOUT_S, LeaseOptions, Pool, lease_timeout
from .._pool.replicas import wire_kernel

if TYPE_CHECKING:
    from .._infer.model import Model


class Streamer(Protocol):
    @property
    def devices(self) -> list[Device]: ...
    def map(self, items: Sequence[object], *, progress: bool) -> Iterator[Any]: ...
    def close(self) -> None: ...


class Placed(NamedTuple):
    streamer: Streamer
    inputs: Sequence[str]
    outputs: Sequence[str]


class Recipe(ABC):
    def __init__(self, name: str, options: Mapping[str, Any], *own: str) -> None:
        known = [*own, "in_flight", *LeaseOptions.__annotations__]
        if unknown := options.keys() - known:
            raise ArgumentError(f"{name} has no option {min(unknown)!r}, only {', '.join(known)}")
        for count in ("devices", "in_flight", "threads"):
            checked_count(count, options.get(count))
        self.name, self._options = name, dict(options)
        self.timeout_s = lease_timeout(self._options.pop("timeout", DEFAULT_TIMEOUT_S))

    @abstractmethod
    def place(self, pool: Pool, timeout_s: float) -> Placed: ...


class KernelRecipe(Recipe):
    def __init__(self, image: str | os.PathLike[str], options: Mapping[str, Any]) -> None:
        super().__init__(Path(image).name, options, "kernel", "constants", "outputs")
        self._image = _packed(image)

    def place(self, pool: Pool, timeout_s: float) -> Placed:
        options = dict(self._options)
        name, in_flight = options.pop("kernel", None), options.pop("in_flight", None)
        constants, outputs = options.pop("constants", None) or {}, options.pop("outputs", None)
        with ExitStack() as stack:
            device = stack.enter_context(pool.lease(timeout=timeout_s, **options))
            kernel = device.load(self._image, name)
            stack.pop_all()

        def wire(first: object) -> Pipeline:
            wiring = wire_kernel(self._image, first, constants, outputs, kernel)
            conveyor = Conveyor(wiring, {wiring.steps[0]: device}, {device: kernel}, in_flight)
            return Pipeline([conveyor], owns_devices=False)

        read, written = _argument_names(kernel, constants)
        return Placed(_LoadedKernel(device, wire), read, list(outputs or written))


class GraphRecipe(Recipe):
    def __init__(self, graph: Graph, options: Mapping[str, Any]) -> None:
        super().__init__("a graph", options, "devices")
        packed = {image: _packed(image) for image in {s.image for s in graph._steps.values()}}
        self._graph = copy.deepcopy(graph)
        for name, step in graph._steps.items():
            self._graph._steps[name] = dataclasses.replace(step, image=packed[step.image])

    def place(self, pool: Pool, timeout_s: float) -> Placed:
        pipeline = self._graph.place(pool, timeout=timeout_s, **self._options)
        return Placed(pipeline, pipeline.inputs, pipeline.outputs)


class ModelRecipe(Recipe):
    def __init__(self, model: "Model", options: Mapping[str, Any]) -> None:
        super().__init__(model.path.name, options, "devices", "split", "example", "threads")
        self._model = model
        if options.get("example") is not None:
            self._options["example"] = model._example(options["example"])  # It may be a file.

    def place(self, pool: Pool, timeout_s: float) -> Placed:
        model = self._model
        engine = model.place(pool, timeout=timeout_s, **self._options)
        return Placed(engine, [t.name for t in model.inputs], [t.name for t in model.outputs])


class _LoadedKernel:
    """Only an item tells which arguments are inputs, so the kernel is wired when one comes."""

    def __init__(self, device: Device, wire: Callable[[object], Pipeline]) -> None:
        self.devices, self.close = [device], device.close
        self._wire = wire
        self._pipeline: Pipeline | None = None
        self._keys: set[object] | None = None

    def map(self, items: Sequence[object], *, progress: bool) -> Iterator[Any]:
        keys = set(items[0]) if isinstance(items[0], Mapping) else None
        if self._pipeline and keys != self._keys:
            self._pipeline.close()
            self._pipeline = None
        if not self._pipeline:
            try:
                self._pipeline, self._keys = self._wire(items[0]), keys
            except ArgumentError as error:
                raise ArgumentError(f"item 0: {error}") from None
        return self._pipeline.map(items, progress=progress)


def _packed(image: ImageLike) -> str | Image:
    """The name of an installed image stays one, and a file is read."""
    if isinstance(image, Image) or (isinstance(image, str) and image.isidentifier()):
        return image
    return Image.read(Path(image))


def _argument_names(kernel: Kernel, constants: Mapping[str, object]) -> tuple[list[str], list[str]]:
    """Those that it reads from an item, and those that it writes."""
    lengths = {each.length for each in kernel.arguments}
    free = [each for each in kernel.arguments if each.name not in {*constants, *lengths}]
    return (
        [each.name for each in free if each.kind == "scalar" or each.direction != "out"],
        [each.name for each in free if each.kind == "buffer" and each.direction != "in"],
    )
