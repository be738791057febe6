"""Splits a model into stages that take about equally long."""

import itertools
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .._device.arrays import Array
from .cuts import best_cuts
from .cutter import Cutter
from .profiling import profile
from .sessions import Level, open_session, refusing
from .stages import MAX_STAGE_BYTES, Stage

_TRIES = 3
_TIMING_ROUNDS, _TIMING_S = 9, 1.0


@dataclass(frozen=True)
class Split:
    stages: list[Stage]
    seconds: list[float]  # On one thread of this host.


def split(
    name: str, whole: Stage, example: Mapping[str, Array], count: int, memory_bytes: int
) -> Split:
    with refusing(f"{name} fails on its example"):
        found = profile(whole.model, example)
    cutter = Cutter(found, whole)
    seconds, most_bytes = np.array(found.seconds) + 1e-7, min(memory_bytes, MAX_STAGE_BYTES)
    best, tried = None, []
    # A stage's own session lays tensors out anew, so its time isn't quite the sum of its parts'.
    for _ in range(_TRIES):
        cuts = best_cuts(seconds, cutter.crossing_s, cutter.weight_bytes, count, most_bytes)
        if cuts is None:
            raise cutter.why_not(name, count, most_bytes)
        if cuts in tried:
            break
        tried.append(cuts)
        spans = list(itertools.starmap(slice, itertools.pairwise(cuts)))
        stages = [cutter.stage(span) for span in spans]
        with refusing(f"a stage of {name} fails on its example"):
            timed = Split(stages, _time(stages, example))
        if not best or _largest_share(timed) < _largest_share(best):
            best = timed
        for span, measured in zip(spans, timed.seconds, strict=True):
            seconds[span] *= measured / seconds[span].sum()
    assert best
    return best


def _largest_share(timed: Split) -> float:
    """Unlike the time itself, it doesn't change with the host's load between two tries."""
    return max(timed.seconds) / sum(timed.seconds)


def _time(stages: Sequence[Stage], example: Mapping[str, Array]) -> list[float]:
    sessions = [open_session(stage.model, Level.ORT_ENABLE_ALL) for stage in stages]
    values, rounds = dict(example), list[list[float]]()
    while len(rounds) < 2 or (len(rounds) < _TIMING_ROUNDS and np.sum(rounds) < _TIMING_S):
        rounds.append([])
        for stage, session in zip(stages, sessions, strict=True):
            feed = {tensor.name: values[tensor.name] for tensor in stage.inputs}
            began = time.thread_time()
            made = session.run(None, feed)
            rounds[-1].append(max(time.thread_time() - began, 1e-7))
            values |= zip((tensor.name for tensor in stage.outputs), made, strict=True)
    return list(map(float, np.median(rounds[1:], axis=0)))
