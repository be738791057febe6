"""`isof partition --emit`, and the bench's own command."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import typer
from harness import needs

from isof import ArgumentError
from isof._cli.app import app

FOLDER = "my rtl; it's #1"
FILES = {
    f"{FOLDER}/top.sv": """
        `include "../near.vh"
        module top #(parameter int N = 1) (input logic clk, input [7:0] a, output logic [7:0] y,
                                           output [1:0] fixed);
          assign fixed = 2;
          logic [7:0] looked_up;
          rom table_ (a[1:0], looked_up);
          always_ff @(posedge clk) y <= y + looked_up * N + `NEAR + `GIVEN;
        endmodule
    """,
    f"{FOLDER}/rom.v": """
        `include "far.vh"
        module rom (input [1:0] at, output [7:0] word);
          reg [7:0] words [0:3];
          initial $readmemh("words.hex", words);
          assign word = words[at] ^ `FAR;
        endmodule
    """,
    "near.vh": "`define NEAR 3\n",
    "some headers/far.vh": "`define FAR 8'h40\n",
    "words.hex": "11 22 33 44\n",
    "pins.toml": "[pins]\ntable_ = 0\n'y*' = 1\n",
}
FPGAS = ["--topology", "crossbar:2", "--capacity", "luts=500,flip_flops=500,rams=0,dsps=2"]
DESIGN = [f"{FOLDER}/top.sv", f"{FOLDER}/rom.v", "-I", "some headers", "-D", "GIVEN=(1 + 1)"]


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        encoding = "utf-8-sig" if name.endswith((".sv", ".vh")) else "utf-8"
        Path(name).write_text(text, encoding, newline="\r\n")  # As on Windows.


@pytest.fixture(scope="module")
def building_once(tmp_path_factory):
    """An environment in which bench.sh builds without optimizing, and then reuses its program."""
    folder = tmp_path_factory.mktemp("tools")
    (folder / "verilator").write_text(f"""#!/bin/sh
        for word; do [ "$last" != --Mdir ] || program=$word/Vbench; last=$word; done
        [ ! -f {folder}/Vbench ] || exec cp {folder}/Vbench "$program"
        {needs.tool("verilator")} -MAKEFLAGS 'OPT_FAST=-O0 OPT_GLOBAL=-O0' "$@" &&
        cp "$program" {folder}
    """)
    (folder / "verilator").chmod(0o755)
    return os.environ | {"PATH": f"{folder}:{os.environ['PATH']}"}


def run(capsys, *arguments):
    app(["partition", *arguments], prog_name="isof", standalone_mode=False)
    return capsys.readouterr().out


def emit(capsys, *more):
    options = "--top top -G N=-3 --constraints pins.toml --effort quick --family none"
    return run(capsys, *DESIGN, *FPGAS, *options.split(), "--emit", "the $parts", *more)


def test_the_printed_command_runs_the_bench(capsys, building_once):
    text = emit(capsys)
    assert re.search(r"top on crossbar:2: a design clock of [\d.]+ MHz", text)
    assert "estimates, not synthesized" in text
    command = shlex.split(text.partition("run: ")[2])
    done = subprocess.run(
        [*command, "+cycles=50", "+seed=7"],
        cwd="/",
        env=building_once,
        capture_output=True,
        text=True,
    )
    verdict = "PASS: 50 cycles match, with seed 7, but 2 output bits never changed\n"
    assert (done.returncode, done.stdout) == (0, verdict), done.stderr


def test_the_bench_fails_and_names_the_output_once_the_source_differs(capsys, building_once):
    report = json.loads(emit(capsys, "--json"))
    assert json.loads(Path("the $parts/cut.json").read_text()).items() <= report.items()
    Path("words.hex").write_text("11 22 33 45\n")
    done = subprocess.run(report["bench"], env=building_once, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.fullmatch(
        r"FAIL: in cycle \d+, y is \w+ in the parts and \w+ in the source\n", done.stdout
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.v", *FPGAS, "--out", "p"], "need --emit DIR"),
        (["a.hgr", *FPGAS, "--out", "p", "--objective", "clock"], "need --emit DIR"),
        (["a.hgr", *FPGAS, "--out", "p", "--link-mhz", "50"], "it needs --emit DIR"),
        (["a.hgr", *FPGAS], "name the placement's file"),
        (["a.v", *FPGAS, "--emit", "d", "--out", "p"], "doesn't go with --emit"),
        (["a.v", "--emit", "d"], "give some FPGAs"),
        (["a.v", *FPGAS[:2], "--emit", "d"], "states no capacities"),
        (["a.v", *FPGAS, "--emit", "words.hex"], "can't write in words.hex"),
        (["a.v", *FPGAS, "--emit", "d", "-G", "N=one"], "expected NAME=INTEGER"),
    ],
)
def test_options_that_do_not_go_together_are_refused(capsys, arguments, message):
    with pytest.raises((ArgumentError, typer.BadParameter), match=message):
        run(capsys, *arguments)
    assert not Path("d").exists()
