"""Seeded Verilog with long combinational paths, through a hierarchy, registers and memories."""

import random

_OPERATIONS = (
    "{a} + {b}",
    "{a} - {b}",
    "{a} ^ {b}",
    "{a} ^ ({b} & {c})",
    "~{a} ^ ({b} | {c})",
    "{a}[0] ? {b} : {c}",
    "{a} < {b} ? {c} : ~{a}",
    "{a} ^ ({b} << {c}[1:0])",
    "$unsigned($signed({a}) >>> {b}[1:0]) + {c}",
    "{a} * {b} + {c}",
    "{{{a}[1:0], {b}}} ^ {c}",
    "{a} + (^{b})",
)
_STATES = (
    "reg [{top}:0] {y} = {value}; always @(posedge clk) {y} <= {a} + {y};",
    "reg [{top}:0] {y}; always @(posedge clk) if ({b}[0]) {y} <= {a};",
    "reg [{top}:0] {y} = {value}; always @(posedge clk) {y} <= rst ? 1 : {y} ^ {a};",
    "reg [{top}:0] {y}; always @(posedge clk or posedge rst)"
    " if (rst) {y} <= {value}; else {y} <= {a} - {y};",
    "reg [{top}:0] {y}; always @* case ({a}[1:0]) 0: {y} = {b}; 1: {y} = {c}; 2: {y} = {value};"
    " default: {y} = ~{b}; endcase",
    "{memory} wire [{top}:0] {y} = {y}_m[{c}[1:0]];",
    "{memory} reg [{top}:0] {y}; always @(posedge clk) if ({c}[2]) {y} <= {y}_m[{c}[1:0]];",
    "{memory} reg [1:0] {y}_at; always @(posedge clk) {y}_at <= {c};"
    " wire [{top}:0] {y} = {y}_m[{y}_at];",
)
_MEMORY = (
    "reg [{top}:0] {y}_m [0:3]; initial {y}_m[0] = {value};"
    " always @(posedge clk) if ({a}[2]) {y}_m[{a}[1:0]] <= {y}_m[{a}[1:0]] + {b};"
)
_PORTS = "input clk, input rst, input [7:0] a, b, c, output [7:0] x, y"


def random_design(seed, steps=12):
    """Its top is `random<seed>`."""
    rng, name = random.Random(seed), f"random{seed}"
    leaves = [f"{name}_leaf{index}" for index in range(3)]
    text = "".join(_module(rng, leaf, 4, []) for leaf in leaves)
    text += _module(rng, f"{name}_middle", 8, leaves)
    return text + _module(rng, name, steps, [*leaves, f"{name}_middle"])


def _module(rng, name, steps, children):
    signals, lines = ["a", "b", "c", "back"], ["reg [7:0] back = 3;"]
    for step in range(steps):
        width, y = rng.randint(3, 9), f"s{step}"
        # One operand is always the newest, which makes a chain.
        fields = {"a": signals[-1], "b": rng.choice(signals), "c": rng.choice(signals)}
        fields |= {"y": y, "top": width - 1, "value": rng.randrange(1 << width)}
        if children and rng.random() < 0.25:
            ports = ", ".join(fields[port] for port in "abc")
            lines.append(f"wire [7:0] {y}, {y}_x;")
            lines.append(f"{rng.choice(children)} i{step} (clk, rst, {ports}, {y}_x, {y});")
            signals += [f"{y}_x", y]
        elif rng.random() < 0.3:
            lines.append(rng.choice(_STATES).format(memory=_MEMORY.format(**fields), **fields))
            signals.insert(-1, y)
        else:
            lines.append(f"wire [{width - 1}:0] {y} = {rng.choice(_OPERATIONS).format(**fields)};")
            signals.append(y)
    lines.append(f"always @(posedge clk) back <= {signals[-1]};")
    lines += [
        f"assign x = {' + '.join(signals[4::2])};",
        f"assign y = {' ^ '.join(signals[5::2])};",
    ]
    return f"module {name} ({_PORTS});\n" + "".join(f"  {line}\n" for line in lines) + "endmodule\n"
