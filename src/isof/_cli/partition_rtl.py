"""`isof partition --emit`: write Verilog for each FPGA."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from isof._cli.output import counted, print_json, print_line, print_table
from isof._terminal import progress

if TYPE_CHECKING:
    from isof.planner import Topology


def _option(metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="Verilog")


EmitOption = Annotated[Path | None, _option("DIR", "Write each FPGA's Verilog and a test bench.")]
ParameterOption = Annotated[
    list[str] | None, _option("NAME=N", "A parameter of --top.", "--parameter", "-G")
]
DefineOption = Annotated[list[str] | None, _option("NAME[=TEXT]", "A macro.", "--define", "-D")]
IncludeOption = Annotated[
    list[Path] | None, _option("DIR", "A folder of included files.", "--include", "-I")
]
FamilyOption = Annotated[
    Literal["ecp5", "ice40", "xilinx", "none"] | None,
    _option(None, "Synthesize for it, to see that the parts fit. Default: ecp5."),
]
LinkMhzOption = Annotated[float | None, _option("MHZ", "The links' clock. Default: 100.")]
LevelNsOption = Annotated[float | None, _option("NS", "A LUT's delay, with its wire. Default: 1.")]


def cut(
    paths: list[Path],
    folder: Path,
    topology: "Topology",
    top: str | None,
    reading: dict[str, Any],
    options: dict[str, Any],
    as_json: bool,
) -> None:
    from isof import planner
    from isof.planner._emit.folder import earlier_files
    from isof.planner._emit.placing import capacities_of

    # These fail now, rather than after minutes of synthesis.
    capacities_of(topology)
    if {path.resolve() for path in earlier_files(folder)} & {path.resolve() for path in paths}:
        raise typer.BadParameter("the design itself would be overwritten", param_hint="--emit")

    macros = (term.partition("=") for term in reading["define"] or ())
    with progress("reading the design"):
        design = planner.read_rtl(
            paths,
            top=top,
            parameters=dict(map(_parameter, reading["parameter"] or ())),
            defines={name: text if equals else "1" for name, equals, text in macros},
            includes=reading["include"] or (),
            family=None if reading["family"] == "none" else reading["family"] or "ecp5",
        )
    with progress(f"cutting {design.name}"):
        result = planner.cut_rtl(design, topology, **options)
    report = result.report | {"out": str(folder), "bench": result.save(folder)}
    (print_json if as_json else _print_summary)(report)


def _parameter(term: str) -> tuple[str, int]:
    name, _, value = term.partition("=")
    try:
        return name, int(value, 0)
    except ValueError:
        raise typer.BadParameter(
            f"expected NAME=INTEGER, not {term!r:.40}", param_hint="--parameter"
        ) from None


def _print_summary(report: dict[str, Any]) -> None:
    print_line(
        f"{report['design']} on {report['topology']}: a design clock of {report['clock_mhz']:.4g} "
        f"MHz, with {counted(report['slots'], 'slot')} in a cycle"
    )
    rows = [
        [
            fpga["name"],
            *(
                f"{used:,}" + ("" if has is None else f" of {has:,}")
                for used, has in zip(fpga["usage"].values(), fpga["capacity"].values(), strict=True)
            ),
        ]
        for fpga in report["fpgas"]
    ]
    print_table(["FPGA", *report["usage"]], rows, numeric=True)
    names, keys = [fpga["name"] for fpga in report["fpgas"]], ("bits", "wires", "ratio")
    rows = [
        [f"{names[link['from']]} to {names[link['to']]}", *(f"{link[key]:,}" for key in keys)]
        for link in report["links"]
    ]
    if rows:
        print_table(["link", *keys], rows, numeric=True)
    origin = f"from {report['synthesis']}" if report["synthesis"] else "estimates, not synthesized"
    print_line(f"The resources are {origin}. The clock assumes {'; '.join(report['assumed'])}.")
    print_line(f"Wrote {report['out']}. To test it, run: {shlex.join(report['bench'])}")
