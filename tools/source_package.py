"""Lets build steps import ISOF's self-contained modules before libisof exists."""

import sys
from pathlib import Path
from types import ModuleType


def expose() -> None:
    """Make `isof` the source folder, without running the `__init__` that needs libisof."""
    package = ModuleType("isof")
    package.__path__ = [str(Path(__file__).parents[1] / "src" / "isof")]
    sys.modules["isof"] = package
