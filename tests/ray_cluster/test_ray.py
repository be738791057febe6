"""Ray may run only in a network namespace, so the checks run in a driver there, one by one."""

import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import needs

from benchmarks import namespaces, ray_cluster

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
CHECKS = re.findall(r"^def check_(\w+)", (HERE / "checks.py").read_text(), re.MULTILINE)


@pytest.fixture(scope="module")
def driver(tmp_path_factory, trial_image):
    for package in ("ray", "pyarrow", "onnxruntime"):
        if not importlib.util.find_spec(package):
            needs.lacking("needs the extras `ray` and `infer`")
    needs.tool("setsid")
    arguments = ("-m", f"{__package__}.driver", tmp_path_factory.mktemp("ray"), trial_image)
    with (
        namespaces.namespace("ray") as inside,
        ray_cluster.driver(inside, *arguments, PYTHONPATH=f"{ROOT}:{HERE.parent}") as child,
    ):
        yield child


@pytest.mark.slow
@pytest.mark.root
@pytest.mark.parametrize("check", CHECKS)
def test_on_two_ray_nodes(driver, check):
    driver.write_line(check)
    while not (line := driver.read_line()).startswith(f"{check}: "):
        print(line)
    assert line == f"{check}: passed"


def test_the_docs_show_the_examples_that_run():
    shown = re.findall(r"```py\n(.*?)```", (ROOT / "docs" / "ray.md").read_text(), re.DOTALL)
    examples = sorted((ROOT / "examples" / "ray").glob("*.py"))
    assert shown == [path.read_text().partition('"""\n\n')[2] for path in examples]


def test_a_missing_ray_gives_the_install_command():
    source = "import sys; sys.modules['ray'] = None; import isof.ray"
    done = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert "isof.ray needs ray; in ISOF's checkout, run: pip install '.[ray]'" in done.stderr
