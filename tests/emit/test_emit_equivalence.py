"""Under Verilator, the parts match the source in each cycle, and the bench sees if they don't."""

import random
import re
from pathlib import Path

import pytest
from cutting import cut_pinned, failures_of, fpgas, read_text
from random_designs import random_design

from isof import planner
from isof.planner._emit.circuit import Circuit

TOPOLOGIES = (
    "hhhs:2x2,relay=only,wire.wires=4,optical.wires=3,wire.latency_ns=10,optical.latency_ns=25",
    "mesh:2x3,wire.wires=8,wire.latency_ns=0",
    "linear:4,wire.wires=1,wire.latency_ns=20",
    "crossbar:4,switches=2,wire.latency_ns=10",
    "hhhs:2x3,relays=2",
)
CHAIN = """
module step (input [7:0] a, b, output [7:0] y); assign y = (a ^ b) + 8'd3; endmodule
module chain (input [7:0] a, b, output [7:0] y);
  wire [7:0] s0, s1, s2;
  step i0 (a, b, s0); step i1 (s0, b, s1); step i2 (s1, a, s2); step i3 (s2, s0, y);
endmodule
"""
# Resets whose names say the wrong level or nothing, and a fault that shows only long after them.
COUNTER = """
module counter (input clk, rst, clear, output y, z);
  reg [7:0] count = 0, other = 0;
  always @(posedge clk) begin count <= rst ? count + 1 : 0; other <= clear ? 0 : other + 1; end
  assign y = count == 8'd18, z = other == 8'd19;
endmodule
"""


def scattered(folder, seed):
    """A random design with its nodes anywhere, which no partitioner would allow."""
    design = read_text(folder, random_design(seed), f"random{seed}.v")
    spec, depth = TOPOLOGIES[seed % len(TOPOLOGIES)], 1 + seed % 3
    nodes = Circuit(design, lambda path: path.count("/") + 1 < depth).design.names
    rng, count = random.Random(seed), int(fpgas(spec).holds_logic.sum())
    pins = {name: rng.randrange(count) for name in nodes}
    cut = cut_pinned(folder, design, spec, pins, depth=depth)
    trip = 2 + min(link["latency_slots"] for link in cut.report["links"])
    assert cut.report["slots"] > 6 * trip, "no path crosses many links"
    return design, cut.files


def squeezed(folder, seed):
    design = read_text(folder, random_design(seed), f"random{seed}.v")
    topology = fpgas(TOPOLOGIES[seed % len(TOPOLOGIES)], luts=design.usage.luts * 6 // 10)
    cut = planner.cut_rtl(design, topology, effort="quick", seed=seed)
    assert cut.report["links"]
    return design, cut.files


def edited(files, name, pattern, change):
    text, count = re.subn(pattern, change, files[name], count=1)
    assert count
    return files | {name: text}


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("equivalence")
    cases = {f"scattered {seed}": scattered(folder, seed) for seed in range(4)}
    cases["squeezed"] = squeezed(folder, 4)

    path = Path(__file__).with_name("awkward.v")
    design = planner.read_rtl(path, top="awkward", parameters={"OFFSET": -5}, family=None)
    pins = {"first": 0, "second": 2, "third": 3, "in.a": 1, "through": 3, "input": 0}
    cases["awkward"] = design, cut_pinned(folder, design, TOPOLOGIES[0], pins).files
    pins = {"first/*": 0, "second/*": 2, "third/*": 3, "second/count*": 2}
    cases["opened"] = design, cut_pinned(folder, design, TOPOLOGIES[1], pins, depth=2).files
    cases["whole"] = design, cut_pinned(folder, design, "linear:1", {}, link_mhz=1).files

    (folder / "words.hex").write_text("11 22 33 44\n")
    design = read_text(folder, path.with_name("starts.v").read_text(), "starts.v")
    cases["starts"] = design, cut_pinned(folder, design, "linear:2", {"a": 0, "ram*": 1}).files

    design = read_text(folder, COUNTER, "counter.v")
    files = cut_pinned(folder, design, "linear:1", {}).files
    cases["counter"] = design, files
    cases["misnamed reset"] = design, edited(files, "fpga0.v", "'h12;", "'h1a;")
    cases["unnamed reset"] = design, edited(files, "fpga0.v", "'h13;", "'h1b;")

    design = read_text(folder, CHAIN)
    pins = {"a": 0, "b": 0, "i0": 0, "i1": 1, "i2": 0, "i3": 1, "y": 1}
    files = cut_pinned(folder, design, "crossbar:2", pins).files
    cases["chain"] = design, files

    def earlier(match):
        return f"{match[1]}{int(match[2]) - 1}"

    cases["early capture"] = (
        design,
        edited(files, "fpga1.v", r"(if \(isof_slot == \d+'d)(\d+)", earlier),
    )
    cases["early relay"] = design, edited(files, "fpga2.v", r"(  \d+'d)(\d+)(?=: )", earlier)
    ending = r"(isof_advance = isof_slot == \d+'d)(\d+)"
    for name in ("fpga0.v", "fpga1.v", "fpga2.v"):
        files = edited(files, name, ending, lambda match: f"{match[1]}{int(match[2]) - 1}")
    cases["short cycle"] = design, files
    return failures_of(folder, cases)


def test_random_designs_match(failures):
    assert not {name for name in failures if name.startswith(("scattered", "squeezed"))}


def test_resets_memories_initial_values_and_odd_names_match(failures):
    assert not failures & {"awkward", "opened", "whole"}


def test_memories_start_as_in_a_simulator(failures):
    assert "starts" not in failures


def test_the_bench_lets_a_design_out_of_any_reset(failures):
    assert "counter" not in failures
    assert failures >= {"misnamed reset", "unnamed reset"}


def test_a_path_may_cross_a_relay_back_and_forth(failures):
    assert "chain" not in failures


def test_the_bench_catches_a_schedule_that_is_off_by_one_slot(failures):
    assert failures >= {"early capture", "early relay", "short cycle"}
