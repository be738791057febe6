"""Figure 14: 8,192 X25519 exchanges on the CPU, on a node near and far, and on 64 RTL cores."""

import statistics
import tempfile
from functools import partial
from pathlib import Path

import isof

from ... import nodes
from ...errors import BenchmarkError
from ...namespaces import veth
from ...rounds import alternate
from ...rows.local import local_device
from ...rows.x25519 import COUNT, Exchanges, openssl_rate
from ...synthesis import TARGET_MHZ
from .. import quoted
from ..record import Line, Panel, Source
from . import Options

_CPU = "OpenSSL on one core, from its rate"
_BATCHES = COUNT // quoted.ECDH_CORES
_SIMULATED_BATCHES = 2
_RUN_LIMIT_S = 3600


def measure(options: Options) -> list[Panel]:
    timed = [
        Line(name, {"Time": [1e3 * each for each in seconds]})
        for name, seconds in _in_software_s(options.settings.rounds).items()
    ]
    batches = _BATCHES if options.all_batches else _SIMULATED_BATCHES
    return panels(timed, batches, _simulated_cycles(batches))


def panels(timed: list[Line], batches: int, cycles: int) -> list[Panel]:
    """`timed` has milliseconds, with the CPU's first. `cycles` is of the simulated `batches`."""
    factor = _BATCHES / batches
    rtl = f"{quoted.ECDH_CORES} RTL cores"
    counted = [(f"{batches * quoted.ECDH_CORES:,} exchanges, as run", cycles)]
    if factor != 1:
        counted.append((f"{COUNT:,} exchanges: that times {factor:g}", round(cycles * factor)))
    cycle_lines = [Line(name, {"Cycles": [each]}, Source.SIMULATION) for name, each in counted]
    rtl_ms = cycles * factor / TARGET_MHZ / 1e3
    times = [*timed, Line(f"{rtl}, if at {TARGET_MHZ} MHz", {"Time": [rtl_ms]}, Source.SIMULATION)]

    cpu_ms = statistics.median(timed[0].samples["Time"])
    speed_ups = [
        Line(line.name, {"Speed-up": [cpu_ms / each for each in line.samples["Time"]]}, line.source)
        for line in times[1:]
    ]
    speed_ups += [quoted.line(way, {"Speed-up": x}) for way, x in quoted.ECDH_SPEED_UPS.items()]
    return [
        Panel(f"{COUNT:,} exchanges", "ms", times, "log bars"),
        Panel("Against the host's own CPU", "", speed_ups, "log bars"),
        Panel(rtl, "", cycle_lines, None),
    ]


def _in_software_s(rounds: int) -> dict[str, list[float]]:
    exchanges = Exchanges(COUNT)
    with veth() as link, local_device(link) as near, nodes.serve(link) as node, node.open() as far:
        devices = {"Native kernel, local mode": near, "Native kernel, over the network": far}
        runs = {
            name: partial(exchanges.run_s, device, device.load("x25519"))
            for name, device in devices.items()
        }
        alternate(runs, 1)  # Warms the nodes' pages.
        return alternate({_CPU: lambda: COUNT / openssl_rate(), **runs}, rounds)


def _simulated_cycles(batches: int) -> int:
    with (
        tempfile.TemporaryDirectory(prefix="isof-bench-") as folder,
        isof.embedded(run_limit=_RUN_LIMIT_S) as pool,
    ):
        cores = {"cores": quoted.ECDH_CORES}
        image = isof.build(["isof.gateware:X25519"], Path(folder, "x25519.isof"), parameters=cores)
        with pool.lease() as device:
            kernel = device.load(image)
            Exchanges(batches * quoted.ECDH_CORES).run_s(device, kernel)
            if kernel.cycles is None:
                raise BenchmarkError("the RTL kernel counted no cycles")
            return kernel.cycles
