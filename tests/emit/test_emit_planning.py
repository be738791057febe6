"""Opening the hierarchy, fitting the FPGAs, and the schedule's figures."""

from dataclasses import replace

import pytest
from cutting import cut_pinned, fpgas, read_text
from random_designs import random_design

from isof import ArgumentError, PartitionError, planner

PIPE = """
module stage (input clk, input [63:0] d, output reg [63:0] q); always @(posedge clk) q <= d + 1;
endmodule
module copy (input c, input [63:0] i, output reg [63:0] o); always @(posedge c) o <= i + 1;
endmodule
module pair (input clk, input [63:0] d, output [63:0] q);
  wire [63:0] m; stage s0 (clk, d, m); copy s1 (clk, m, q);
endmodule
module quad (input clk, input [63:0] d, output [63:0] q);
  wire [63:0] m; pair p0 (clk, d, m); pair p1 (clk, m, q);
endmodule
module pipe (input clk, input [63:0] d, output [63:0] q);
  wire [63:0] m; quad big (clk, d, m); pair little (clk, m, q);
endmodule
"""
ENDS = {"d": 0, "big": 0, "little": 1, "q": 1}


@pytest.fixture(scope="module")
def pipe(tmp_path_factory):
    return read_text(tmp_path_factory.mktemp("pipe"), PIPE)


@pytest.fixture
def no_verilog(monkeypatch):
    """Spares a start of Yosys for each cut."""
    monkeypatch.setattr("isof.planner._emit.cut._verilog", lambda *_: {})


report_only = pytest.mark.usefixtures("no_verilog")


def assert_fits(cut):
    for fpga in cut.report["fpgas"]:
        assert all(fpga["usage"][name] <= has for name, has in fpga["capacity"].items())


@pytest.mark.parametrize(
    ("flip_flops", "instances"),
    [(400, {"big", "little"}), (250, {"big/p0", "big/p1", "little"})],
)
@report_only
def test_only_what_does_not_fit_is_opened(pipe, flip_flops, instances):
    cut = planner.cut_rtl(pipe, fpgas("linear:4", flip_flops=flip_flops), effort="quick")
    assert cut.report["instances"].keys() == {"d", "q", *instances}
    assert_fits(cut)


@report_only
def test_the_registers_of_the_links_count(pipe):
    cut = planner.cut_rtl(pipe, fpgas("linear:6", flip_flops=200), effort="quick")
    assert_fits(cut)
    assert "big/p0/s0" in cut.report["instances"], "a pair fits, but not with its links"
    with pytest.raises(PartitionError, match="the links' logic") as refusal:
        planner.cut_rtl(pipe, fpgas("linear:3", flip_flops=130), effort="quick")
    assert not refusal.value.is_proven


def test_a_design_that_is_too_large_is_refused(pipe):
    with pytest.raises(PartitionError, match=r"no legal placement exists: .*flip_flops"):
        planner.cut_rtl(pipe, fpgas("linear:2", flip_flops=100))


def test_a_relay_is_held_to_its_stated_capacity(pipe, tmp_path):
    graph = fpgas("crossbar:2", flip_flops=350).graph.copy()
    graph.nodes[2]["capacity"] = {"flip_flops": 10}
    with pytest.raises(PartitionError, match=r"needs \d+ of flip_flops, but has 10"):
        planner.cut_rtl(pipe, planner.Topology("tiny relay", graph), effort="quick")


def test_equal_modules_are_written_once(pipe, tmp_path):
    cut = cut_pinned(tmp_path, pipe, "linear:2", ENDS)
    assert cut.files["modules.v"].count("endmodule") == 3


def test_ports_keep_their_signs_and_ranges(tmp_path):
    ports = [
        "input wire signed [0:7] a",
        "input wire b",
        "input wire [0:0] c",
        "output wire [3:-4] y",
    ]
    text = f"module m ({', '.join(ports)}); assign y = a + b + c; endmodule"
    written = cut_pinned(tmp_path, read_text(tmp_path, text), "linear:1", {}).files["fpga0.v"]
    assert all(f"{port} " in written.replace("\\", "") for port in ports)


@report_only
def test_the_clock_follows_from_the_width_and_the_latency(pipe, tmp_path):
    def figures(spec, **options):
        cut = cut_pinned(tmp_path, pipe, spec, ENDS, level_ns=0.1, **options)
        ratios = {(link["from"], link["to"]): link["ratio"] for link in cut.report["links"]}
        return cut.report["slots"], ratios, cut.clock_mhz

    # A slot for each word, the latency, one to take the last word in, and one to use it.
    assert figures("linear:2,wire.wires=10") == (7 + 10 + 2, {(0, 1): 7}, 100 / 19)
    assert figures("linear:2,wire.wires=64", link_mhz=50) == (1 + 5 + 2, {(0, 1): 1}, 50 / 8)
    # A relay passes each word on as it arrives.
    assert figures("crossbar:2")[:2] == (2 + 10 + 11 + 2, {(0, 2): 2, (2, 1): 2})


