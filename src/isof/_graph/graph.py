"""A graph of kernels as its user describes it."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Unpack

from numpy.typing import DTypeLike

from .._device.arrays import Layout, ShapeLike
from .._device.device import Device
from .._errors import ArgumentError
from .._flow.conveyor import Conveyor
from .._flow.loading import load_kernels
from .._flow.pipeline import Pipeline, checked_count, own_constants
from .._flow.wiring import Step, Wiring
from .._pool.pool import LeaseOptions, Pool
from .placing import Links, place_steps, share_devices

MAX_STEPS = 1024


class Graph:
    """Kernels, and the named buffers between them.

    A buffer that no step writes is an input. The `outputs` are by default those that none reads.
    """

    def __init__(self, outputs: Sequence[str] | None = None) -> None:
        self._steps: dict[str, Step] = {}
        self._declared: dict[str, Layout] = {}
        names = [outputs] if isinstance(outputs, str) else outputs
        self._outputs = None if names is None else {name: name for name in names}

    def add(
        self,
        image: str | os.PathLike[str],
        inputs: Mapping[str, str],
        outputs: Mapping[str, str],
        constants: Mapping[str, object] | None = None,
        *,
        kernel: str | None = None,
        name: str | None = None,
    ) -> None:
        """Add a step. `inputs` and `outputs` name the buffer of each of those arguments.

        `constants` are the arguments that every item shares: numbers, or arrays to upload once.
        """
        if not isinstance(image, str | os.PathLike):
            raise ArgumentError(f"an image is a name or a path, not {type(image).__name__}")
        name = name or f"{kernel or Path(image).stem}-{len(self._steps)}"
        if name in self._steps:
            raise ArgumentError(f"the graph already has a step named {name}")
        if len(self._steps) == MAX_STEPS:
            raise ArgumentError(f"a graph has at most {MAX_STEPS} steps")
        for role, names in (("inputs", inputs), ("outputs", outputs)):
            if not (isinstance(names, Mapping) and all(isinstance(b, str) for b in names.values())):
                raise ArgumentError(
                    f"step {name}: its {role} must be a dict from arguments to buffers' names, "
                    'such as {"source": "x"}; numbers and arrays go in its constants'
                )
        self._steps[name] = Step(
            name, image, kernel, {**inputs}, {**outputs}, own_constants(constants)
        )

    def buffer(self, name: str, shape: ShapeLike, dtype: DTypeLike) -> None:
        """Declare a buffer's form. Otherwise it follows from each item and the kernels' lengths."""
        self._declared[name] = Layout.checked(shape, dtype)

    def place(
        self,
        where: Pool | Sequence[Device],
        *,
        devices: int | None = None,
        in_flight: int | None = None,
        **options: Unpack[LeaseOptions],
    ) -> Pipeline:
        """Lease `devices` of a pool, by default one for each step, and load the kernels on them.

        Given devices in place of a pool, it uses those, and leaves them open.
        """
        wiring = Wiring(list(self._steps.values()), dict(self._declared), self._outputs)
        count = checked_count("devices", devices)
        in_flight = checked_count("in_flight", in_flight)
        if isinstance(where, Pool):
            groups = share_devices(wiring, count or len(wiring.steps))
            links = where.links()
            leased = where.lease_many(len(groups), **options)
            return deploy(wiring, groups, leased, links, in_flight, owns_devices=True)
        if count or options:
            raise ArgumentError(
                f"{'devices' if count else min(options)} is for leasing from a pool"
            )
        if not (isinstance(where, Sequence) and all(isinstance(each, Device) for each in where)):
            raise ArgumentError(f"place takes a pool or a list of devices, not {where!r:.60}")
        given = list(dict.fromkeys(where))
        groups = share_devices(wiring, len(given))
        return deploy(wiring, groups, given, None, in_flight, owns_devices=False)


def deploy(
    wiring: Wiring,
    groups: Sequence[Sequence[Step]],
    devices: Sequence[Device],
    links: Links | None,
    in_flight: int | None,
    *,
    owns_devices: bool,
) -> Pipeline:
    """Each of the `groups` gets a device."""
    with ExitStack() as stack:
        for device in devices if owns_devices else ():
            stack.enter_context(device)
        placement = place_steps(wiring, groups, devices, links)
        kernels = load_kernels({on: (step.image, step.kernel) for step, on in placement.items()})
        conveyor = Conveyor(wiring, placement, kernels, in_flight)
        stack.pop_all()
    return Pipeline([conveyor], owns_devices=owns_devices)
