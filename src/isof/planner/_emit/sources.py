"""A design's Verilog files, and their elaboration by Yosys."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..._errors import ArgumentError, DesignError
from . import contents, marks, yosys
from .netlist import plain_name
from .refusals import check_modules, is_box
from .word_selects import check_word_selects
from .yosys import Json

SUFFIXES = (".v", ".sv")

# After these, Yosys would carry on with another design than the one that was written.
_FATAL_WARNINGS = r"conflicting drivers|river conflict|Identifier `[^']*\.[^']*' is implicitly"
_ELABORATING = (
    "tribuf -merge",
    "insbuf",  # So that a net with several drivers is reported by its own name.
    "check",
    "opt_expr -keepdc",
    "opt_clean",
)


@dataclass(frozen=True)
class Sources:
    """With absolute paths. Relative ones inside the files start from `folder`."""

    files: tuple[Path, ...]
    top: str | None
    parameters: Mapping[str, int]
    defines: Mapping[str, str]
    includes: tuple[Path, ...]
    folder: Path

    def __post_init__(self) -> None:
        if not self.files:
            raise ArgumentError("give at least one Verilog file")
        for path in self.files:
            if path.suffix not in SUFFIXES:
                raise DesignError(f"{path} is not Verilog: a .v or .sv file")
            if not path.is_file():
                raise DesignError(f"can't read {path}: there is no such file")
        for path in self.includes:
            if not path.is_dir():
                raise DesignError(f"can't include from {path}: there is no such folder")
        if self.top is not None and not re.fullmatch("[!-~]+", self.top):
            raise ArgumentError(f"{self.top!r} can't be a module's name")
        if self.parameters and self.top is None:
            raise ArgumentError("name the top module, whose parameters these are")
        for name in (*self.parameters, *self.defines):
            if not re.fullmatch(r"[A-Za-z_][\w$]*", name, re.ASCII):
                raise ArgumentError(f"{name!r} can't be the name of a parameter or a macro")
        for name, number in self.parameters.items():
            if type(number) is not int or abs(number) >= 1 << 31:
                raise ArgumentError(f"the parameter {name} is a 32-bit integer, not {number!r}")
        for name, text in self.defines.items():
            if not isinstance(text, str) or not text.isprintable() or text.endswith("\\"):
                raise ArgumentError(f"the macro {name} is one line of text, not {text!r}")

    @property
    def is_system_verilog(self) -> bool:
        return any(path.suffix == ".sv" for path in self.files)

    @property
    def macros(self) -> str:
        return "".join(f"`define {name} {text}\n" for name, text in self.defines.items())

    def instance_of(self, top: str) -> str:
        """The beginning of an instantiation."""
        values = ", ".join(f".{name}({value})" for name, value in self.parameters.items())
        return f"\\{top} " + (f" #({values})" if values else "")


def elaborate(sources: Sources, folder: Path) -> tuple[Json, str, str]:
    """Returns the modules, the top's key among them, and its name in the source."""
    frontend = ["verilog", "-defer", *["-sv"] * sources.is_system_verilog]
    for index, path in enumerate(sources.includes):
        link = f"include{index}"  # It keeps the user's path out of the command.
        (folder / link).symlink_to(os.path.relpath(path, folder.resolve()))
        frontend.append(f"-I{yosys.seen(folder)}/{link}")
    # An instance passes parameters with their signs, which Yosys's own option for them loses.
    wrapper = (
        f"module isof_top; (* keep *) {sources.instance_of(sources.top or '')} top(); endmodule"
    )
    first = folder / "first.v"
    first.write_text(sources.macros + (wrapper if sources.top else ""))
    finding = "-top isof_top" if sources.top else "-auto-top"
    wires, words = folder / "wires.json", folder / "words.json"
    steps = [
        f"hierarchy -check {finding}",
        "delete t:$print t:$check",
        contents.TAGGING,
        "proc -noopt",
        f"json -o {yosys.seen(wires)} w:* w:$* %d",  # Cleaning up would drop a constant z.
        *_ELABORATING,
        contents.listing(words),
        "memory_collect",
    ]
    log, dependencies = folder / "elaboration.log", folder / "dependencies"
    arguments = ["-l", yosys.seen(log), "-E", yosys.seen(dependencies), "-e", _FATAL_WARNINGS]
    files = first, *marks.unmarked(sources.files, [sources.folder, *sources.includes], folder)
    arguments += ["-f", " ".join(frontend), *map(yosys.seen, files)]
    try:
        modules = yosys.netlist_after(folder, steps, arguments)
    except DesignError as error:
        raise _reworded(error, log) from None
    marks.check_data(dependencies, sources.folder)
    contents.load_in_order(modules, words)
    declared = yosys.load(wires)
    check_modules(declared | {key: each for key, each in modules.items() if is_box(each)})
    key, name = _take_top(modules, sources)
    check_word_selects(modules, declared, sources, name)
    return modules, key, name


def _take_top(modules: Json, sources: Sources) -> tuple[str, str]:
    """Its key and its name. Removes the wrapper around it."""
    if sources.top:
        return modules.pop("isof_top")["cells"]["top"]["type"], sources.top
    for key, module in modules.items():
        if "top" in module["attributes"]:
            return key, plain_name(key)
    raise DesignError(f"{sources.files[0]} has no module")


def _reworded(error: DesignError, log: Path) -> DesignError:
    if "Multiple edge sensitive" in str(error):
        text = log.read_text(errors="replace")
        for module, name in re.findall(r"register for signal `\\?(\S+?)\.\\(.*?)' ", text)[-1:]:
            return DesignError(
                f"{name} in module {module} has several clocks, or both edges of one"
            )
    if found := re.search(r"Module `\\(\S+)' referenced in module `\\?(\S+)'", str(error)):
        if found[2] == "isof_top":
            return DesignError(f"there is no module {found[1]}")
        return DesignError(f"module {found[1]} is a black box; give its Verilog too")
    if found := re.search(r"conflicting drivers for (\S+?)\.\\(.*):", str(error)):
        return DesignError(
            f"{found[2]} in module {found[1]} has several drivers, as a tri-state bus would"
        )
    if found := re.search(r"Identifier `\\(\S+)' is implicitly", str(error)):
        return DesignError(f"{found[1]} is a hierarchical name; pass the signal through ports")
    return error
