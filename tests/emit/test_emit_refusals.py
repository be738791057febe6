"""What can't be cut rightly is refused, with the signal's name."""

import pytest
from cutting import read_text

from isof import ArgumentError, DesignError, planner

INNER = """
module flop (input c, d, output reg q); always @(posedge c) q <= d; endmodule
module pass (input a, output y); assign y = a; endmodule
module invert (input a, output y); assign y = ~a; endmodule
module pad (inout pin); assign pin = 1; endmodule
module stub (input a, output y); endmodule
module floating (input a, output loose); assign loose = 1'bz; endmodule
(* blackbox *) module vendor (input a, output y); endmodule
"""
REFUSED = {
    "two clocks": (
        "wire q; flop one (clk, a, q); flop two (b, q, y);",
        r"several clocks: (clk|b) for (one|two)/q, and (clk|b) for (one|two)/q",
    ),
    "a memory's clock": (
        "reg m [0:15]; always @(posedge b) m[bus] <= a; flop f (clk, m[~bus], y);",
        r"several clocks: .*b for m",
    ),
    "both edges": (
        "reg late; always @(negedge clk) late <= a; flop f (clk, late, y);",
        r"(late and f/q|f/q and late) use different edges of the clock clk",
    ),
    "a gated clock": (
        "wire gated = clk & a; flop f (gated, b, y);",
        "gated, the clock of f/q, is gated or derived",
    ),
    "a divided clock": (
        "reg half; always @(posedge clk) half <= !half; flop f (half, b, y);",
        "half, the clock of f/q, is gated or derived",
    ),
    "a clock in a bus": ("flop f (bus[1], a, y);", "bus has a clock among its bits"),
    "no clock": ("flop f (.c(), .d(a), .q(y));", "the clock of f/q is constant or not connected"),
    "a clock as data": (
        "wire q; flop f (clk, a, q); assign y = q & clk;",
        "y uses the clock clk as data",
    ),
    "a latch": ("reg kept; always @* if (a) kept = b; assign y = !kept;", "kept is a latch"),
    "a tri-state": ("wire line = a ? b : 1'bz; assign y = !line;", "line is a tri-state"),
    "a tri-state bus": (
        "assign y = a ? b : 1'bz; bufif0 (y, clk, a);",
        "y in module top .* tri-state",
    ),
    "a floating output": ("floating f (a, y);", "loose in module floating is a tri-state"),
    "an inout": ("pad p (y);", "pin in module pad is an inout"),
    "a loop": (
        "wire ring = ~(ring & a); assign y = ring ^ b;",
        "combinational loop passes through ring in module top",
    ),
    "a loop through instances": (
        "wire ring; invert i (y & a, ring); pass p (ring, y);",
        "combinational loop passes through (ring, y|y, ring) in module top",
    ),
    "a loop through a memory": (
        "reg [3:0] m [0:15]; wire [3:0] at = m[at]; always @(posedge clk) m[bus] <= {a, b};"
        "assign y = at[0];",
        "combinational loop passes through (at|y)",
    ),
    "two drivers": ("assign y = a & b; assign y = a ^ clk;", "y in module top has several drivers"),
    "two instances driving": ("invert i (a, y); pass p (b, y);", "y in module top has several"),
    "a reset from logic": (
        "reg q; wire clear = a & b; assign y = q;"
        "always @(posedge clk or posedge clear) if (clear) q <= 0; else q <= !q;",
        "clear, the asynchronous reset of (q|y), may pulse",
    ),
    "a reset that a reset ends": (
        "reg q, clear; assign y = !q;"
        "always @(posedge clk or posedge a) if (a) clear <= 0; else clear <= b;"
        "always @(posedge clk or posedge clear) if (clear) q <= 0; else q <= !q;",
        "clear, the asynchronous reset of q, may pulse",
    ),
    "an asynchronous load": (
        "reg q; always @(posedge clk or posedge a) if (a) q <= b; else q <= !q; assign y = !q;",
        "q is set asynchronously",
    ),
    "a missing module": ("ram_ip r (a, y);", "module ram_ip is a black box"),
    "a black box": ("vendor v (a, y);", "module vendor is a black box"),
    "an empty module": ("stub s (a, y);", "module stub is a black box or empty"),
    "a hierarchical name": ("flop f (clk, a); assign y = f.q;", r"f\.q is a hierarchical name"),
    "both edges at once": (
        "reg twice; always @(posedge clk or negedge clk) twice <= a; assign y = !twice;",
        "twice in module top has several clocks",
    ),
    "a part of an ascending word": (
        "reg [0:7] m [0:15]; always @(posedge clk) m[bus][0:2] <= a; assign y = ^m[~bus];",
        "wrong bits from a word of m in module top",
    ),
    "a bit of an offset word": (
        "wire [5:2] w [0:1]; assign w[0] = bus, w[1] = ~bus, y = w[a][3];",
        "wrong bits from a word of w in module top",
    ),
    "a name of ours": ("wire isof_clock = a & b; assign y = !isof_clock;", "isof_clock in module"),
    "bad syntax": ("assign y = ;", r"design\.v:10: syntax error"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_design_is_refused(case, tmp_path):
    body, message = REFUSED[case]
    text = f"{INNER}module top (input clk, a, b, input [3:0] bus, output y);\n{body}\nendmodule\n"
    with pytest.raises(DesignError, match=message):
        read_text(tmp_path, text, top="top")


@pytest.mark.parametrize(
    ("text", "options", "error", "message"),
    [
        ("", {}, DesignError, "has no module"),
        ("module m (input a); wire b = a; endmodule", {}, DesignError, "module m has no outputs"),
        ("module m; endmodule", {"top": "n"}, DesignError, "there is no module n"),
        ("module m; endmodule", {"top": "m", "parameters": {"N": 1}}, DesignError, "N"),
        ("", {"top": "m; shell"}, ArgumentError, "can't be a module's name"),
        ("", {"parameters": {"N": 1}}, ArgumentError, "name the top module"),
        ("", {"top": "m", "parameters": {"N": "1"}}, ArgumentError, "N is a 32-bit integer"),
        ("", {"defines": {"A": "1\n2"}}, ArgumentError, "A is one line"),
        ("", {"includes": ["/no/such"]}, DesignError, "there is no such folder"),
        ("", {"family": "gowin"}, ArgumentError, "one of ecp5, ice40, xilinx"),
        ("", {"name": "design.vhd"}, DesignError, "is not Verilog"),
    ],
)
def test_sources_are_refused(text, options, error, message, tmp_path):
    with pytest.raises(error, match=message):
        read_text(tmp_path, text, **options)


def test_selections_that_yosys_reads_rightly_are_accepted(tmp_path):
    text = """
    module top (input clk, input [7:0] a, output [2:0] y);
      reg [0:7] font [0:3]; reg [9:2] tags [0:3]; wire [0:7] fixed [0:1];
      always @(posedge clk) begin font[a[1:0]] <= a; tags[a[1:0]][4:2] <= a; end
      assign fixed[1] = a, y = {font[a[3:2]][a[6:4]], tags[a[3:2]][3], fixed[1][2]};
    endmodule
    """
    assert read_text(tmp_path, text).name == "top"


@pytest.mark.parametrize(
    ("before", "words", "message"),
    [
        ("m[1] = 7;", "11 22", "m in module rom gets the same words from a file and from assign"),
        ("", "\ufeff// a comment\n11 22", r"my words\.hex begins with a byte-order mark"),
    ],
)
def test_contents_that_yosys_would_misread_are_refused(before, words, message, tmp_path):
    (tmp_path / "my words.hex").write_text(words, "utf-8")
    text = f"""
    module rom (input a, output [7:0] y);
      reg [7:0] m [0:1]; initial begin {before} $readmemh("my words.hex", m); end assign y = m[a];
    endmodule
    """
    with pytest.raises(DesignError, match=message):
        read_text(tmp_path, text)


def test_an_error_in_a_file_with_a_byte_order_mark_has_its_place(tmp_path):
    with pytest.raises(DesignError, match=r"design\.v:2: syntax error"):
        read_text(tmp_path, "\ufeffmodule m (output y);\nassign y = ;\nendmodule")


def test_utf_16_is_named(tmp_path):
    (tmp_path / "wide.v").write_text("module m; endmodule", "utf-16")
    with pytest.raises(DesignError, match=r"wide\.v is saved as UTF-16"):
        planner.read_rtl(tmp_path / "wide.v")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(DesignError, match=r"absent\.v: there is no such file"):
        planner.read_rtl(tmp_path / "absent.v")
