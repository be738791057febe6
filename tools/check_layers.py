"""Check that Python imports and C++ includes point down only. Usage: check_layers.py [ROOT]"""

import ast
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

Layers = Sequence[tuple[str, ...]]

# Low to high. Names on one line are peers: neither may use the other.
PYTHON_LAYERS: Layers = (
    ("_errors",),
    ("_wire",),
    ("_sizes", "_dissector", "_array_files", "_extras", "_terminal"),
    ("_core",),
    ("_address",),
    ("_secret_files", "_destination"),
    ("_keys",),
    ("_image",),
    ("_build",),
    ("_device", "_node"),
    ("gateware", "_flow"),
    ("_pool", "_mount"),
    ("_manager", "planner"),
    ("_graph",),
    ("_infer",),
    ("__init__",),
    ("_cli", "pytest_plugin", "ray"),
    ("__main__",),
)
CPP_LAYERS: Layers = (
    ("include",),
    ("wire", "kernels", "partition"),
    ("crypto", "worker"),
    ("protocol",),
    ("io",),
    ("host", "node"),
    ("device",),
    ("python", "capi", "icd", "mmd"),
    ("tests",),
)
# Built into other programs than libisof, so their sources are no layer to build on.
STANDALONE = ("worker", "kernels")
# Their callers supply packets, time and randomness, which is what makes the simulation repeatable.
ENGINES = ("wire", "crypto", "protocol")
OUTSIDE_WORLD = {
    "socket": r"sys/(socket|un|epoll|select|poll)\.h|(netinet|net|arpa)/.*|netdb\.h|poll\.h",
    "thread": r"thread|threads\.h|pthread\.h|(shared_)?mutex|condition_variable|future|semaphore",
    "clock": r"ctime|time\.h|sys/(time|times|timerfd)\.h",
    "random": r"random|sys/random\.h|openssl/rand\.h",
}
# Other standard headers bring these in, so the includes alone would miss them.
CLOCK = re.compile(r"\b(steady|system|high_resolution)_clock\b")
CPP_SUFFIXES = (".c", ".cc", ".cpp", ".h", ".hpp")
INCLUDE = re.compile(r'\s*#\s*include\s*([<"])([^>"]+)')


def rank(layers: Layers, name: str) -> int | None:
    return next((index for index, peers in enumerate(layers) if name in peers), None)


def judge(layers: Layers, user: str, used: str) -> str | None:
    """Say why `user`, which has a layer, may not depend on `used`."""
    user_rank, used_rank = rank(layers, user), rank(layers, used)
    assert user_rank is not None
    if used_rank is None:
        return f"{used} is in no layer"
    if used != user and used_rank >= user_rank:
        return f"{user} may not use {used}, which is not below it"
    return None


def imported_modules(path: Path, package: Path) -> Iterator[tuple[int, str]]:
    """Yield the line and the top-level module of each import from the package."""
    parents = path.relative_to(package.parent).parts[:-1]
    for node in ast.walk(ast.parse(path.read_bytes(), path)):
        if isinstance(node, ast.Import):
            for alias in node.names:
                top, *rest = alias.name.split(".")
                if top == package.name:
                    yield node.lineno, rest[0] if rest else "__init__"
        elif isinstance(node, ast.ImportFrom):
            base = parents[: len(parents) + 1 - node.level] if node.level else ()
            parts = [*base, *(node.module.split(".") if node.module else ())]
            if parts == [package.name]:
                for alias in node.names:
                    is_module = rank(PYTHON_LAYERS, alias.name) is not None
                    yield node.lineno, alias.name if is_module else "__init__"
            elif parts[:1] == [package.name]:
                yield node.lineno, parts[1]


def check_python(root: Path) -> Iterator[str]:
    package = root / "src" / "isof"
    for path in sorted([*package.rglob("*.py"), *package.rglob("*.pyi")]):
        module = Path(path.relative_to(package).parts[0]).stem
        if rank(PYTHON_LAYERS, module) is None:
            yield f"{path.relative_to(root)}: {module} is in no layer"
            continue
        for line, used in imported_modules(path, package):
            if fault := judge(PYTHON_LAYERS, module, used):
                yield f"{path.relative_to(root)}:{line}: {fault}"


def judge_include(folder: str, header: str, quoted: bool) -> str | None:
    if folder == "tests":
        return None
    first, *rest = header.split("/")
    used = "include" if first == "isof" else first
    if not quoted and not (rest and rank(CPP_LAYERS, used) is not None):
        for kind, pattern in OUTSIDE_WORLD.items():
            if folder in ENGINES and re.fullmatch(pattern, header):
                return f"{folder} may not include the {kind} header <{header}>"
        return None
    if not rest or ".." in rest:
        return f'write "{header}" as "folder/file.hpp"'
    if used in STANDALONE and used != folder:
        return f"{folder} may not use {used}, which is built on its own"
    return judge(CPP_LAYERS, folder, used)


def check_cpp(root: Path) -> Iterator[str]:
    for path in sorted((root / "cpp").rglob("*")):
        if path.suffix not in CPP_SUFFIXES:
            continue
        folder = path.relative_to(root / "cpp").parts[0]
        if rank(CPP_LAYERS, folder) is None:
            yield f"{path.relative_to(root)}: {folder} is in no layer"
            continue
        for line, text in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            match = INCLUDE.match(text)
            if match and (fault := judge_include(folder, match[2], quoted=match[1] == '"')):
                yield f"{path.relative_to(root)}:{line}: {fault}"
            if folder in ENGINES and (clock := CLOCK.search(text)):
                yield f"{path.relative_to(root)}:{line}: {folder} may not read {clock[0]}"


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[1]
    faults = [*check_python(root), *check_cpp(root)]
    print("\n".join(faults) or "All imports and includes point down.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
