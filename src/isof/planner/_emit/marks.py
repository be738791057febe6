"""Files that begin with a byte-order mark, as Windows saves them. Yosys knows of none."""

import codecs
import re
from collections.abc import Sequence
from pathlib import Path

from ..._build import scan
from ..._build.files import encode, read_text
from ..._errors import BuildError, DesignError
from . import yosys

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_INCLUDE = re.compile(r'(`include\s*)"([^"\n]+)"')


def unmarked(files: Sequence[Path], includes: Sequence[Path], folder: Path) -> Sequence[Path]:
    """The files or, if any of them or of their headers is marked, copies in the `folder`."""
    try:
        paths = scan.verilog_files(files, includes)
    except BuildError as error:
        raise DesignError(str(error)) from None
    if not any(map(_is_marked, paths)):
        return files
    copies = {path.resolve(): folder / f"copy{index}.v" for index, path in enumerate(paths)}
    for path in paths:
        text = _including(copies, read_text(path), [path.parent, *includes])
        # Under its own name, for messages and for the files that lie beside it.
        named = f'`file_push "{yosys.seen(path)}"\n{text}\n`file_pop\n'
        copies[path.resolve()].write_bytes(encode(named))
    return [copies[path.resolve()] for path in files]


def check_data(dependencies: Path, folder: Path) -> None:
    """Of the files that Yosys read, only those of $readmemh can still be marked."""
    listed = dependencies.read_text(errors="surrogateescape").partition(": ")[2]
    for name in re.findall(r"(?:\\ |\S)+", listed):
        path = folder / yosys.unseen(name.replace("\\ ", " "))
        if path.is_file() and _is_marked(path):
            raise DesignError(
                f"{path} begins with a byte-order mark, which would be read as data; "
                "save it as ASCII"
            )


def _is_marked(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(3).startswith(_MARKS)


def _including(copies: dict[Path, Path], text: str, folders: Sequence[Path]) -> str:
    def redirected(include: re.Match[str]) -> str:
        found = scan.find(include[2], folders)
        copy = found and copies.get(found.resolve())
        return f'{include[1]}"{yosys.seen(copy)}"' if copy else include[0]

    return _INCLUDE.sub(redirected, text)
