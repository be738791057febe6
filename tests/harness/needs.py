"""Tools and rights that a test can't do without."""

import os
import shutil

import pytest


def lacking(reason):
    """CI promises every tool and right, so a skip there would hide a test that never runs."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def tool(name):
    return shutil.which(name) or lacking(f"needs the program `{name}`")
