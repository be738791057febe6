from pathlib import Path

import pytest
from harness.native import compile_library

import isof
from isof._image.container import pack_native


def _buffer(name, offset, direction):
    about = {"kind": "buffer", "dtype": "uint32", "length": "count"}
    return about | {"name": name, "offset": offset, "direction": direction}


@pytest.fixture(scope="session")
def mix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mix")
    arguments = [
        _buffer("a", 0x10, "in"),
        _buffer("b", 0x18, "in"),
        _buffer("result", 0x20, "inout"),
        {"name": "count", "kind": "scalar", "dtype": "uint32", "offset": 0x28},
        {"name": "factor", "kind": "scalar", "dtype": "uint32", "offset": 0x2C},
    ]
    library = compile_library("mix", folder, Path(__file__).parent).read_bytes()
    image = folder / "mix.isof"
    image.write_bytes(pack_native({"name": "mix", "arguments": arguments}, library))
    return image


@pytest.fixture
def pool():
    with isof.embedded(nodes=4, memory="64MiB") as embedded:
        yield embedded
