"""The package's names, most of which are imported on first use."""

import subprocess
import sys
from textwrap import dedent

import pytest

import isof


def test_every_public_name_is_there():
    assert [getattr(isof, name).__name__ for name in isof.__all__] == isof.__all__
    assert set(isof.__all__) <= set(dir(isof))


def test_any_other_name_is_not():
    with pytest.raises(AttributeError, match="'isof' has no attribute 'lease'"):
        isof.lease()


def test_the_names_need_no_extra_until_they_are_used():
    program = """
        import sys
        sys.modules.update(dict.fromkeys(["onnx", "onnxruntime", "PIL", "networkx", "fastapi"]))
        from isof import *
        Model("model.onnx")
    """
    ran = subprocess.run([sys.executable, "-c", dedent(program)], capture_output=True, text=True)
    assert "line 5, in <module>" in ran.stderr
    assert ran.stderr.endswith("needs onnx; in ISOF's checkout, run: pip install '.[infer]'\n")
