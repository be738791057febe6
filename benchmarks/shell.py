"""Count the shell's cycles against libisof's host engines, and print a table. No board is used."""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from isof import IsofError
from isof._build.tools import program
from isof._image.image import built_file
from isof.gateware import Echo
from isof.gateware._board.ecp5 import VCO_MHZ
from isof.gateware._shell.ports import Shape
from isof.gateware._simulator.harness import line_bytes_per_cycle
from isof.gateware._simulator.models import HARNESS_SOURCES, kernel_model, shell_model
from isof.gateware._simulator.shelf import built_in
from isof.gateware._slot.socket import Socketed

from . import processes
from .errors import BenchmarkError
from .results import Figure, Result, gbps, markdown_table, microseconds

_ROOT = Path(__file__).resolve().parents[1]
_BUILD = _ROOT / "build" / "python"
# The preamble, Ethernet with its FCS, the gap, IPv4, UDP, and ISOF's header and tag.
_SEALED_OVERHEAD_BYTES = 8 + 18 + 12 + 20 + 8 + 36 + 16
_LOSS = 0.01
_MESSAGE_BYTES = 4096
# By where the output goes: the size of a box, and the bytes to send. All fit a board's memory.
_STREAMS = {"memory": (32 << 10, 224 << 10), "requester": (64 << 10, 1 << 20)}


@dataclass(frozen=True)
class Form:
    """Each round writes the memory and reads it back."""

    shape: Shape
    mtu: int
    rounds: int
    plain_gbps: float = 0  # The target.

    @property
    def megahertz(self) -> float:
        return self.shape.clock_mhz

    @property
    def line_gbps(self) -> int:
        return self.shape.line_gbps


FORMS = {
    32: Form(Shape(), 1500, 8),
    64: Form(Shape(64, 4 << 20, 8896, 3), 9000, 1, plain_gbps=9),
    512: Form(Shape(512, 4 << 20, 8896, 3), 9000, 4, plain_gbps=90),
}


def build_peer(folder: Path) -> Path:
    if not (_BUILD / "libisof.a").exists():
        raise BenchmarkError(f"{_BUILD} lacks libisof.a; run scripts/setup")
    headers = [_ROOT / "cpp", _BUILD / "generated", built_file("include"), HARNESS_SOURCES]
    peer = folder / "shell_peer"
    command = [*program("c++"), "-std=c++20", "-O2", *(f"-I{each}" for each in headers)]
    inputs = [_ROOT / "benchmarks" / "shell_peer.cpp", _BUILD / "libisof.a"]
    processes.run([*command, *inputs, "-o", peer, "-lcrypto", "-ldl"])
    return peer


def count_cycles(
    peer: Path, form: Form, mode: str, loss: float, size_bytes: int, rounds: int
) -> dict[str, float]:
    """The peer's counts over `rounds` checked writes and reads."""
    shape = form.shape
    models = shell_model(shape), built_in(shape).model
    line = form.megahertz, line_bytes_per_cycle(shape), form.mtu
    work = mode, loss, size_bytes, rounds
    counts: dict[str, float] = json.loads(processes.run([peer, *models, *map(str, line + work)]))
    return counts


def measure(peer: Path, form: Form, mode: str, loss: float = 0) -> dict[str, float]:
    """The peer's counts, and the goodput in Gbps under `write` and `read`."""
    shape = form.shape
    # A sealed byte takes the wide forms many more cycles.
    size_bytes = shape.memory_bytes if mode == "plain" else min(shape.memory_bytes, 1 << 20)
    rounds = form.rounds if size_bytes == shape.memory_bytes else 1
    counts = count_cycles(peer, form, mode, loss, size_bytes, rounds)
    for way in ("write", "read"):
        seconds = counts[f"{way}_cycles"] / form.megahertz / 1e6
        counts[way] = gbps(size_bytes * rounds, seconds)
    return counts


def allowed_by_headers(shape: Shape, payload_bytes: float) -> Figure:
    most = shape.line_gbps * payload_bytes / (payload_bytes + _SEALED_OVERHEAD_BYTES)
    return Figure([most], "Gbps", "the headers allow")


def stream_results(peer: Path) -> Iterator[Result]:
    """A board's shell with `Echo` in its slot, at each clock that it can be built for."""
    form = FORMS[32]
    shape = form.shape.with_rules()
    models = shell_model(shape), kernel_model(Socketed.of_component(shape, Echo(), "echo"), shape)
    for output, (box_bytes, size_bytes) in _STREAMS.items():
        for megahertz in VCO_MHZ:
            line = megahertz, line_bytes_per_cycle(shape) * form.megahertz / megahertz, form.mtu
            work = output, box_bytes, _MESSAGE_BYTES, size_bytes
            counts = json.loads(processes.run([peer, *models, *map(str, line + work)]))
            goodput = Figure([gbps(size_bytes, counts["cycles"] / megahertz / 1e6)], "Gbps")
            name = f"1G (32 bits, {megahertz:g} MHz), sealed stream, output to {output}"
            yield Result(
                name, goodput, "≥", 0.85, allowed_by_headers(shape, counts["payload_bytes"])
            )


def results(peer: Path, form: Form) -> Iterator[Result]:
    name = f"{form.line_gbps}G ({form.shape.data_bits} bits, {form.megahertz:g} MHz)"
    sealed = measure(peer, form, "sealed")
    mode = "plain" if form.plain_gbps else "sealed"
    lossless = measure(peer, form, mode) if form.plain_gbps else sealed
    lossy = measure(peer, form, mode, _LOSS)
    allowed = allowed_by_headers(form.shape, sealed["payload_bytes"])
    for way in ("write", "read"):
        full = Figure([lossless[way]], "Gbps")
        if form.plain_gbps:
            yield Result(f"{name}, plain {way}", full, "≥", form.plain_gbps)
            yield Result(f"{name}, sealed {way}", Figure([sealed[way]], "Gbps"), peer=allowed)
        else:
            yield Result(f"{name}, sealed {way}", full, "≥", 0.9, allowed)
        without_loss = Figure(full.samples, "Gbps", "no loss")
        work = f"{name}, {mode} {way}, 1% loss"
        yield Result(work, Figure([lossy[way]], "Gbps"), "≥", 0.95, without_loss)
    cycles = lossless["register_cycles"]
    latency = microseconds([cycles / form.megahertz / 1e6], f"{cycles} cycles")
    work = f"{name}, {mode} register read"
    yield Result(work, latency, "≤", 0.5) if form.line_gbps == 100 else Result(work, latency)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.shell", description=__doc__)
    parser.add_argument(
        "--data-bits",
        type=int,
        choices=FORMS,
        action="append",
        help="with neither option, all rows",
    )
    parser.add_argument("--streams", action="store_true", help="the streaming kernel's rows")
    asked = parser.parse_args()
    is_all = not asked.data_bits and not asked.streams
    widths = FORMS if is_all else asked.data_bits or ()
    try:
        with tempfile.TemporaryDirectory(prefix="isof-bench-") as folder:
            peer = build_peer(Path(folder))
            found = [each for bits in widths for each in results(peer, FORMS[bits])]
            found += stream_results(peer) if is_all or asked.streams else ()
    except (BenchmarkError, IsofError) as error:
        print(f"benchmarks.shell: {error}", file=sys.stderr)
        return 1
    print("Simulation, no FPGA. The clocks of the wide forms are assumptions.\n")
    print(markdown_table(found))
    return 0


if __name__ == "__main__":
    sys.exit(main())
