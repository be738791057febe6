"""The same step on many of a pool's devices, of which a lost one is replaced."""

import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import TypeVar

from numpy.typing import DTypeLike

from .._device.arrays import Layout, ShapeLike
from .._device.device import Device
from .._device.kernel import Kernel
from .._errors import ArgumentError, IsofError
from .._flow.conveyor import LOST, Conveyor
from .._flow.loading import load_kernels
from .._flow.pipeline import Pipeline
from .._flow.wiring import ImageLike, Step, Wiring

Outputs = Mapping[str, tuple[ShapeLike, DTypeLike] | None]

T = TypeVar("T")

_RETRY_S = 0.2


def past_dead_nodes(attempt: Callable[[float], T], timeout_s: float) -> T:
    """Until the manager notices, it may offer a dead node again. `attempt` gets the time left."""
    deadline = time.monotonic() + timeout_s
    while True:
        try:
            return attempt(max(deadline - time.monotonic(), 0))
        except LOST:
            if time.monotonic() >= deadline:
                raise
            time.sleep(_RETRY_S)


@dataclass(frozen=True)
class Replicas:
    lease_many: Callable[[int, float], list[Device]]  # So many, within so many seconds.
    timeout_s: float

    def lease(self, count: int | None, most: int) -> list[Device]:
        """With no `count`: one device, and up to `most` if they are free now."""
        devices = self.lease_many(count or 1, self.timeout_s)
        with suppress(IsofError):
            while not count and len(devices) < most:
                devices += self.lease_many(1, 0)
        return devices

    def start(
        self,
        devices: Sequence[Device],
        image: ImageLike,
        kernel: str | None,
        wire: Callable[[Kernel], Wiring],
        in_flight: int | None,
        tolerated: tuple[type[IsofError], ...] = (),
    ) -> Pipeline:
        """It takes the devices over, and gives back those that are lost or fail as `tolerated`.

        `wire` gives the one step's wiring from its loaded kernel.
        """

        def convey(device: Device, loaded: Kernel) -> Conveyor:
            return Conveyor(wiring, {wiring.steps[0]: device}, {device: loaded}, in_flight)

        def lease_and_convey(timeout_s: float) -> Conveyor:
            with ExitStack() as stack:
                device = stack.enter_context(self.lease_many(1, timeout_s)[0])
                conveyor = convey(device, device.load(image, kernel))
                stack.pop_all()
            return conveyor

        def replace(has_others: bool) -> Conveyor | None:
            try:
                return past_dead_nodes(lease_and_convey, 0 if has_others else self.timeout_s)
            except IsofError:
                return None

        with ExitStack() as stack:
            for device in devices:
                stack.enter_context(device)
            kernels = load_kernels(dict.fromkeys(devices, (image, kernel)), (*LOST, *tolerated))
            for device in set(devices) - set(kernels):
                device.close()
            wiring = wire(next(iter(kernels.values())))
            conveyors = list(itertools.starmap(convey, kernels.items()))
            stack.pop_all()
        return Pipeline(conveyors, owns_devices=True, replace=replace)


def check_outputs(outputs: object) -> None:
    forms = outputs.values() if isinstance(outputs, Mapping) else [None if outputs is None else ()]
    if not all(form is None or (isinstance(form, Sequence) and len(form) == 2) for form in forms):
        raise ArgumentError(
            f"outputs is a dict that gives each buffer (shape, dtype) or None, not {outputs!r:.60}"
        )


def wire_kernel(
    image: ImageLike,
    first: object,
    constants: Mapping[str, object],
    outputs: Outputs | None,
    kernel: Kernel,
) -> Wiring:
    """Its inputs are what the `first` item has. An output's buffer has a prime after its name."""
    buffers = [a for a in kernel.arguments if a.kind == "buffer" and a.name not in constants]
    if isinstance(first, Mapping):
        inputs = list(first)
    else:
        inputs = [each.name for each in buffers if each.direction == "in"]
        inputs = inputs or [each.name for each in buffers if each.direction == "inout"]
        if len(inputs) != 1:
            raise ArgumentError(
                f"{kernel.name} reads {', '.join(inputs) or 'no buffer'}, so an item must be a "
                "dict of its arguments"
            )
    written = [each.name for each in buffers if each.direction != "in"]
    wanted = dict.fromkeys(written) if outputs is None else outputs
    step = Step(
        kernel.name,
        image,
        kernel.name,
        {name: name for name in inputs},
        {name: f"{name}'" for name in [*written, *wanted]},
        constants,
    )
    declared = {f"{name}'": Layout.checked(*form) for name, form in wanted.items() if form}
    return Wiring([step], declared, {name: f"{name}'" for name in wanted})
