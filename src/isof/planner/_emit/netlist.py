"""Modules of word-wide cells, as Yosys's JSON gives them."""

from collections import defaultdict
from dataclasses import dataclass, field

from .._cells import Usage
from .yosys import Json

Bit = int | str  # A wire's number, or a constant: "0", "1", "x" or "z".
Pins = dict[str, list[Bit]]

CLOCK_PINS = ("CLK", "RD_CLK", "WR_CLK")
MEMORY = "$mem_v2"


@dataclass(slots=True)
class Cell:
    """A primitive or an instance. `signal` is the nearest name, in the source, of what it drives.

    A register's `initial` value has its highest bit first, as parameters do.
    """

    name: str
    kind: str
    inputs: Pins
    outputs: Pins
    parameters: dict[str, str] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)
    is_instance: bool = False
    signal: str = ""
    initial: str = ""
    usage: Usage = field(default_factory=Usage)

    def number(self, parameter: str) -> int:
        return int(self.parameters.get(parameter) or "0", 2)

    def flag(self, parameter: str, index: int = 0) -> bool:
        return self.parameters[parameter][-1 - index] == "1"


@dataclass(slots=True)
class Module:
    name: str
    inputs: Pins
    outputs: Pins
    cells: list[Cell]
    names: dict[Bit, str] = field(default_factory=dict)


Modules = dict[str, Module]


def plain_name(key: str) -> str:
    """Yosys keeps the backslash of a name that would look like one of its own without it."""
    return key.removeprefix("\\")


def module_name(key: str, module: Json) -> str:
    """As in the source, whatever its parameters."""
    return plain_name(module["attributes"].get("hdlname", key).strip())


def port_types(module: Json) -> dict[str, str]:
    """Each port as it was declared, such as `wire signed [0:7]`."""
    types = {}
    for name, port in module["ports"].items():
        low, width = port.get("offset", 0), len(port["bits"])
        left, right = (low, low + width - 1) if port.get("upto") else (low + width - 1, low)
        is_vector = (
            width > 1 or low or "single_bit_vector" in module["netnames"][name]["attributes"]
        )
        words = ["signed"] * port.get("signed", 0) + [f"[{left}:{right}]"] * bool(is_vector)
        types[plain_name(name)] = " ".join(["wire", *words])
    return types


def initial_values(module: Json) -> dict[Bit, str]:
    return {
        bit: value
        for net in module["netnames"].values()
        for bit, value in zip(net["bits"], net["attributes"].get("init", "")[::-1], strict=False)
        if value != "x"
    }


def parse(modules: Json) -> Modules:
    return {key: _module(key, module, modules) for key, module in modules.items()}


def _module(key: str, module: Json, modules: Json) -> Module:
    names: dict[Bit, str] = {}
    nets = {name: net["bits"] for name, net in module["netnames"].items() if not net["hide_name"]}
    for name in sorted(nets, key=lambda name: ("$" not in name, name in module["ports"])):
        names.update(dict.fromkeys(nets[name], plain_name(name)))
    initial = initial_values(module)
    cells = [_cell(name, cell, modules) for name, cell in module["cells"].items()]
    for cell in cells:
        if not cell.is_instance and "Q" in cell.outputs:
            cell.initial = "".join(initial.get(bit, "x") for bit in reversed(cell.outputs["Q"]))
    _name_signals(cells, names)
    ports: dict[str, Pins] = defaultdict(dict)
    for name, port in module["ports"].items():
        ports[port["direction"]][name] = port["bits"]
    return Module(module_name(key, module), ports["input"], ports["output"], cells, names)


def _cell(name: str, cell: Json, modules: Json) -> Cell:
    pins: dict[str, Pins] = defaultdict(dict)
    for port, bits in cell["connections"].items():
        pins[cell["port_directions"][port]][port] = bits
    is_instance = cell["type"] in modules
    # Those of a memory steer synthesis.
    kept = cell["attributes"].keys() - {"src", "hdlname"} if cell["type"] == MEMORY else ()
    return Cell(
        plain_name(name),
        cell["type"],
        pins["input"],
        pins["output"],
        {} if is_instance else cell["parameters"],
        {key: cell["attributes"][key] for key in sorted(kept)},
        is_instance,
    )


def _name_signals(cells: list[Cell], names: dict[Bit, str]) -> None:
    drivers = {bit: cell for cell in cells for bits in cell.outputs.values() for bit in bits}
    for bit, cell in drivers.items():
        cell.signal = cell.signal or names.get(bit, "")
    for cell in cells:
        if cell.kind == MEMORY and not cell.name.startswith("$"):
            cell.signal = cell.name
    named = [cell for cell in cells if cell.signal]
    for cell in named:  # It grows, from each name back through the nameless logic before it.
        for bit in (bit for bits in cell.inputs.values() for bit in bits):
            if bit in drivers and not drivers[bit].signal:
                drivers[bit].signal = cell.signal
                named.append(drivers[bit])
    for cell in cells:
        cell.signal = cell.signal or "unnamed"
