"""The figures for the docs, drawn from made-up numbers."""

import json
from dataclasses import asdict
from xml.etree import ElementTree

import pytest

from benchmarks.errors import BenchmarkError
from benchmarks.plots import draw
from benchmarks.results import Curves, Figure

HEADER = "scheme,loss_percent,goodput_gbps,completion_ms\n"


@pytest.fixture
def report(tmp_path):
    columns = {"0% loss": 0, "1% loss": 1}
    measured, absent = [Figure([2, 3], "")] * 2, [Figure([], "")] * 2
    curves = Curves("goodput", "", columns, {"TCP BBR": measured, "UCX put": absent})
    file = tmp_path / "report.json"
    file.write_text(json.dumps({"curves": {curves.name: asdict(curves)}}))
    return file


def test_each_figure_names_its_lines_and_where_they_came_from(report, tmp_path):
    simulation = tmp_path / "simulation.csv"
    simulation.write_text(f"{HEADER}go-back-N,0,9,1\ngo-back-N,1,3,3\n")
    goodput, simulated = (
        " ".join(ElementTree.parse(file).getroot().itertext())
        for file in draw(report, tmp_path / "figures", simulation)
    )
    assert "TCP BBR" in goodput and "software node" in goodput and "UCX" not in goodput
    assert "go-back-N" in simulated and "Simulation" in simulated


def test_a_bad_line_of_the_simulation_is_named(report, tmp_path):
    simulation = tmp_path / "simulation.csv"
    simulation.write_text(f"{HEADER}iRDMA,0,9,1\niRDMA,1,9\n")
    with pytest.raises(BenchmarkError, match="line 3 of"):
        draw(report, tmp_path / "figures", simulation)
