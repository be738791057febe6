"""One FPGA's Verilog: its slot counter and its ends of the links, around its share of the logic."""

import json
from collections.abc import Iterable
from itertools import count

from .flatten import INPUT, PIN, is_port
from .links import Link, Links
from .logic import ADVANCE, CLOCK
from .netlist import Bit, Cell, Module, Pins
from .placing import Plan
from .rtl import Rtl

RESET = "isof_reset"
_SLOT = "isof_slot"


def escaped(name: str) -> str:
    """Any of the user's names, even a keyword, as an identifier."""
    return f"\\{name} "


def sized(kind: str, width: int, name: str) -> str:
    return f"{kind} [{width - 1}:0] {name}"


def listed(items: Iterable[str]) -> str:
    return "(\n" + ",\n".join(f"    {item}" for item in items) + "\n  )"


def sender(link: Link) -> str:
    return f"isof_to_{link[1]}"


def receiver(link: Link) -> str:
    return f"isof_from_{link[0]}"


def width_of(port: Cell) -> int:
    return len((port.inputs | port.outputs)[PIN])


class Part:
    """The module `name` is written here, and its `logic` by Yosys, as the module `logic.name`."""

    def __init__(self, rtl: Rtl, plan: Plan, links: Links, fpga: int) -> None:
        self.fpga, self.name = fpga, f"{rtl.prefix}_fpga{fpga}"
        self._schedule, self._links, self._types = plan.schedule, links, rtl.port_types
        cells = [c for c, at in zip(plan.circuit.cells, plan.fpgas, strict=True) if at == fpga]
        self.ports = [cell for cell in cells if is_port(cell)]
        self.incoming = [link for link in plan.schedule.words if link[1] == fpga]
        self.outgoing = [link for link in plan.schedule.words if link[0] == fpga]
        self.logic = Module(f"{self.name}_logic", {}, {}, [c for c in cells if not is_port(c)])

        self._declarations: list[str] = []
        self._statements: list[str] = []
        self._connections = {CLOCK: CLOCK, ADVANCE: ADVANCE}
        self._unused_bits = count(max(plan.circuit.owner, default=0) + 2)
        self._arriving: dict[tuple[int, int], Bit] = {}  # By slot and bit, the wire that has it.
        for index, port in enumerate(self.ports):
            side = self.logic.inputs if port.kind == INPUT else self.logic.outputs
            bits = (port.inputs | port.outputs)[PIN]
            self._connect(side, f"isof_port_{index}", bits, escaped(port.name))
        for link in self.incoming:
            self._receive(link)
        for link in self.outgoing:
            self._send(link)

    def verilog(self) -> str:
        slots, width = self._schedule.slots, self._schedule.width
        ports = [f"input wire {CLOCK}", f"input wire {RESET}", f"output wire {ADVANCE}"]
        ports += [sized("input wire", width(link), receiver(link)) for link in self.incoming]
        ports += [sized("output reg", width(link), sender(link)) for link in self.outgoing]
        for port in self.ports:
            ports.append(f"{port.kind} {self._types[port.name]} {escaped(port.name)}")
        connections = listed(f".{port}({wire})" for port, wire in self._connections.items())
        lines = [
            f"// The top of {json.dumps(self._links.topology.names[self.fpga])}. "
            f"A cycle of the design takes {slots} of {CLOCK}.",
            f"module {self.name} {listed(ports)};",
            f"  {sized('reg', slots.bit_length(), _SLOT)} = 0;",
            f"  assign {ADVANCE} = {_SLOT} == {self._slot(slots - 1)} && !{RESET};",
            *(f"  {line};" for line in self._declarations),
            f"  always @(posedge {CLOCK}) begin",
            f"    {_SLOT} <= {RESET} || {ADVANCE} ? {self._slot(0)} : {_SLOT} + {self._slot(1)};",
            *(f"    {line}" for line in self._statements),
            "  end",
            f"  {self.logic.name} isof_logic {connections};",
            "endmodule\n\n",
        ]
        return "\n".join(lines)

    def _slot(self, slot: int) -> str:
        return f"{self._schedule.slots.bit_length()}'d{slot}"

    def _connect(self, side: Pins, port: str, bits: Iterable[Bit], wire: str = "") -> None:
        side[port], self._connections[port] = list(bits), wire or port

    def _receive(self, link: Link) -> None:
        port, held = receiver(link), self._schedule.held.get(self.fpga, set())
        wires = [next(self._unused_bits) for _ in range(self._schedule.width(link))]
        self._connect(self.logic.inputs, port, wires)
        for sent, word in self._schedule.words[link].items():
            slot = self._links.arrival(link, sent)
            self._arriving |= {(slot, bit): wire for bit, wire in zip(word, wires, strict=False)}
            if kept := [index for index, bit in enumerate(word) if bit in held]:
                register = f"{port}_at_{slot}"
                self._declarations.append(sized("reg", len(kept), register))
                self._statements.append(
                    f"if ({_SLOT} == {self._slot(slot)}) {register} <= {_selection(port, kept)};"
                )
                self._connect(self.logic.inputs, register, (word[index] for index in kept))

    def _send(self, link: Link) -> None:
        port = sender(link)
        self._statements.append(f"case ({_SLOT})")
        for slot, word in self._schedule.words[link].items():
            wire = f"{port}_at_{slot}"
            self._declarations.append(sized("wire", len(word), wire))
            self._statements.append(f"  {self._slot(slot)}: {port} <= {wire};")
            bits = (self._arriving.get((slot, bit), bit) for bit in word)
            self._connect(self.logic.outputs, wire, bits)
        self._statements += [f"  default: {port} <= 0;", "endcase"]


def _selection(name: str, indices: list[int]) -> str:
    runs: list[list[int]] = []
    for index in reversed(indices):
        if runs and runs[-1][1] == index + 1:
            runs[-1][1] = index
        else:
            runs.append([index, index])
    return "{" + ", ".join(f"{name}[{high}:{low}]" for high, low in runs) + "}"
