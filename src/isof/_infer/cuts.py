"""Cuts a sequence into stages so that the slowest is as fast as it can be."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def best_cuts(
    seconds: Floats, crossing_s: Floats, weight_bytes: Floats, stages: int, most_bytes: int
) -> list[int] | None:
    """Where each stage begins, and the end; or None if there is no way.

    `crossing_s[i]` is what a cut before element i costs the stage on either side, and infinite
    where there may be none.
    """
    time_until = np.concatenate([[0], np.cumsum(seconds)])
    bytes_until = np.concatenate([[0], np.cumsum(weight_bytes)])
    slowest = np.full((stages + 1, len(time_until)), np.inf)
    begins = np.zeros(slowest.shape, np.int64)
    slowest[0, 0] = 0
    for end in np.flatnonzero(np.isfinite(crossing_s[1:])) + 1:
        own = time_until[end] - time_until[:end] + crossing_s[:end] + crossing_s[end]
        own[bytes_until[end] - bytes_until[:end] > most_bytes] = np.inf
        ways = np.maximum(slowest[:-1, :end], own)
        slowest[1:, end], begins[1:, end] = ways.min(axis=1), ways.argmin(axis=1)
    if np.isinf(slowest[stages, -1]):
        return None
    cuts = [len(seconds)]
    for stage in range(stages, 0, -1):
        cuts.insert(0, int(begins[stage, cuts[0]]))
    return cuts
