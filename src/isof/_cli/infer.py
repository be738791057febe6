"""`isof infer`: an ONNX model on one device or across several."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import isof
from isof._cli.options import (
    JsonOption,
    LabelsOption,
    PathOption,
    PlainOption,
    PoolOption,
    describe_device,
    describe_path,
)
from isof._cli.output import counted, print_error, print_json, print_line
from isof._cli.requirements import OnNodeOption, SubnetOption, TimeoutOption, requirements
from isof._sizes import format_size

if TYPE_CHECKING:
    from isof._infer.engine import Engine

_WHAT_RUNS = "CPU inference, by ONNX Runtime"


def infer(
    model_file: Annotated[Path, typer.Argument(metavar="MODEL.onnx")],
    inputs: Annotated[
        list[str], typer.Argument(metavar="INPUT...", help="Pictures, or .npy or .npz files.")
    ],
    devices: Annotated[int, typer.Option(metavar="N", min=1, help="How many to use.")] = 1,
    split: Annotated[
        bool, typer.Option("--split", help="Give each device a stage, not the whole model.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the outputs, as .npy or .npz.")
    ] = None,
    classes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The classes' names, one on each line.")
    ] = None,
    normalize: Annotated[
        Literal["imagenet", "unit", "signed", "none"] | None,
        typer.Option(help="How a picture's values are scaled. Default: imagenet, for colour."),
    ] = None,
    threads: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="For each device. Default: its share.")
    ] = None,
    pool: PoolOption = None,
    node: OnNodeOption = None,
    labels: LabelsOption = None,
    subnet: SubnetOption = None,
    timeout: TimeoutOption = 60,
    plain: PlainOption = False,
    path: PathOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run an ONNX model on each input, on one device or across several.

    \b
        isof infer resnet50.onnx photos/*.jpg --devices 4
        isof infer squeezenet.onnx x.npy --devices 3 --split --out y.npy

    With no pool, the devices are private nodes on this host. An unreadable picture is reported and
    the others are done; the status is then 1.
    """
    from isof._cli.infer_results import Describer, saving
    from isof._infer.inputs import is_picture
    from isof._pool.connecting import connect_or_embed
    from isof._pool.pool import LeaseOptions

    model = isof.Model(model_file, normalization=normalize)
    describer = Describer(model, classes)
    example, _ = model._survey(inputs, split and devices > 1)
    scaling = model._reader.pictures().normalization if any(map(is_picture, inputs)) else None
    wanted = requirements(node, "software", labels, subnet, None)
    options = LeaseOptions(**wanted, timeout=timeout, path=path, protocol=None)
    reports: list[dict[str, object]] = []
    with (
        saving(out, model, inputs) as save,
        connect_or_embed(pool, devices, plain=plain) as chosen,
        model.place(
            chosen, devices=devices, split=split, example=example, threads=threads, **options
        ) as engine,
    ):
        if not as_json:
            _introduce(model_file, engine, scaling)
        began, done = time.perf_counter(), 0
        for name, result in zip(inputs, engine.map(inputs, return_errors=True), strict=True):
            if isinstance(result, isof.IsofError):
                save(name, None)
                print_error(str(result))
                reports.append({"input": name, "error": str(result)})
                continue
            outputs = result if isinstance(result, dict) else {model.outputs[0].name: result}
            describer.check(outputs)
            save(name, outputs)
            done += 1
            if as_json:
                reports.append({"input": name, "outputs": describer.as_json(outputs)})
            else:
                print_line(f"{name}: {describer.as_text(outputs)}")
        seconds = time.perf_counter() - began
        where = list(map(describe_device, engine.devices))
    if as_json:
        print_json(
            {
                "ran_as": _WHAT_RUNS,
                "devices": where,
                "stages": [stage._asdict() for stage in engine.stages],
                "normalization": scaling,
                "seconds": seconds,
                "results": reports,
            }
        )
    else:
        written = f"; wrote {out}" if out else ""
        print_line(f"{done} of {counted(len(inputs), 'input')} done in {seconds:.2f} s{written}")
    if done < len(inputs):
        raise typer.Exit(1)


def _introduce(model_file: Path, engine: "Engine", scaling: str | None) -> None:
    devices, stages = engine.devices, engine.stages
    manner = "split over" if len(stages) > 1 else "on"
    paths = " and ".join(sorted(set(map(describe_path, devices))))
    print_line(
        f"{model_file} {manner} {counted(len(devices), 'software device')} ({paths}): {_WHAT_RUNS}"
    )
    for stage, device in zip(stages, devices, strict=False):
        if stage.seconds:
            print_line(
                f"  {stage.name} on node {device.node}: {format_size(stage.model_bytes)}, "
                f"{1e3 * stage.seconds:.3g} ms on one thread here"
            )
    if scaling:
        print_line(f"pictures are normalized as {scaling}; --normalize changes that")
