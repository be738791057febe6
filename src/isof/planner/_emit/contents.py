"""What memories hold and show at the start, where Yosys and a simulator would differ."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..._errors import DesignError
from . import yosys
from .netlist import MEMORY, Bit, module_name, plain_name
from .yosys import Json

_ASSIGNED = "isof_assigned"
_READ = "isof_read"

# Before `proc`, an assignment's enable is a wire, and that of a file's words is a constant.
TAGGING = f"setattr -set {_ASSIGNED} 1 t:$meminit_v2 %ci1:+[EN] w:* %i %co1:+[EN] t:* %i"

_Bits = dict[int, str]  # By their place in the memory.


def listing(path: Path) -> str:
    """The step that saves what `load_in_order` reads."""
    return f"json -o {yosys.seen(path)} t:$meminit_v2"


def load_in_order(modules: Json, listed: Path) -> None:
    """Yosys lets assignments override $readmemh even if they come first, as in clearing a RAM."""
    for key, module in yosys.load(listed).items():
        for memory in _memories(modules[key]):
            name = memory["parameters"]["MEMID"]
            cells = [c for c in module["cells"].values() if c["parameters"]["MEMID"] == name]
            if not _replay(memory["parameters"], cells):
                raise DesignError(
                    f"{plain_name(name)} in module {module_name(key, module)} gets the same words "
                    "from a file and from assignments, whose order Yosys loses; fill the memory, "
                    "then read the file, and only then assign single words"
                )


def _replay(memory: Json, cells: list[Json]) -> bool:
    """Tasks can hide the order of statements, so it must also leave the file with some effect."""
    cells = sorted(cells, key=lambda cell: _number(cell["parameters"]["PRIORITY"]))
    assignments = [cell for cell in cells if _ASSIGNED in cell["attributes"]]
    loads = defaultdict(list)
    for cell in cells:
        if _ASSIGNED not in cell["attributes"]:
            loads[_position(cell)].append(cell)
    if not (assignments and loads):
        return True
    contents = dict(enumerate(reversed(memory["INIT"])))
    for position, pieces in loads.items():
        loaded = _bits(memory, pieces)
        earlier = _bits(memory, (c for c in assignments if _position(c) < position)).keys()
        later = _bits(memory, (c for c in assignments if _position(c) > position)).keys()
        if 0 < len(loaded.keys() & earlier) < len(loaded) or (loaded and loaded.keys() <= later):
            return False
        contents |= {place: bit for place, bit in loaded.items() if place not in later}
    memory["INIT"] = "".join(reversed(contents.values()))
    return True


def _position(cell: Json) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", cell["attributes"]["src"].rpartition(":")[2])))


def _bits(memory: Json, cells: Iterable[Json]) -> _Bits:
    width, bits = _number(memory["WIDTH"]), {}
    for pins in (cell["connections"] for cell in cells):
        for index, bit in enumerate(pins["DATA"]):
            place = _place(memory, pins["ADDR"], index)
            if pins["EN"][index % width] == "1" and place < len(memory["INIT"]):
                bits[place] = bit
    return bits


def mark_first_words(modules: Json) -> None:
    """On the data of each read port, note the word that it shows while its address is still 0."""
    for module in modules.values():
        for memory in _memories(module):
            parameters, addresses = memory["parameters"], _by_port(memory, "RD_ADDR")
            for address, data in zip(addresses, _by_port(memory, "RD_DATA"), strict=True):
                word = parameters["INIT"][::-1][_place(parameters, address) :][: len(data)]
                if "1" in word:
                    wire = {"bits": data, "attributes": {_READ: word[::-1]}}
                    module["netnames"][f"{_READ}{len(module['netnames'])}"] = wire


def keep_first_words(modules: Json) -> None:
    """A port that took in its address's register would begin with nothing, and not that word.

    One that took in its data's register drives other wires than the marked ones.
    """
    for module in modules.values():
        wires = module["netnames"]
        marks = [wires.pop(name) for name in list(wires) if _READ in wires[name]["attributes"]]
        words = {tuple(mark["bits"]): mark["attributes"][_READ] for mark in marks}
        for memory in _memories(module):
            parameters = memory["parameters"]
            values = list(reversed(parameters["RD_INIT_VALUE"]))
            for port, data in enumerate(_by_port(memory, "RD_DATA")):
                if tuple(data) in words and parameters["RD_CLK_ENABLE"][-1 - port] == "1":
                    values[port * len(data) : (port + 1) * len(data)] = words[tuple(data)][::-1]
            parameters["RD_INIT_VALUE"] = "".join(reversed(values))


def _memories(module: Json) -> Iterator[Json]:
    return (cell for cell in module["cells"].values() if cell["type"] == MEMORY)


def _by_port(memory: Json, pin: str) -> list[list[Bit]]:
    bits, ports = memory["connections"][pin], _number(memory["parameters"]["RD_PORTS"])
    return [bits[len(bits) * n // ports : len(bits) * (n + 1) // ports] for n in range(ports)]


def _place(memory: Json, address: list[Bit], index: int = 0) -> int:
    """Of the bit that is `index` after the address's first. Wires count as 0."""
    width = _number(memory["WIDTH"])
    word = sum(1 << power for power, bit in enumerate(address) if bit == "1") + index // width
    return (word - _number(memory["OFFSET"])) % (1 << 32) * width + index % width


def _number(bits: str) -> int:
    return int(bits, 2)
