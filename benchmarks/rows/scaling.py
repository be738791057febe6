"""Whether a transfer's time is linear in its size, up to 4 GB and past it."""

from collections.abc import Callable

import isof

from .. import nodes, usage
from ..namespaces import Link
from ..payload import Payload
from ..results import GB, MB, Figure, Result
from ..rounds import Settings, alternate

_REFERENCE_BYTES = 256 * MB
_SIZES_GB = (1, 2, 4, 5)
# What counts as linear: the time per byte stays within this factor of the reference's.
_TOLERANCE = 1.25
# Fewer than elsewhere: these transfers are long enough to average out short disturbances.
_ROUNDS = 3


def linear_time(link: Link, settings: Settings) -> list[Result]:
    sizes_gb = _SIZES_GB[:1] if settings.quick else _SIZES_GB
    # Plain takes half as long, and the cipher's fixed cost per byte would only hide a growing one.
    with nodes.serve(link, plain=True) as node, node.open() as device:
        small = Payload(_REFERENCE_BYTES)
        reference = _warmed(small, small.allocate_on(device))
        return [_compare(link, device, size_gb, reference) for size_gb in sizes_gb]


def _compare(
    link: Link, device: isof.Device, size_gb: int, reference: Callable[[], float]
) -> Result:
    samples: dict[str, list[float]] = {"large": [], "reference": []}
    note = ""
    needed_gb = 2 * size_gb + 1
    if usage.available_bytes() < needed_gb * GB:
        note = f"needs {needed_gb} GB of free memory"
    else:
        payload = Payload(size_gb * GB)
        buffer = payload.allocate_on(device)
        samples = alternate({"large": _warmed(payload, buffer), "reference": reference}, _ROUNDS)
        buffer.free()
    return Result(
        f"{size_gb} GB write and read, plain, {link.name}",
        Figure(samples["large"], "s/GB", note),
        "≤",
        _TOLERANCE,
        Figure(samples["reference"], "s/GB", "ISOF at 256 MB"),
    )


def _warmed(payload: Payload, buffer: isof.Buffer) -> Callable[[], float]:
    """A function that gives the seconds per GB moved, with the node's pages already touched."""

    def seconds_per_gb() -> float:
        return sum(payload.write_and_read_s(buffer)) / (2 * payload.array.nbytes / GB)

    seconds_per_gb()
    return seconds_per_gb
