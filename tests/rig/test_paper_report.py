"""The evaluation's tables, plots and publishing, from made-up samples."""

import importlib
from xml.etree import ElementTree

import pytest

from benchmarks.errors import BenchmarkError
from benchmarks.paper import __main__ as command
from benchmarks.paper import publishing, quoted, running
from benchmarks.paper.drawing import draw
from benchmarks.paper.experiments import NAMES, ecdh
from benchmarks.paper.record import Line, Panel, Record, Source
from benchmarks.paper.tables import section

PAGE = """Before.
<!-- begin loss -->
old loss
<!-- end loss -->
Between.
<!-- begin flows -->
old flows
<!-- end flows -->
After.
"""
LINES = [
    Line("Sealed", {"4 B": [9, 2.5, 1], "1 KB": [12_345.6]}),
    Line("Shell", {"4 B": [0.12345]}, Source.SIMULATION),
    quoted.table_5("read", 2),
]


def record(name="loss", panels=None, *, is_quick=False, was_busy=False):
    return Record(
        name=name,
        machine="a made-up machine",
        is_quick=is_quick,
        was_busy=was_busy,
        wall_s=1,
        cpu_s=1,
        panels=panels or [Panel("Time", "µs", LINES, "bars")],
    )


def rows(text):
    lines = [line for line in text.splitlines() if line.startswith("| ") and "---" not in line]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


@pytest.fixture
def page(tmp_path, monkeypatch):
    file = tmp_path / "evaluation.md"
    file.write_text(PAGE)
    monkeypatch.setattr(publishing, "PAGE", file)
    return file


def test_a_table_has_the_medians_and_where_each_is_from():
    assert rows(section(record(), "loss.svg")) == [
        ["Time (µs)", "From", "4 B", "1 KB"],
        ["Sealed", "software", "2.50", "12,346"],
        ["Shell", "simulation", "0.123", ""],
        ["Table 5", "the paper's hardware", "4", "4"],
    ]


@pytest.mark.parametrize(("flaw", "warning"), [("is_quick", "--quick"), ("was_busy", "busy")])
def test_a_poor_run_says_so(flaw, warning):
    assert warning in section(record(**{flaw: True}), "")
    assert warning not in section(record(), "")


def test_a_plot_names_each_line_and_its_source(tmp_path):
    panels = [
        Panel("Curves", "µs", LINES, "log curves"),
        Panel("Ratios", "µs", LINES, "curves", baseline="Sealed"),
        Panel("Bars", "µs", LINES, "log bars"),
        Panel("Only a table", "µs", LINES, None),
    ]
    draw(record(panels=panels), tmp_path / "plot.svg")
    texts = list(ElementTree.parse(tmp_path / "plot.svg").getroot().itertext())
    for label in ("Sealed (software)", "Shell (simulation)", "Table 5 (the paper's hardware)"):
        assert texts.count(label) == 3
    assert "Ratio to Sealed" in texts and "Only a table" not in texts


def test_publishing_replaces_only_the_chosen_experiment(page, tmp_path):
    for name in ("loss", "flows"):
        record(name).save(tmp_path)
    words = ["--out", str(tmp_path), "--saved", "--publish", "--only", "loss"]
    assert command.main(words) == 0
    once = page.read_text()
    tables = section(record(), "evaluation/loss.svg")
    assert once == PAGE.replace("old loss", f"\n{tables}\n")
    assert [file.name for file in (tmp_path / "evaluation").iterdir()] == ["loss.svg"]
    assert command.main(words) == 0
    assert page.read_text() == once


@pytest.mark.parametrize("error", [BenchmarkError("a wrong byte"), KeyError("a bug")])
def test_a_failure_loses_no_other_experiment(page, tmp_path, monkeypatch, capsys, error):
    def run(name, options, was_busy):
        if name == "loss":
            raise error
        return record(name)

    monkeypatch.setattr(running, "run", run)
    monkeypatch.setattr(running, "is_machine_busy", lambda: False)
    monkeypatch.setattr(command, "require_root", lambda: None)
    out = tmp_path / "out"
    assert command.main(["--out", str(out), "--publish", "--only", "loss", "flows"]) == 1
    assert error.args[0] in capsys.readouterr().err
    assert Record.load("flows", out) == record("flows")
    assert "old loss" in page.read_text() and "old flows" not in page.read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--saved", "--publish"], "loss.json is not a record"),
        (["--publish", "--only", "loss", "ecdh"], "must have <!-- begin ecdh -->"),
    ],
)
def test_bad_input_leaves_the_page_alone(page, tmp_path, capsys, words, message):
    (tmp_path / "loss.json").write_text('{"name": "loss"}')
    assert command.main(["--out", str(tmp_path), *words]) == 1
    assert message in capsys.readouterr().err
    assert page.read_text() == PAGE


@pytest.mark.parametrize("name", NAMES)
def test_each_experiment_loads_and_has_its_place_on_the_page(name):
    assert callable(importlib.import_module(f"benchmarks.paper.experiments.{name}").measure)
    assert f"(evaluation/{name}.svg)\n" in publishing.PAGE.read_text()
    publishing.require_markers(publishing.PAGE, [name])


@pytest.mark.parametrize(
    ("batches", "counted"),
    [
        (2, {"128 exchanges, as run": 1e6, "8,192 exchanges: that times 64": 64e6}),
        (128, {"8,192 exchanges, as run": 64e6}),
    ],
)
def test_simulated_batches_are_multiplied_and_said_to_be(batches, counted):
    cpu = Line("CPU", {"Time": [320]})
    times, speed_ups, cycles = ecdh.panels([cpu], batches, batches * 500_000)
    assert times.lines[1] == Line("64 RTL cores, if at 100 MHz", {"Time": [640]}, Source.SIMULATION)
    assert speed_ups.lines[0].samples == {"Speed-up": [0.5]}
    assert {line.name: line.medians["Cycles"] for line in cycles.lines} == counted
