"""Queues the transfers and runs of many items on the devices of one graph.

A device takes its operations in order, so an item's read or copy, queued right behind its run,
would keep the next item from starting. So items advance together, in ticks. A tick queues a run on
every step, and only then passes on what the tick before made, which moves while those runs go on.
"""

import itertools
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._device.arrays import Array, Layout, as_array, check_fit, device_dtype
from .._device.buffer import Buffer
from .._device.connection import one_line
from .._device.device import Device
from .._device.futures import Future
from .._device.kernel import Kernel
from .._errors import (
    ArgumentError,
    IsofError,
    KernelError,
    LeaseEndedError,
    OutOfMemoryError,
    RestartedError,
    UnreachableError,
)
from .station import Station
from .wiring import Step, Wiring

Values = dict[str, Any]

LOST = (UnreachableError, RestartedError, LeaseEndedError)

# From a run to the run that takes its output: a tick for the copy lies between.
_TICKS_PER_HOP = 2


class _Operation(NamedTuple):
    number: int  # In the order queued, in which a cause comes before what it spoils.
    future: Future[Any]
    station: Station


class Item(NamedTuple):
    number: int
    label: str  # For messages.
    values: Values


@dataclass
class Flight:
    """An item on its way."""

    item: Item
    layouts: dict[str, Layout]
    scalars: dict[Station, dict[str, object]]
    ticks: int = 0
    buffers: dict[Station, dict[str, Buffer]] = field(default_factory=lambda: defaultdict(dict))
    operations: list[_Operation] = field(default_factory=list)
    reads: dict[str, Future[Array]] = field(default_factory=dict)


