"""`isof build`: make an image, here or on a node."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated

import typer

import isof
from isof._cli.inspect import image_report
from isof._cli.options import (
    DeviceChoice,
    JsonOption,
    KeyFileOption,
    NodeOption,
    PoolOption,
    refuse_given,
)
from isof._cli.output import print_json, print_line
from isof._cli.pool_access import is_embedded, is_served
from isof._sizes import format_size
from isof._terminal import progress


def build(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...", help="In any order.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="IMAGE", help="The file to write.")],
    top: Annotated[
        str | None, typer.Option("--top", metavar="MODULE", help="Default: the only candidate.")
    ] = None,
    includes: Annotated[
        list[Path] | None, typer.Option("--include", "-I", metavar="DIR", help="An include folder.")
    ] = None,
    defines: Annotated[
        list[str] | None, typer.Option("--define", "-D", metavar="NAME[=VALUE]", help="A macro.")
    ] = None,
    parameters: Annotated[
        list[str] | None,
        typer.Option(
            "--parameter",
            "-G",
            metavar="NAME=VALUE",
            help="A parameter of the top module, or of the component's constructor.",
        ),
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Of the image and its new kernel.")
    ] = None,
    part: Annotated[
        str | None, typer.Option("--part", metavar="PART", help="The FPGA that a .bin is for.")
    ] = None,
    partial: Annotated[bool, typer.Option("--partial", help="The .bin is partial.")] = False,
    region: Annotated[
        str | None, typer.Option("--region", metavar="NAME", help="A partial bitstream's region.")
    ] = None,
    no_sources: Annotated[
        bool, typer.Option("--no-sources", help="Leave the RTL out, and keep only its model.")
    ] = False,
    remote: Annotated[
        bool, typer.Option("--remote", help="Build on a node that has the tools.")
    ] = False,
    pool: PoolOption = None,
    node: NodeOption = None,
    key_file: KeyFileOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make an image from a kernel's sources.

    \b
        isof build hdl/*.sv kernel.xml --out vadd.isof
        isof build kernel.toml --out vadd.isof

    A source is Verilog or SystemVerilog, an Amaranth component (file.py:Name or
    package.module:Name), C or C++, a .bit or .bin bitstream, a memory file, or an image to merge.
    A Vitis kernel.xml, a TOML file or both describe the kernel's arguments.
    """
    from isof._build.api import build_and_save, check_output
    from isof._build.plan import make_plan

    if not remote:
        refuse_given({"--pool": pool, "--node": node, "--key-file": key_file}, "it needs --remote")
    elif node is None and is_embedded(pool):
        raise typer.BadParameter(
            "it needs --pool ACCESS_FILE, ISOF_POOL, or --node with --key-file",
            param_hint="--remote",
        )
    plan = make_plan(
        sources,
        top=top,
        includes=includes or (),
        defines=dict(_assignment(text, "--define", default="1") for text in defines or ()),
        parameters=dict(_assignment(text, "--parameter") for text in parameters or ()),
        name=name,
        part=part,
        partial=partial,
        region=region,
        keep_sources=not no_sources,
    )
    check_output(out)
    builder = _lease(pool, node, key_file, plan.toolchain) if remote else nullcontext()
    try:
        with progress(f"building {out}"), builder as device:
            built = build_and_save(plan, out, device)
            where = device.node if device else None
    except isof.BuildError as error:
        if as_json:
            print_json({"error": str(error), "log": error.log})
        else:
            _print_log(error.log.removesuffix(f"{error}\n"))
        raise
    manifest, size_bytes = built.image.manifest, len(built.image.content)
    if as_json:
        report = image_report(manifest, built.image.digest, size_bytes)
        print_json({"file": str(out), **report, "node": where, "log": built.log})
        return
    _print_log(built.log)
    kernels = ", ".join(kernel.name for kernel in manifest.kernels)
    kinds = ", ".join(dict.fromkeys(payload.kind for payload in manifest.payloads))
    on_node = f", built on node {where}" if where else ""
    print_line(f"wrote {out}: {kernels} ({kinds}; {format_size(size_bytes)}){on_node}")


def _assignment(text: str, option: str, default: str | None = None) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if equals:
        return name, value
    if default is None:
        raise typer.BadParameter(f"expected NAME=VALUE, got {text!r}", param_hint=option)
    return name, default


@contextmanager
def _lease(
    pool: Path | None, node: str | None, key_file: Path | None, toolchain: str | None
) -> Iterator[isof.Device]:
    choice = DeviceChoice(node, key_file, False, None, None, pool, None)
    if key_file is None and is_served(pool):
        labels = {f"builds-{toolchain}": "yes"} if toolchain else None
        with isof.connect(pool) as served:
            yield served.lease(node=node, labels=labels)
    else:
        with choice.open() as device:
            yield device


def _print_log(log: str) -> None:
    for line in log.splitlines():
        print_line(line.expandtabs())
