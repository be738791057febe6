"""An ONNX model, and its placing on a pool's devices."""

import os
import sys
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from .._address import is_loopback
from .._destination import replacing
from .._device.arrays import Array
from .._device.device import Device
from .._errors import ArgumentError
from .._flow.pipeline import check_iterable, checked_count
from .._graph.graph import deploy
from .._pool.connecting import connect_or_embed
from .._pool.pool import LeaseOptions, Pool
from . import infer_extra
from .engine import Engine
from .inputs import InputReader, naming
from .stages import wire_stages
from .tensors import Normalization

if TYPE_CHECKING:
    from .splitting import Split


class Model:
    """An ONNX file, read and checked. `normalization` says how a picture's values are scaled."""

    def __init__(
        self, path: str | os.PathLike[str], *, normalization: Normalization | None = None
    ) -> None:
        with infer_extra():
            from .reading import read_model

        self.path = Path(path)
        self._whole, self.metadata = read_model(self.path)
        self.inputs, self.outputs = self._whole.inputs, self._whole.outputs
        self._normalization = normalization
        self._reader = InputReader(self.inputs, normalization)

    def place(
        self,
        pool: Pool,
        *,
        devices: int = 1,
        split: bool = False,
        example: object = None,
        threads: int | None = None,
        in_flight: int | None = None,
        **options: Unpack[LeaseOptions],
    ) -> Engine:
        """Lease `devices`, and load the whole model on each, or with `split` a stage of it.

        A split model takes inputs of its `example`'s shape. `threads` is for each device.
        """
        count = checked_count("devices", devices) or 1
        threads, in_flight = (
            checked_count("threads", threads),
            checked_count("in_flight", in_flight),
        )
        options = LeaseOptions(kind="software") | options
        if split and count > 1:
            return self._split(pool, count, self._example(example), threads, in_flight, options)
        advice = "; split it over several devices"
        self._whole.check_fit(str(self.path), None, advice)
        replicas = pool._replicas(options)
        with ExitStack() as stack:
            leased = [stack.enter_context(device) for device in replicas.lease(count, count)]
            self._whole.check_fit(str(self.path), _least_memory(leased), advice)
            threads = threads or _share_of_this_host(leased)
            wiring = wire_stages([self._whole], self.outputs, self.path.stem, threads)
            pipeline = replicas.start(
                leased, wiring.steps[0].image, None, lambda _: wiring, in_flight
            )
            stack.pop_all()
        return Engine(pipeline, wiring, [self._whole], None, self._reader)

    def save_image(
        self, path: str | os.PathLike[str], *, example: object = None, threads: int | None = None
    ) -> None:
        """Write the model as an image, for inputs of the `example`'s shape."""
        stage = self._whole
        if not all(tensor.layout for tensor in stage.inputs):
            [stage] = self._cut(self._example(example), 1, sys.maxsize).stages
        stage.check_fit(str(self.path), None, "")
        with replacing(Path(path)) as file:
            file.write(stage.image(self.path.stem, checked_count("threads", threads)).content)

    def __repr__(self) -> str:
        return f"<isof.Model {self.path}>"

    def _survey(
        self, inputs: Iterable[object], is_split: bool, *, refuses: bool = True
    ) -> tuple[Mapping[str, Array] | None, Iterable[object]]:
        """Refuses a list with an array that doesn't fit. Gives an example, and the inputs anew."""
        example, seen, rest = None, [], iter(inputs)
        for item in rest if is_split else ():
            seen.append(item)
            with suppress(ArgumentError):
                example = self._reader.read(item)
                break
        if not isinstance(inputs, Sequence):
            return example, chain(seen, rest)
        reader = InputReader(self.inputs, self._normalization, example)
        for index, item in enumerate(inputs if refuses else ()):
            try:
                reader.check(item)
            except ArgumentError as error:
                raise naming(item, index, error) from None
        return example, inputs

    def _example(self, example: object) -> Mapping[str, Array]:
        if example is not None:
            return self._reader.read(example)
        for tensor in self.inputs:
            if tensor.shape is None or None in tensor.shape[1:]:
                raise ArgumentError(
                    f"the input {tensor.name!r} of {self.path} is {tensor}; give an example of it"
                )
        return {
            tensor.name: np.ones([size or 1 for size in tensor.shape or ()], tensor.dtype)
            for tensor in self.inputs
        }

    def _cut(self, example: Mapping[str, Array], count: int, memory_bytes: int) -> "Split":
        with infer_extra():
            from .splitting import split

        return split(str(self.path), self._whole, example, count, memory_bytes)

    def _split(
        self,
        pool: Pool,
        count: int,
        example: Mapping[str, Array],
        threads: int | None,
        in_flight: int | None,
        options: LeaseOptions,
    ) -> Engine:
        links = pool.links()
        with ExitStack() as stack:
            leased = stack.enter_context(pool.lease_many(count, **options))
            memory_bytes = _least_memory(leased)
            found = self._cut(example, count, memory_bytes)
            for stage in found.stages:
                stage.check_fit(f"a stage of {self.path}", memory_bytes, "; use more devices")
            threads = threads or _share_of_this_host(leased)
            wiring = wire_stages(found.stages, self.outputs, self.path.stem, threads)
            groups = [[step] for step in wiring.steps]
            pipeline = deploy(wiring, groups, leased, links, in_flight, owns_devices=True)
            stack.pop_all()
        reader = InputReader(self.inputs, self._normalization, example)
        return Engine(pipeline, wiring, found.stages, found.seconds, reader)


def infer(
    model: Model | str | os.PathLike[str],
    inputs: Iterable[object],
    *,
    pool: Pool | None = None,
    devices: int = 1,
    split: bool = False,
    threads: int | None = None,
    return_errors: bool = False,
    progress: bool = True,
    **options: Unpack[LeaseOptions],
) -> Generator[Any, None, None]:
    """Yield the model's result for each input, in order, as `Engine.map` does.

    With no `pool`, it uses that of `ISOF_POOL`, or else private nodes on this host.
    """
    check_iterable(inputs)
    count = checked_count("devices", devices) or 1
    ready = model if isinstance(model, Model) else Model(model)
    example, items = ready._survey(inputs, split and count > 1, refuses=not return_errors)

    def results() -> Generator[Any, None, None]:
        with (
            nullcontext(pool) if pool else connect_or_embed(None, count) as chosen,
            ready.place(
                chosen, devices=count, split=split, example=example, threads=threads, **options
            ) as engine,
        ):
            yield from engine.map(items, return_errors=return_errors, progress=progress)

    return results()


def _least_memory(devices: Sequence[Device]) -> int:
    return min(device.memory_bytes for device in devices)


def _share_of_this_host(devices: Sequence[Device]) -> int | None:
    """Nodes on one host don't know of each other, and would each take all its processors."""
    if not all(is_loopback(device.address) for device in devices):
        return None
    return max(len(os.sched_getaffinity(0)) // len(devices), 1)
