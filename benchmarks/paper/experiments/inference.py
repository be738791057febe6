"""Figure 7: ResNet-50 on one engine and on several, and SqueezeNet split over nodes."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import isof

from ... import nodes, pools, processes
from ...errors import BenchmarkError
from ...rounds import Settings, alternate
from ...rows.inference import Bench, Stream
from .. import quoted
from ..record import Line, Panel
from . import Options

_EXAMPLES = Path(__file__).resolve().parents[3] / "examples" / "infer"
_IN_PROCESS = "ONNX Runtime in process"


class Layout(NamedTuple):
    devices: int
    is_split: bool = False

    def __str__(self) -> str:
        if self.is_split:
            return f"Split over {self.devices} nodes"
        return f"{self.devices} engine{'s' * (self.devices > 1)}"


_ONE, _HALVES = Layout(1), Layout(2, is_split=True)
_RESNET = (_ONE, Layout(2), Layout(4), _HALVES)
_SQUEEZENET = (_ONE, _HALVES, Layout(3, is_split=True), Layout(4, is_split=True))
# Multiples of every count of engines, whose results come in waves.
_RESNET_PICTURES, _SQUEEZENET_PICTURES = 16, 96
_QUICK_DIVISOR = 2


def measure(options: Options) -> list[Panel]:
    resnet_file = _model_file("resnet50", options.models)
    squeezenet_file = _model_file("squeezenet", options.models)
    with pools.real() as served, ExitStack() as stack:
        for number in range(max(sum(each.devices for each in m) for m in (_RESNET, _SQUEEZENET))):
            stack.enter_context(served.node(f"node-{number}"))
        pool = stack.enter_context(isof.connect(served.issue()))
        resnet = _rates(resnet_file, pool, _RESNET, _RESNET_PICTURES, options.settings)
        squeezenet = _rates(
            squeezenet_file, pool, _SQUEEZENET, _SQUEEZENET_PICTURES, options.settings
        )

    pairs = zip(resnet[str(_HALVES)], resnet[str(_ONE)], strict=True)
    shares = [
        Line(f"{_HALVES}, of twice one engine", {"Share": [50 * two / one for two, one in pairs]}),
        quoted.line("Between nodes", {"Share": quoted.BETWEEN_NODES_THROUGHPUT_PERCENT}),
    ]
    return [
        _throughput("ResNet-50", resnet),
        Panel("ResNet-50's throughput between nodes", "%", shares, None),
        _throughput("SqueezeNet", squeezenet),
    ]


def _throughput(model: str, rates: dict[str, list[float]]) -> Panel:
    lines = [Line(name, {"Throughput": each}) for name, each in rates.items()]
    return Panel(f"{model} on the CPU", "pictures/s", lines, "bars")


def _model_file(name: str, folder: Path) -> Path:
    file = folder / f"{name}.onnx"
    if not file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        unfinished = file.with_suffix(".partial.onnx")
        processes.run([sys.executable, _EXAMPLES / f"{name}.py", unfinished])
        unfinished.rename(file)
    return file


def _rates(
    file: Path, pool: isof.Pool, layouts: tuple[Layout, ...], pictures: int, settings: Settings
) -> dict[str, list[float]]:
    bench, model = Bench(file, pool), isof.Model(file)
    count = pictures // _QUICK_DIVISOR if settings.quick else pictures
    with ExitStack() as stack:
        streams = {_IN_PROCESS: bench.in_process(1)}
        streams |= {str(each): stack.enter_context(_placed(model, pool, each)) for each in layouts}
        warm_up = max(each.devices for each in layouts)
        for stream in streams.values():
            bench.per_s(stream, warm_up)
        contenders = {name: partial(bench.per_s, each, count) for name, each in streams.items()}
        return alternate(contenders, settings.rounds)


@contextmanager
def _placed(model: isof.Model, pool: isof.Pool, layout: Layout) -> Iterator[Stream]:
    with model.place(
        pool, devices=layout.devices, split=layout.is_split, threads=1, path="network"
    ) as engine:
        nodes.require_network(engine.devices)
        used = len({device.node for device in engine.devices})
        if used != layout.devices:
            raise BenchmarkError(f"expected {model.path} on {layout.devices} nodes, got {used}")
        yield partial(engine.map, progress=False)
