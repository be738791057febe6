import itertools

import numpy as np
import pytest

from isof._infer.cuts import best_cuts


@pytest.mark.parametrize("seed", range(40))
def test_no_other_cuts_are_better(seed):
    dice = np.random.default_rng(seed)
    length, stages, most_bytes = dice.integers(1, 10), dice.integers(1, 5), dice.integers(8, 30)
    seconds, weights = dice.random(length), dice.integers(0, 9, length).astype(float)
    crossing = np.where(dice.random(length + 1) < 0.2, np.inf, dice.random(length + 1) / 2)
    crossing[[0, -1]] = 0

    def slowest(cuts):
        return max(
            seconds[a:b].sum() + crossing[a] + crossing[b]
            if a < b and weights[a:b].sum() <= most_bytes
            else np.inf
            for a, b in itertools.pairwise(cuts)
        )

    ways = itertools.combinations(range(1, length), stages - 1)
    best = min((slowest([0, *inner, length]) for inner in ways), default=np.inf)
    found = best_cuts(seconds, crossing, weights, stages, most_bytes)
    assert (slowest(found) if found else np.inf) == pytest.approx(best)
    assert not found or (len(found), found[0], found[-1]) == (stages + 1, 0, length)
