"""A Verilog design, read, checked and sized."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from ..._errors import ArgumentError, DesignError
from .._cells import Usage
from . import yosys
from .contents import keep_first_words, mark_first_words
from .equal_modules import without_copies
from .flatten import flatten
from .logic import write_logic
from .netlist import MEMORY, Modules, parse, port_types
from .refusals import Clocking, check_cells
from .resources import COMMANDS, Family, estimate, share_out, synthesize, total
from .sources import Sources, elaborate
from .timing import Summary, summarize

_Path = str | PathLike[str]

# Nothing here may give an uninitialized register a value, as `opt_dff` would if it saw them all.
_SIMPLIFYING = (
    "opt_clean",
    "async2sync",
    "opt_merge -keepdc",
    "opt_muxtree",
    "opt_reduce",
    "opt_expr -keepdc",
    "wreduce -keepdc t:$dff t:$sdff %u %n",
    "opt_clean",
    # A block RAM's register must stay with it, so it becomes a part of the read port.
    f"opt_dff -keepdc t:{MEMORY} %co8:+{MEMORY},$mux,$pmux,$dff[RD_DATA,A,B,Y,D] t:$dff %i",
    "opt_clean",
    "memory_dff",
    "dffunmap",
    "opt_clean",
)


@dataclass(frozen=True, eq=False)
class Rtl:
    """What `read_rtl` returns. The `usage` is from synthesis for the `family`, or estimated."""

    name: str
    family: Family | None
    usage: Usage
    sources: Sources = field(repr=False)
    clocking: Clocking = field(repr=False)
    modules: Modules = field(repr=False)
    top: str = field(repr=False)
    summaries: Mapping[str, Summary] = field(repr=False)
    port_types: Mapping[str, str] = field(repr=False)

    @property
    def prefix(self) -> str:
        """Of the names of all modules that are written."""
        return _prefix(self.name)


def read_rtl(
    files: _Path | Iterable[_Path],
    *,
    top: str | None = None,
    parameters: Mapping[str, int] | None = None,
    defines: Mapping[str, str] | None = None,
    includes: Iterable[_Path] = (),
    family: Family | None = "ecp5",
) -> Rtl:
    """Read a synchronous design with one clock, or raise DesignError with the signal at fault."""
    if family is not None and family not in COMMANDS:
        raise ArgumentError(f"the family is one of {', '.join(COMMANDS)}, not {family!r}")
    sources = Sources(
        _absolute(files),
        top,
        dict(parameters or {}),
        dict(defines or {}),
        _absolute(includes),
        Path.cwd(),
    )
    with yosys.scratch() as folder:
        netlist, key, name = elaborate(sources, folder)
        if not (modules := parse(netlist))[key].outputs:
            raise DesignError(f"module {name} has no outputs; is it the top?")
        clocking = check_cells(flatten(modules, key, lambda _: True))
        types = port_types(netlist[key])
        netlist = without_copies(netlist, key)
        mark_first_words(netlist)
        reading = yosys.store(folder / "checked.json", netlist)
        simplified = yosys.netlist_after(folder, [reading, *_SIMPLIFYING])
        keep_first_words(simplified)
        modules = _renamed(parse({key: simplified[key] for key in netlist}), _prefix(name))
        key = list(modules)[-1]
        summaries = summarize(modules, key)
        usage = _size(modules, key, family, folder)
    return Rtl(name, family, usage, sources, clocking, modules, key, summaries, types)


def _absolute(paths: _Path | Iterable[_Path]) -> tuple[Path, ...]:
    each = [paths] if isinstance(paths, str | PathLike) else paths
    return tuple(dict.fromkeys(Path(path).absolute() for path in each))


def _prefix(name: str) -> str:
    return f"isof_{_identifier(name)}"


def _identifier(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII)[-40:]


def _renamed(modules: Modules, prefix: str) -> Modules:
    """So that the test bench can hold them beside the source's."""
    keys = {
        key: f"{prefix}_{number}_{_identifier(module.name)}"
        for number, (key, module) in enumerate(modules.items())
    }
    for cell in (cell for module in modules.values() for cell in module.cells):
        if cell.is_instance:
            cell.kind = keys[cell.kind]
    return {keys[key]: module for key, module in modules.items()}


def _size(modules: Modules, top: str, family: Family | None, folder: Path) -> Usage:
    """Sets each cell's usage. A module comes after those that it contains."""
    measured: dict[str, Usage] = {}
    if family:
        texts = write_logic(folder, modules, {"all": list(modules)})
        measured, _ = synthesize(folder, texts.values(), [top], family)
    whole: dict[str, Usage] = {}
    for key, module in modules.items():
        for cell in module.cells:
            cell.usage = whole[cell.kind] if cell.is_instance else estimate(cell)
        if key in measured:
            share_out(module, measured[key])
        whole[key] = total(cell.usage for cell in module.cells)
    return whole[top]
