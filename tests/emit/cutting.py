"""Read and cut Verilog given as text, and run many benches in one Verilator build."""

import re
import subprocess

from harness import needs

from isof import planner

ROOMY = {"luts": 100_000, "flip_flops": 100_000, "rams": 100, "dsps": 100}

# With the model, this is one translation unit, so that Verilator's headers are compiled once.
_MAIN = """
#include "verilated.cpp"
#include "verilated_threads.cpp"
int main(int argc, char** argv) {
  Verilated::commandArgs(argc, argv);
  Vall all;
  for (all.eval(); !all.done; all.eval()) all.clock ^= 1;
  all.final();
}
"""


def read_text(folder, text, name="design.v", family=None, **options):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(text, "utf-8")
    return planner.read_rtl(folder / name, family=family, **options)


def fpgas(spec, **capacity):
    return planner.read_topology(spec).with_limits(capacity=ROOMY | capacity)


def cut_pinned(folder, design, spec, pins, **options):
    path = folder / "pins.toml"
    path.write_text("[pins]\n" + "".join(f"'{name}' = {fpga}\n" for name, fpga in pins.items()))
    options |= {"constraints": path, "effort": "quick", "objective": "hops"}
    return planner.cut_rtl(design, fpgas(spec), **options)


def _run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def failures_of(folder, cases):
    """`cases` has a design and its cut's files by name. Returns the names of those that differ."""
    needs.tool("verilator")
    texts, lines = [], []
    for index, (design, files) in enumerate(cases.values()):
        text = "".join(files[name] for name in files if name.endswith((".v", ".sv")))
        texts.append(text.replace(design.prefix, f"case{index}"))
        lines.append(f"case{index}_bench bench{index} (clock, dones[{index}], fails[{index}]);")
    (folder / "all.sv").write_text(
        "".join(texts)
        + f"module all (input clock, output done); wire [{len(cases) - 1}:0] dones, fails;\n"
        + "\n".join(lines)
        + '\nassign done = &dones; final $display("verdicts %b", fails); endmodule\n'
    )
    sources = dict.fromkeys(path for design, _ in cases.values() for path in design.sources.files)
    options = "--cc --top-module all --no-timing --x-assign 0 --x-initial 0 -Wno-fatal -Wno-lint"
    _run(folder, "verilator", *options.split(), "all.sv", *sources)
    model = "".join(f'#include "{path}"\n' for path in sorted(folder.glob("obj_dir/*.cpp")))
    (folder / "all.cpp").write_text(model + _MAIN)
    headers = _run(folder, "verilator", "--getenv", "VERILATOR_ROOT").strip() + "/include"
    _run(folder, "c++", f"-I{headers}", f"-I{headers}/vltstd", "-pthread", "all.cpp", "-o", "all")
    output = _run(folder, "./all", "+cycles=600")
    print(output)
    verdicts = re.search("verdicts ([01]+)", output)[1][::-1]
    return {name for name, verdict in zip(cases, verdicts, strict=True) if verdict == "1"}