@report_only
def test_slow_logic_lengthens_the_cycle(pipe, tmp_path):
    slots = [
        cut_pinned(tmp_path, pipe, "linear:1", {}, level_ns=ns).report["slots"] for ns in (1, 10)
    ]
    assert slots == [1, 8]  # Out of a register, six levels of adder, and into a register.


@report_only
def test_the_report_says_what_is_assumed(pipe, tmp_path):
    assumed = cut_pinned(tmp_path, pipe, "hhhs:2x2,wire.wires=8", ENDS).report["assumed"]
    assert "32 wires in each optical link" in assumed
    assert not any("wires in each wire" in each for each in assumed)


@report_only
def test_the_clock_objective_is_never_worse_than_hops_and_often_better(tmp_path):
    gains = []
    for seed in range(2):
        design = read_text(tmp_path, random_design(seed))
        topology = fpgas("mesh:2x3", luts=design.usage.luts // 2)
        hops, clock = (
            planner.cut_rtl(design, topology, objective=objective, effort="quick").clock_mhz
            for objective in ("hops", "clock")
        )
        gains.append(clock / hops)
    assert min(gains) >= 1
    assert max(gains) > 1


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("linear:2,wire.wires=300", {}, "300 wires at 100 MHz pass the 25 Gb/s of wire"),
        ("linear:2,wire.wires=1.5", {}, "wire.wires must be a whole number"),
        ("linear:2,wire.latency_ns=1e9", {}, "a link may take 10,000 cycles"),
        ("linear:2", {"link_mhz": float("nan")}, "the link clock"),
        ("linear:2", {"objective": "area"}, "one of clock, cut, steiner, hops"),
    ],
)
def test_options_are_checked(pipe, spec, options, message):
    with pytest.raises(ArgumentError, match=message):
        planner.cut_rtl(pipe, fpgas(spec), **options)


def test_capacities_are_needed(pipe):
    with pytest.raises(ArgumentError, match="linear:2 states no capacities"):
        planner.cut_rtl(pipe, "linear:2")


def test_a_topology_file_keeps_the_wires(tmp_path):
    planner.write_topology(tmp_path / "t.toml", planner.read_topology("hhhs:2x2,wire.wires=8"))
    links = planner.read_topology(tmp_path / "t.toml").links()
    assert {(each.name, each.wires) for _, _, each in links} == {("wire", 8), ("optical", None)}


def test_saving_replaces_an_earlier_cut_and_nothing_else(pipe, tmp_path):
    folder = tmp_path / "new" / "out"
    cut_pinned(tmp_path, pipe, "linear:3", ENDS).save(folder)
    (folder / "notes.txt").write_text("mine")
    cut = cut_pinned(tmp_path, pipe, "linear:2", ENDS)
    cut.save(folder)
    assert {path.name for path in folder.iterdir()} == {*cut.files, "cut.json", "notes.txt"}
    (folder / "fpga7.v").write_text("mine")
    with pytest.raises(ArgumentError, match=r"fpga7\.v is not from an earlier cut"):
        cut.save(folder)


@pytest.mark.slow
def test_synthesis_corrects_estimates_that_are_too_low(tmp_path):
    design = read_text(tmp_path, PIPE)
    for cell in (cell for module in design.modules.values() for cell in module.cells):
        cell.usage = cell.usage._replace(luts=cell.usage.luts * 3 // 4)
    topology = fpgas("linear:3", luts=340)
    assert not planner.cut_rtl(design, topology, effort="quick").report["links"]
    cut = planner.cut_rtl(replace(design, family="ice40"), topology, effort="quick")
    assert cut.report["links"]
    assert_fits(cut)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["ecp5", "ice40", "xilinx"])
def test_a_block_ram_stays_one_under_the_enable(family, tmp_path):
    text = """
    module ram (input clk, we, re, input [7:0] wa, ra, input [15:0] d, output reg [15:0] q);
      reg [15:0] words [0:255];
      initial words[0] = 5;
      always @(posedge clk) begin if (we) words[wa] <= d; if (re) q <= words[ra]; end
    endmodule
    """
    if family == "ice40":  # Sizing the design takes a synthesis too, and this is the quickest.
        design = read_text(tmp_path, text, family=family)
        assert design.usage.rams == 1
    else:
        design = replace(read_text(tmp_path, text), family=family)
    cut = cut_pinned(tmp_path, design, "linear:2", {"words*": 1, "d": 0, "q": 0})
    assert [fpga["usage"]["rams"] for fpga in cut.report["fpgas"]] == [0, 1]
    assert cut.report["fpgas"][0]["usage"]["flip_flops"] >= 32
