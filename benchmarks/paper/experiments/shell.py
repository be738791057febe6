"""Table 5 again, on the gateware shell's 100G form, at the sizes that its memory holds."""

import tempfile
from pathlib import Path

from ... import shell
from ...rows.patterns import OPERATIONS
from ...sizes import SIZES
from .. import quoted
from ..record import Line, Panel, Source
from . import Options

_FORM = shell.FORMS[512]
_MODES = ("sealed", "plain")


def measure(options: Options) -> list[Panel]:
    fitting = [size for size in SIZES if size.size_bytes <= _FORM.shape.memory_bytes]
    with tempfile.TemporaryDirectory(prefix="isof-bench-") as folder:
        peer = shell.build_peer(Path(folder))
        counts = {
            (mode, size): shell.count_cycles(peer, _FORM, mode, 0, size.size_bytes, rounds=1)
            for mode in _MODES
            for size in fitting
        }

    def line(mode: str, operation: str) -> Line:
        samples = {
            size.name: [counts[mode, size][f"{operation}_cycles"] / _FORM.megahertz]
            for size in fitting
        }
        return Line(f"{mode.capitalize()}, {_FORM.megahertz:g} MHz", samples, Source.SIMULATION)

    return [
        Panel(
            f"A {operation} on the 100G shell",
            "µs",
            [*(line(mode, operation) for mode in _MODES), quoted.table_5(operation, len(fitting))],
            "log curves",
        )
        for operation in OPERATIONS
    ]
