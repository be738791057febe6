"""Kernels on leased devices, ready for items."""

import itertools
import operator
import threading
from collections.abc import Callable, Generator, Iterable, Mapping
from typing import Any, Self

import numpy as np

from .._device.device import Device
from .._errors import ArgumentError, IsofError
from .._terminal import progress as show_progress
from .conveyor import Conveyor, Values
from .spreading import Labelled, Spread


def checked_count(name: str, count: int | None) -> int | None:
    if count is not None and not (hasattr(count, "__index__") and count >= 1):
        raise ArgumentError(f"{name} is a whole number from 1 up, not {count!r}")
    return count and operator.index(count)


def check_iterable(items: object) -> None:
    is_one = isinstance(items, Mapping | str | bytes) or getattr(items, "shape", None) == ()
    if is_one or not isinstance(items, Iterable):
        raise ArgumentError(f"map takes many items, such as a list, not one {type(items).__name__}")


def own_constants(constants: Mapping[str, object] | None) -> dict[str, object]:
    """Arrays are copied: a device may get them much later, when the caller has changed its own."""
    if not isinstance(constants, Mapping | None):
        raise ArgumentError(f"constants is a dict of arguments, not a {type(constants).__name__}")
    return {
        name: value.copy() if isinstance(value, np.ndarray) else value
        for name, value in (constants or {}).items()
    }


class Pipeline:
    """From `Graph.place`.

    An item is a mapping from the inputs' names to arrays, and a result one from the outputs' names.
    Where there is only one name, it is the bare array.
    """

    def __init__(
        self,
        conveyors: list[Conveyor],
        *,
        owns_devices: bool,
        replace: Callable[[bool], Conveyor | None] | None = None,
    ) -> None:
        """`replace` is told whether any conveyor is left."""
        self._conveyors, self._owns_devices, self._replace = conveyors, owns_devices, replace
        self._streaming, self._calling = threading.Lock(), threading.Lock()
        self._is_closed = False
        self.inputs = tuple(conveyors[0].wiring.inputs)
        self.outputs = tuple(conveyors[0].wiring.outputs)

    @property
    def devices(self) -> list[Device]:
        return [device for conveyor in self._conveyors for device in conveyor.devices]

    @property
    def placement(self) -> dict[str, Device]:
        """Each step's device."""
        return {step.name: device for step, device in self._conveyors[0].placement.items()}

    def __call__(self, item: object) -> Any:
        """The result of one item."""
        with self._calling:
            [result] = self.map([item], progress=False)
            return result

    def map(self, items: Iterable[object], *, progress: bool = True) -> Generator[Any, None, None]:
        """Yield each item's result, in order. It takes an item only when there is room for it."""
        check_iterable(items)
        return self._map(items, operator.length_hint(items) or None, progress)

    def close(self) -> None:
        """End the leases that it took."""
        self._is_closed = True
        if self._owns_devices:
            for device in self.devices:
                device.close()
        else:
            for conveyor in self._conveyors:
                conveyor.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _map(
        self, items: Iterable[object], total: int | None, progress: bool
    ) -> Generator[Any, None, None]:
        with show_progress("items", total, is_wanted=progress) as advance:
            for result in self._stream(itertools.starmap(self._labelled, enumerate(items))):
                advance(1)
                yield result if len(self.outputs) > 1 else result[self.outputs[0]]

    def _labelled(self, number: int, item: object) -> Labelled:
        if not isinstance(item, Mapping):
            if len(self.inputs) > 1:
                keys = ", ".join(self.inputs)
                raise ArgumentError(f"item {number} must be a dict with the keys {keys}")
            item = {self.inputs[0]: item}
        return f"item {number}", item

    def _stream(
        self,
        items: Iterable[Labelled],
        is_whole: Callable[[Values], bool] = lambda _: True,
    ) -> Generator[Values, None, None]:
        self._check_open()
        if not self._streaming.acquire(blocking=False):
            raise ArgumentError("an earlier map on this pipeline is unfinished; finish or close it")
        try:
            for conveyor in self._conveyors:
                conveyor.clear()
            for result in Spread(self._conveyors, iter(items), self._on_loss, is_whole):
                yield result
                self._check_open()
        finally:
            self._streaming.release()

    def _check_open(self) -> None:
        if self._is_closed:
            raise ArgumentError("the pipeline is closed")

    def _on_loss(self, lost: Conveyor, error: IsofError) -> None:
        if not self._replace or self._is_closed:
            raise error
        for device in lost.devices:
            device.close()
        has_others = len(self._conveyors) > 1
        if replacement := self._replace(has_others):
            self._conveyors.append(replacement)
        elif not has_others:
            raise type(error)(f"{error}; and the pool has no other device to go on with")
        self._conveyors.remove(lost)
