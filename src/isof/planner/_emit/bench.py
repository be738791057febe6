"""A test bench that runs the parts together against the source, and its command."""

import re
import shlex

from .flatten import INPUT, OUTPUT
from .links import Link, Links
from .logic import ADVANCE, CLOCK
from .netlist import Cell
from .parts import RESET, Part, escaped, listed, receiver, sender, sized, width_of
from .rtl import Rtl
from .schedule import Schedule

SCRIPT = "bench.sh"

_RESET_NAME = re.compile(r"(?:^|_)(?:a|(n))?(?:rst|reset)(_?[nb])?(?:_|$|(?=i$))")
_BENCH = """\
// Compares the parts with the source in each cycle of the design, on random inputs.
module {name} (input wire clock, output reg done = 0, output reg failed = 0);
  reg [63:0] cycles, seed, state, cycle = 0, next_stretch = 0;
  reg reset = 1, is_new = 1, ticks = 0, traces;
  wire advance, begins = cycle == next_stretch;
  integer still;

  initial begin
    if (!$value$plusargs("cycles=%d", cycles)) cycles = 1000;
    if (!$value$plusargs("seed=%d", seed)) seed = 1;
    traces = $test$plusargs("trace");
    state = seed;
  end

  function [31:0] draw();
    state = state * 64'd6364136223846793005 + 64'd1442695040888963407;
    draw = state[63:32] ^ (state[63:32] >> 16);
  endfunction

{declarations}

  // Inputs change away from the rising edge, so that neither side races with them.
  always @(negedge clock) begin
    ticks <= advance;
    if (is_new) begin
      if (begins) next_stretch <= cycle + 8 + cycle / 8;
{stimulus}
    end
  end

  always @(posedge clock) begin
    reset <= 0;
    is_new <= advance;
    if (advance && !done) begin
{comparisons}
      cycle <= cycle + 1;
      if (failed) done <= 1;
      else if (cycle + 1 >= cycles && cycle >= {first}) begin
        $write("PASS: %0d cycles match, with seed %0d", cycle + 1, seed);
        still = 0;
{counts}
        if (still != 0) $write(", but %0d output bits never changed", still);
        $display;
        done <= 1;
      end
    end
  end
endmodule
"""
_COMPARISON = """\
      if (cycle >= {first} && {cut} !== {source}) begin
        $display("FAIL: in cycle %0d, %s is %h in the parts and %h in the source",
                 cycle, {text}, {cut}, {source});
        failed = 1;
      end
      if (traces && (cycle == 0 || {cut} !== {before})) $display("%0d %s %h", cycle, {text}, {cut});
      if (cycle != 0) {cut}_changed = {cut}_changed | {cut} ^ {before};
      {before} <= {cut};"""
_MAIN = """\
#include "Vbench.h"

int main(int argc, char** argv) {
  Verilated::commandArgs(argc, argv);
  Vbench bench;
  bench.clock = 0;
  for (bench.eval(); !bench.done && !Verilated::gotFinish(); bench.eval()) bench.clock ^= 1;
  bench.final();
  return bench.failed || !bench.done;
}
"""
_SCRIPT = """\
#!/bin/sh
# Builds and runs the test bench. Options: +cycles=N +seed=N +trace
set -e
here=$(cd "$(dirname "$0")" && pwd)
build=$(mktemp -d)
trap 'rm -rf "$build"' EXIT
trap 'exit 130' INT TERM
cp "$here/bench.cpp" "$build"
cd {folder}
verilator --cc --exe --build -j 0 --no-MMD --Mdir "$build" --prefix Vbench --top-module {top} \\
  --no-timing --x-assign 0 --x-initial 0 -Wno-fatal -Wno-lint -Wno-style -DSYNTHESIS -DYOSYS \\
  {words} \\
  "$build/bench.cpp" >"$build/log" 2>&1 || {{ cat "$build/log" >&2; exit 2; }}
"$build/Vbench" "$@"
"""


def bench_files(
    rtl: Rtl, parts: list[Part], timetable: Schedule, links: Links, verilog: list[str]
) -> dict[str, str]:
    """`verilog` has the names of the parts' files."""
    sources, top = rtl.sources, f"{rtl.prefix}_bench"
    words = [
        *(["+1364-2005ext+v"] * (not sources.is_system_verilog)),
        "--relative-includes",
        *(shlex.quote(f"-I{path}") for path in sources.includes),
        *(f'"$here/{name}"' for name in (*verilog, "bench.sv")),
        *(shlex.quote(str(path)) for path in sources.files),
    ]
    folder = shlex.quote(str(sources.folder))
    return {
        "bench.sv": _bench(top, rtl, parts, timetable, links) + sources.macros,
        "bench.cpp": _MAIN,
        SCRIPT: _SCRIPT.format(folder=folder, top=top, words=" \\\n  ".join(words)),
    }