class Conveyor:
    def __init__(
        self,
        wiring: Wiring,
        placement: Mapping[Step, Device],
        kernels: Mapping[Device, Kernel],
        in_flight: int | None = None,
    ) -> None:
        self.wiring, self.placement = wiring, placement
        self.devices = list(kernels)
        self._stations = [
            Station(wiring, step, placement[step], kernels[placement[step]])
            for step in wiring.steps
        ]
        self._running_at: dict[int, list[Station]] = defaultdict(list)
        self._readers: dict[str, list[tuple[Station, str]]] = defaultdict(list)
        tick_of: dict[str, int] = {}
        for station in self._stations:
            earlier = [tick_of[each] for each in station.buffers_in.values() if each in tick_of]
            tick = max(earlier, default=-_TICKS_PER_HOP) + _TICKS_PER_HOP
            tick_of |= dict.fromkeys(station.step.outputs.values(), tick)
            self._running_at[tick].append(station)
            for name, buffer in station.buffers_in.items():
                self._readers[buffer].append((station, name))
        self._ticks = max(self._running_at) + 2
        self.capacity = in_flight or self._ticks + 1
        self.flights: deque[Flight] = deque()
        self._numbers = itertools.count()
        try:
            for station in self._stations:
                station.upload_constants()
        except BaseException:
            self.close()
            raise

    def admit(self, item: Mapping[str, object]) -> Values:
        """Its arrays are copied, since a caller may fill the same one with the next item."""
        if item.keys() != set(self.wiring.inputs):
            raise ArgumentError(
                f"it has {', '.join(map(repr, item)) or 'nothing'}, and the inputs are "
                f"{', '.join(map(repr, self.wiring.inputs))}"
            )
        return {
            name: self._own_copy(name, value) if name in self._readers else value
            for name, value in item.items()
        }

    def plan(self, item: Item) -> Flight:
        """Raises an ArgumentError if some step couldn't take the item. It queues nothing."""
        values = item.values
        layouts = {n: Layout(v.shape, v.dtype) for n, v in values.items() if n in self._readers}
        scalars = {station: station.lay_out(layouts, values) for station in self._stations}
        return Flight(item, layouts, scalars)

    def put(self, flight: Flight) -> None:
        self.flights.append(flight)
        self._tick()

    def awaited(self) -> Future[Any] | None:
        """What the oldest item still waits for, once all of it is queued."""
        oldest = self.flights[0]
        while oldest.ticks < self._ticks:
            self._tick()
        futures = (operation.future for operation in reversed(oldest.operations))
        return next((future for future in futures if not future.done()), None)

    def take(self) -> tuple[Flight, Values]:
        """The oldest item, which waits for nothing. If it has failed, it stays."""
        oldest = self.flights[0]
        for operation in oldest.operations:
            if operation.future.exception():
                raise self._first_failure(operation.number)
        outputs = self.wiring.outputs
        return self.flights.popleft(), {key: oldest.reads[outputs[key]].result() for key in outputs}

    def clear(self) -> None:
        """Drops what an earlier stream left, so that none of it can fail the next one's items."""
        futures = [each.future for flight in self.flights for each in flight.operations]
        if not all(future.done() for future in futures):
            for device in self.devices:
                with suppress(*LOST):  # The next item finds that out.
                    device.reset()
        for future in futures:
            future.exception()  # The devices refuse spoiled memory until a failure has been seen.
        while self.flights:
            flight = self.flights.popleft()
            for station in list(flight.buffers):
                _free(flight, station)

    def close(self) -> None:
        """Leaves the devices to their owner, with their memory free."""
        with suppress(IsofError):
            self.clear()
        for station in self._stations:
            for buffer in station.constants.values():
                buffer.free()

    def _own_copy(self, name: str, value: object) -> Array:
        array = as_array(value)
        layout = self.wiring.declared.get(name) or Layout(array.shape, device_dtype(array.dtype))
        try:
            check_fit(*layout, array.shape, array.dtype, "item")
        except ArgumentError as error:
            raise ArgumentError(f"{name}: {error}") from None
        return np.array(array, layout.dtype, order="C").reshape(layout.shape)

    def _tick(self) -> None:
        moving = [flight for flight in self.flights if flight.ticks < self._ticks]
        for flight in moving:
            for station in self._running_at.get(flight.ticks, ()):
                self._run(flight, station)
        for flight in moving:
            for station in self._running_at.get(flight.ticks - 1, ()):
                self._pass_on(flight, station)
        # Not sooner, or one of this tick's copies would get memory that a run still uses, and wait.
        for flight in moving:
            for station in self._running_at.get(flight.ticks - 1, ()):
                _free(flight, station)
            flight.ticks += 1

    def _run(self, flight: Flight, station: Station) -> None:
        buffers = flight.buffers[station]
        for name, buffer in station.buffers_in.items():
            if name not in buffers:
                target = self._allocate(flight, station, name, buffer)
                self._note(flight, station, target.write_async(flight.item.values[buffer]))
        for name, buffer in station.step.outputs.items():
            if name not in buffers:
                target = self._allocate(flight, station, name, buffer)
                if name in station.zeroed:
                    self._note(flight, station, target.write_async(bytes(target.nbytes)))
        run = station.kernel.start(**buffers, **station.constants, **flight.scalars[station])
        self._note(flight, station, run)

    def _pass_on(self, flight: Flight, station: Station) -> None:
        for name, buffer in station.step.outputs.items():
            made = flight.buffers[station][name].reshape(flight.layouts[buffer].shape)
            for reader, argument in self._readers.get(buffer, ()):
                target = self._allocate(flight, reader, argument, buffer)
                self._note(flight, station, made.copy_to_async(target))
            if buffer in self.wiring.outputs.values():
                flight.reads[buffer] = made.read_async()
                self._note(flight, station, flight.reads[buffer])

    def _allocate(self, flight: Flight, station: Station, argument: str, buffer: str) -> Buffer:
        try:
            allocated = station.device.allocate(*flight.layouts[buffer])
        except OutOfMemoryError as error:
            advice = ", or a lower in_flight" * (len(self.flights) > 1)
            place = f"{flight.item.label}, step {station.step.name}"
            raise OutOfMemoryError(f"{place}: {error}{advice}") from None
        flight.buffers[station][argument] = allocated
        return allocated

    def _note(self, flight: Flight, station: Station, future: Future[Any]) -> None:
        flight.operations.append(_Operation(next(self._numbers), future, station))

    def _first_failure(self, up_to: int) -> BaseException:
        """It may be a later item's, whose run was queued ahead of the oldest one's copy."""
        queued: Sequence[tuple[_Operation, str]] = sorted(
            (each, flight.item.label)
            for flight in self.flights
            for each in flight.operations
            if each.number <= up_to
        )
        (_, future, station), label = next(pair for pair in queued if pair[0].future.exception())
        error = future.exception()
        assert error
        if not isinstance(error, IsofError):
            return error
        text = str(error)
        if isinstance(error, KernelError):
            with suppress(IsofError):
                printed = one_line(station.kernel.output().rstrip().rpartition("\n")[2])
                text = text.partition("; kernel.output()")[0] + f" ({printed})" * bool(printed)
        return type(error)(f"{label}, step {station.step.name}: {text}")


def _free(flight: Flight, station: Station) -> None:
    for buffer in flight.buffers.pop(station).values():
        buffer.free()
