"""Goodput under random loss, beside its own without loss and beside the peers'."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import isof

from .. import nodes, peer_goodput
from ..payload import Payload
from ..results import MB, Curves, Figure, Findings, Result, gbps
from ..rig import NO_LOSS, Loss, RandomLoss, Rig
from ..rounds import Settings, alternate

_SIZE_BYTES = 256 * MB
_OPERATIONS = ("write", "read")
_LEAST_KEPT = {RandomLoss(1): 0.9, RandomLoss(2): 0.85, RandomLoss(10): 0.7}
_LOSSES = (NO_LOSS, *_LEAST_KEPT)
_AHEAD_AT = (RandomLoss(1), RandomLoss(10))

# What one turn measured: Gbps, by the name of its line.
_Turn = Callable[[Loss], dict[str, float]]


def plain(rig: Rig, settings: Settings) -> Findings:
    return _beside_lossless(rig, settings, "plain")


def sealed(rig: Rig, settings: Settings) -> Findings:
    return _beside_lossless(rig, settings, "sealed")


def beside_peers(rig: Rig, settings: Settings) -> Findings:
    payload = Payload(_SIZE_BYTES)
    with ExitStack() as stack:
        modes = ("plain", "sealed")
        turns = [_ours(rig, _open(rig, mode, stack), payload, mode) for mode in modes]
        peers = peer_goodput.open_all(rig, settings, _SIZE_BYTES, stack)
        turns += [partial(_named, name, peer) for name, peer in peers.items()]
        figure = _measure(turns, settings.rounds)

    names = [_line(operation, mode) for mode in modes for operation in _OPERATIONS]
    curves = Curves(
        "goodput",
        "256 MB, MTU 1500",
        {str(loss): loss.percent for loss in _LOSSES},
        {name: [figure(name, loss) for loss in _LOSSES] for name in (*names, *peer_goodput.NAMES)},
    )
    results = []
    for loss in _AHEAD_AT:
        best = max(peers, key=lambda name: figure(name, loss).median or 0)
        label = f"{best}, the best of {len(peers)}"
        results += [
            Result(
                f"256 MB {operation}, plain, {loss}",
                figure(_line(operation, "plain"), loss),
                ">",
                1,
                Figure(figure(best, loss).samples, "Gbps", label),
            )
            for operation in _OPERATIONS
        ]
    return [*results, curves]


def _beside_lossless(rig: Rig, settings: Settings, mode: str) -> Findings:
    with ExitStack() as stack:
        device = _open(rig, mode, stack)
        # These targets leave less room than one round's noise, and a round is short.
        figure = _measure([_ours(rig, device, Payload(_SIZE_BYTES), mode)], 4 * settings.rounds)
        details = {"counters": device.counters()}
    return [
        Result(
            f"256 MB {operation}, {mode}, {loss}",
            figure(_line(operation, mode), loss),
            "≥",
            least_kept,
            Figure(figure(_line(operation, mode), NO_LOSS).samples, "Gbps", "ISOF, no loss"),
            details,
        )
        for operation in _OPERATIONS
        for loss, least_kept in _LEAST_KEPT.items()
    ]


def _measure(turns: list[_Turn], rounds: int) -> Callable[[str, Loss], Figure]:
    """Every round gives each contender a turn under each loss."""
    contenders = {(loss, turn): partial(turn, loss) for loss in _LOSSES for turn in turns}
    measured = alternate(contenders, rounds)

    def figure(name: str, loss: Loss) -> Figure:
        under_loss = [each for key, own in measured.items() if key[0] == loss for each in own]
        return Figure([each[name] for each in under_loss if name in each], "Gbps")

    return figure


def _open(rig: Rig, mode: str, stack: ExitStack) -> isof.Device:
    node = stack.enter_context(nodes.serve(rig.link, plain=mode == "plain"))
    return stack.enter_context(node.open())


def _ours(rig: Rig, device: isof.Device, payload: Payload, mode: str) -> _Turn:
    buffer = payload.allocate_on(device)
    payload.write_and_read_s(buffer)  # Warms the node's pages.

    def turn(loss: Loss) -> dict[str, float]:
        with rig.losing(loss):
            seconds = payload.write_and_read_s(buffer)
        return {
            _line(operation, mode): gbps(_SIZE_BYTES, each)
            for operation, each in zip(_OPERATIONS, seconds, strict=True)
        }

    return turn


def _named(name: str, peer: Callable[[Loss], float], loss: Loss) -> dict[str, float]:
    return {name: peer(loss)}


def _line(operation: str, mode: str) -> str:
    return f"ISOF {operation}, {mode}"
