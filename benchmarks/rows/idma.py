"""iDMA in UDP and on raw Ethernet, beside iRDMA on the same link."""

from collections.abc import Callable
from functools import partial

import isof

from .. import nodes
from ..namespaces import Link
from ..payload import Payload
from ..results import MB, Figure, Findings, Result, gbps
from ..rounds import Settings, alternate
from .latency import REGISTER, median_s

_SIZE_BYTES = 256 * MB
_UNITS = {"256 MB write": "Gbps", "256 MB read": "Gbps", "Register read": "µs"}


def beside_irdma(link: Link, settings: Settings) -> Findings:
    payload = Payload(_SIZE_BYTES)
    with (
        nodes.serve(link, slots=3, ethernet=True) as node,
        node.open("irdma") as irdma,
        node.open("idma") as in_udp,
        node.on_ethernet().open("idma") as on_ethernet,
    ):
        forms = {"iDMA in UDP": in_udp, "iDMA on raw Ethernet": on_ethernet}
        devices = {"iRDMA": irdma, **forms}
        contenders = {name: _turn(device, payload) for name, device in devices.items()}
        rounds = alternate(contenders, settings.rounds)
        counters = {name: device.counters() for name, device in forms.items()}
    return [
        Result(
            f"{work}, {form}, sealed, {link.name}",
            Figure([turn[index] for turn in rounds[form]], unit),
            peer=Figure([turn[index] for turn in rounds["iRDMA"]], unit, "iRDMA"),
            details={"counters": counters[form]},
        )
        for form in forms
        for index, (work, unit) in enumerate(_UNITS.items())
    ]


def _turn(device: isof.Device, payload: Payload) -> Callable[[], tuple[float, float, float]]:
    device.load("add_one")
    buffer = payload.allocate_on(device)
    payload.write_s(buffer)  # Warms the node's pages.

    def turn() -> tuple[float, float, float]:
        write_s, read_s = payload.write_and_read_s(buffer)
        register_s = median_s(partial(device.registers.read, REGISTER))
        return gbps(_SIZE_BYTES, write_s), gbps(_SIZE_BYTES, read_s), register_s * 1e6

    return turn
