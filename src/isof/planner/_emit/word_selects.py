"""Yosys may take the wrong bits from an array's word whose range is not like [7:0].

Its netlist shows neither that range nor the selection, so pyslang reads the source too.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ..._errors import DesignError
from ..._extras import needing_extra
from .netlist import MEMORY, module_name
from .yosys import Json

if TYPE_CHECKING:
    from .sources import Sources

_Name = tuple[str, str]  # Of a module, and of an array in it.


def check_word_selects(modules: Json, wires: Json, sources: "Sources", top: str) -> None:
    """`wires` has the modules before they were cleaned up, with a wire for each word of an array
    that didn't become a memory.
    """
    memories = {
        (module_name(key, module), _unscoped(name))
        for key, module in modules.items()
        for name, cell in module["cells"].items()
        if cell["type"] == MEMORY
    }
    lists = {
        (module_name(key, module), _unscoped(found[1]))
        for key, module in wires.items()
        for name in module["netnames"]
        if (found := re.fullmatch(r"(.+?)(\[-?\d+\])+", name))
    }
    if not (memories or lists):
        return
    for select, is_written in _selects(sources, top):
        array, ranges = select.getSymbolReference(), list(_ranges(select.value.type))
        name: _Name = array.declaringDefinition.name, _unscoped(array.name)
        ascends = any(each.left < each.right for each in ranges)
        is_odd = ascends or any(each.right for each in ranges)
        if (name in memories and is_written and ascends) or (
            name in lists and is_odd and not _is_fixed(select.value)
        ):
            raise DesignError(
                f"Yosys would select the wrong bits from a word of {array.name} in module "
                f"{name[0]}; declare the words as in [7:0], or use them whole"
            )


def _unscoped(name: str) -> str:
    return name.rpartition(".")[2]


def _ranges(word: Any) -> Iterator[Any]:
    while word.isPackedArray:
        yield word.fixedRange
        word = word.arrayElementType


def _is_fixed(word: Any) -> bool:
    while hasattr(word, "selector"):
        if word.selector.constant is None:
            return False
        word = word.value
    return True


def _selects(sources: "Sources", top: str) -> Iterator[tuple[Any, bool]]:
    """Each selection from an array's word, and again each that is assigned to."""
    with needing_extra("synthesis", "cutting a design with arrays"):
        import pyslang
        from pyslang import ast, parsing, syntax

    reading, building = parsing.PreprocessorOptions(), ast.CompilationOptions()
    reading.additionalIncludePaths = [sources.folder, *sources.includes]
    macros = {"SYNTHESIS": "1", "YOSYS": "1", **sources.defines}
    reading.predefines = [f"{name}={text}" for name, text in macros.items()]
    if not sources.is_system_verilog:
        reading.languageVersion = pyslang.LanguageVersion.v1364_2005
    building.flags = ast.CompilationFlags.AllowUseBeforeDeclare
    building.topModules = {top}
    building.paramOverrides = [f"{name}={value}" for name, value in sources.parameters.items()]
    options, manager = pyslang.Bag([reading, building]), pyslang.SourceManager()
    compilation = ast.Compilation(options)
    files = [str(path) for path in sources.files]
    compilation.addSyntaxTree(syntax.SyntaxTree.fromFiles(files, manager, options))
    selecting = (ast.ElementSelectExpression, ast.RangeSelectExpression)
    found = []

    def note(node: Any, is_written: bool = False) -> None:
        if isinstance(node, ast.AssignmentExpression):
            note(node.left, True)
        elif is_written and isinstance(node, ast.ConcatenationExpression):
            for operand in node.operands:
                note(operand, True)
        elif isinstance(node, selecting) and isinstance(word := node.value, selecting):
            if not word.value.type.isUnpackedArray:
                note(word, is_written)
            elif word.type.isPackedArray:
                found.append((node, is_written))

    for instance in compilation.getRoot().topInstances:
        instance.visit(note)
    yield from found  # A generator, so that the compilation outlives their use.
