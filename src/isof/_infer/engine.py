"""A model on leased devices."""

import operator
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

from .._device.device import Device
from .._errors import ArgumentError
from .._flow.conveyor import Values
from .._flow.pipeline import Pipeline, check_iterable
from .._flow.spreading import Labelled
from .._flow.wiring import Wiring
from .._terminal import progress as show_progress
from .inputs import InputReader, label_of, naming
from .stages import Stage, frame_layout
from .tensors import frame_bytes, framed, unframed

# Errors wait for their turn among the results. After so many, the stream is drained to give them.
_MOST_WAITING = 256


class StageInfo(NamedTuple):
    """`seconds` is its time for one input, on one thread of this host, if that was measured."""

    name: str
    model_bytes: int
    seconds: float | None
    inputs: list[str]
    outputs: list[str]


class Engine:
    """From `Model.place`.

    An input is an array, a .npy file or a picture; for a model with several, a dict of those or a
    .npz file. A result is an array, or a dict of the model's several outputs.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        wiring: Wiring,
        stages: Sequence[Stage],
        seconds: Sequence[float] | None,
        reader: InputReader,
    ) -> None:
        self._pipeline, self._wiring = pipeline, wiring
        self._reader = reader
        self._calling = threading.Lock()
        taken = {t.name: t for stage in reversed(stages) for t in stage.inputs}
        made = {t.name: t for stage in stages for t in stage.outputs}
        self._is_framed = {name: not taken[name].layout for name in wiring.inputs}
        self._framed_outputs = [name for name in wiring.outputs if not made[name].layout]
        self.stages = [
            StageInfo(
                step.name,
                len(stage.model),
                seconds[number] if seconds else None,
                [tensor.name for tensor in stage.inputs],
                [tensor.name for tensor in stage.outputs],
            )
            for number, (step, stage) in enumerate(zip(wiring.given_steps, stages, strict=True))
        ]

    @property
    def devices(self) -> list[Device]:
        """For a split model, each stage's."""
        if len(self.stages) == 1:
            return self._pipeline.devices
        return [self._pipeline.placement[stage.name] for stage in self.stages]

    def __call__(self, item: object) -> Any:
        """The result of one input."""
        with self._calling:
            [result] = self.map([item], progress=False)
            return result

    def map(
        self, items: Iterable[object], *, return_errors: bool = False, progress: bool = True
    ) -> Generator[Any, None, None]:
        """Yield each input's result, in order.

        With `return_errors`, an input that can't be read or doesn't fit gives its ArgumentError in
        place of a result, and the others are still done.
        """
        check_iterable(items)
        return self._map(items, operator.length_hint(items) or None, return_errors, progress)

    def close(self) -> None:
        self._pipeline.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _map(
        self, items: Iterable[object], total: int | None, return_errors: bool, progress: bool
    ) -> Generator[Any, None, None]:
        with show_progress("inputs", total, is_wanted=progress) as advance:
            for result in self._results(items, return_errors):
                advance(1)
                yield result

    def _results(self, items: Iterable[object], return_errors: bool) -> Iterator[Any]:
        taken: deque[ArgumentError | None] = deque()
        numbered, has_more = enumerate(items), True

        def readable() -> Iterator[Labelled]:
            nonlocal has_more
            for index, item in numbered:
                try:
                    arrays = self._reader.read(item)
                except ArgumentError as error:
                    if not return_errors:
                        raise naming(item, index, error) from None
                    taken.append(naming(item, index, error))
                    if len(taken) >= _MOST_WAITING:
                        return
                    continue
                taken.append(None)
                yield (
                    label_of(item, index),
                    {
                        name: framed(arrays[name]) if is_framed else arrays[name]
                        for name, is_framed in self._is_framed.items()
                    },
                )
            has_more = False

        def errors_due() -> Iterator[ArgumentError | None]:
            while taken and taken[0]:
                yield taken.popleft()

        while has_more:
            try:
                for result in self._pipeline._stream(readable(), self._is_whole):
                    yield from errors_due()
                    taken.popleft()
                    result |= {name: unframed(result[name]) for name in self._framed_outputs}
                    yield result if len(result) > 1 else result.popitem()[1]
            except Exception:
                yield from errors_due()
                raise
            yield from errors_due()

    def _is_whole(self, result: Values) -> bool:
        sizes = {name: frame_bytes(result[name]) for name in self._framed_outputs}
        cut_short = [name for name in sizes if sizes[name] > result[name].size]
        for name in cut_short:
            buffer = self._wiring.outputs[name]
            # With some to spare, or outputs that keep growing would each be made twice.
            room = max(sizes[name] * 5 // 4, self._wiring.declared[buffer].nbytes)
            self._wiring.declared[buffer] = frame_layout(room)
        return not cut_short
