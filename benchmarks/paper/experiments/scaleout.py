"""The text's time to add computing units."""

from ... import pools
from ...rows import scaling_out
from .. import quoted
from ..record import Line, Panel
from . import Options


def measure(options: Options) -> list[Panel]:
    with pools.real() as served:
        results = scaling_out.one_more_node(served, options.settings)
    results += scaling_out.whole_box(options.settings)
    lines = [Line(result.work, {"Time": list(result.isof.samples)}) for result in results]
    lines.append(quoted.line("Scaling out computing units", {"Time": quoted.SCALE_OUT_S}))
    return [Panel("Scale-out time", "s", lines, "bars")]
