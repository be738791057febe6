"""The clock as an objective: partition again, with more weight on what made the schedule long."""

import numpy as np
from numpy.typing import NDArray

from .links import Links
from .placing import Placer, Plan

_QUICK_ROUNDS, _ROUNDS = 8, 24
_SHARPNESS = 8  # The power of its urgency that counts for a net.
_MEMORY = 0.8  # What a round keeps of the pressure from earlier ones.
_SHARES = (0.1, 0.02, 0.5)  # A net has only a share of the blame for its path, and we try several.


def quickened(placer: Placer, plan: Plan, links: Links, *, is_quick: bool) -> Plan:
    """Never slower than `plan`: each round is judged by its real schedule."""
    if not plan.schedule.words:
        return plan
    best, widths = plan, placer.design.weights
    # On an urgent path, a hop takes as long as sending so many bits does.
    hop_bits = np.mean([links.wires[link] * links.arrival(link, 1) for link in links.wires])
    urgency, crowding = np.zeros((2, len(widths)))
    for turn in range(_QUICK_ROUNDS if is_quick else _ROUNDS):
        urgency = _MEMORY * urgency + _urgency(plan)
        crowding = _MEMORY * crowding + _crowding(plan)
        weights = widths * (1 + crowding) + _SHARES[turn % len(_SHARES)] * hop_bits * urgency
        # A schedule is as long as its worst route, which a sum of weights hardly sees.
        hop_limit = _most_hops(best, links) - 1 if turn % 4 == 3 else None
        plan = placer.reweighted(weights, "steiner" if turn % 2 else "hops", hop_limit) or best
        if plan.schedule.slots < best.schedule.slots and placer.is_legal(plan):
            best = plan
        if not best.schedule.words:
            break
    return best


def _urgency(plan: Plan) -> NDArray[np.float64]:
    """Of uncut nets too, or the cut would only move along the same path."""
    urgency = plan.schedule.urgency
    return np.array([max(map(urgency.__getitem__, net)) ** _SHARPNESS for net in plan.circuit.nets])


def _crowding(plan: Plan) -> NDArray[np.float64]:
    """The share of the cycle for which each net's busiest link is busy."""
    busy: dict[int, int] = {}
    for words in plan.schedule.words.values():
        for bit in (bit for word in words.values() for bit in word):
            busy[bit] = max(busy.get(bit, 0), len(words))
    slots = [max(busy.get(bit, 0) for bit in net) for net in plan.circuit.nets]
    return np.array([count / plan.schedule.slots for count in slots])


def _most_hops(plan: Plan, links: Links) -> int:
    design = plan.circuit.design
    fpgas = np.array(plan.fpgas)[design.pins]
    drivers = np.repeat(fpgas[design.net_starts[:-1]], np.diff(design.net_starts))
    return int(links.topology.distances[drivers, fpgas].max())