def _bench(name: str, rtl: Rtl, parts: list[Part], timetable: Schedule, links: Links) -> str:
    declarations, stimulus, comparisons, counts = [], [], [], []
    first_compared = int(rtl.clocking.has_other_resets)
    to_source: dict[str, str] = {}
    if clock := rtl.clocking.clock:
        to_source[escaped(clock)] = (
            "clock & ticks" if rtl.clocking.is_rising else "~(clock & ticks)"
        )
    for link in timetable.words:
        declarations += _link(link, timetable.width(link), links.latency[link])
    for part in parts:
        to_part = {CLOCK: "clock", RESET: "reset", ADVANCE: "" if part.fpga else "advance"}
        to_part |= {sender(link): f"{_name(link)}_in" for link in part.outgoing}
        to_part |= {receiver(link): f"{_name(link)}_out" for link in part.incoming}
        for port in part.ports:
            wire, width = f"port{len(to_source)}", width_of(port)
            to_part[escaped(port.name)] = to_source[escaped(port.name)] = wire
            if port.kind == INPUT:
                first, statement = _stimulus(wire, port, rtl)
                declarations.append(f"{sized('reg', width, wire)} = {first};")
                declarations += [f"reg [1:0] {wire}_mode;"] * (width == 1)
                stimulus.append(f"      {statement}")
            elif port.kind == OUTPUT:
                to_source[escaped(port.name)] = f"{wire}_source"
                declarations.append(sized("wire", width, f"{wire}, {wire}_source;"))
                declarations.append(sized("reg", width, f"{wire}_before, {wire}_changed = 0;"))
                counts.append(f"        still = still + $countones(~{wire}_changed);")
                comparisons.append(
                    _COMPARISON.format(
                        first=first_compared,
                        cut=wire,
                        source=f"{wire}_source",
                        before=f"{wire}_before",
                        text='"' + re.sub(r'["\\]', r"\\\g<0>", port.name) + '"',
                    )
                )
        declarations.append(_instance(part.name, f"fpga{part.fpga}", to_part))
    declarations.append(_instance(rtl.sources.instance_of(rtl.name), "source", to_source))
    return _BENCH.format(
        name=name,
        declarations="\n".join(f"  {line}" for line in declarations),
        stimulus="\n".join(stimulus),
        comparisons="\n".join(comparisons),
        counts="\n".join(counts),
        first=first_compared,
    )


def _instance(module: str, name: str, connections: dict[str, str]) -> str:
    return f"{module} {name} {listed(f'.{port}({wire})' for port, wire in connections.items())};"


def _name(link: Link) -> str:
    return f"link{link[0]}_{link[1]}"


def _link(link: Link, width: int, latency: int) -> list[str]:
    name = _name(link)
    ends = sized("wire", width, f"{name}_in, {name}_out;")
    if not latency:
        return [ends, f"assign {name}_out = {name}_in;"]
    return [
        ends,
        sized("reg", width, f"{name} [0:{latency - 1}];"),
        f"integer {name}_at = 0;",
        f"assign {name}_out = {name}[{name}_at];",
        "always @(posedge clock) begin",
        f"  {name}[{name}_at] <= {name}_in;",
        f"  {name}_at <= {name}_at == {latency - 1} ? 0 : {name}_at + 1;",
        "end",
    ]


def _stimulus(wire: str, port: Cell, rtl: Rtl) -> tuple[int, str]:
    """The first value, and what sets the next.

    Any one-bit input may be a reset of either level, under which the design would do little. So
    each stays at each level for some stretches of cycles, which grow longer.
    """
    if (width := width_of(port)) > 1:
        words = [(min(low + 32, width) - 1, low) for low in range(0, width, 32)]
        return 0, "\n      ".join(f"{wire}[{high}:{low}] <= draw();" for high, low in words)
    mode = f"{wire}_mode"
    start = f"if (begins) {mode} = draw();\n      {wire} <="
    if (level := rtl.clocking.resets.get(port.name)) is not None:
        return int(not level), f"{start} (cycle < 2 || begins && {mode}[0]) == {int(level)};"
    if named := _RESET_NAME.search(port.name.lower()):
        level = not any(named.groups())
        return int(not level), f"{start} (cycle < 2 || {mode} == 0) == {int(level)};"
    return 0, f"{start} {mode}[1] ? draw() : {mode}[0];"
