"""ONNX Runtime on this host, which checks and measures a model before any device gets it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnxruntime

from .._device.connection import one_line
from .._errors import ModelError

Level = onnxruntime.GraphOptimizationLevel

_FATAL_ONLY = 4
_STATUS = re.compile(r"\[ONNXRuntimeError\] : \d+ : \w+ : ")
# A place in its C++ source, with the function's signature.
_SOURCE_PLACE = re.compile(
    r"\S+\.(cc|h):\d+ [^()]*\((?:[^()]|\([^()]*\))*\)( const)?( \[with .*?\])? "
)


def open_session(
    model: bytes, level: Any, *, save_as: Path | None = None, profile_in: Path | None = None
) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL_ONLY
    if save_as:
        options.optimized_model_filepath = str(save_as)
    if profile_in:
        options.enable_profiling = True
        options.profile_file_prefix = str(profile_in / "profile")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


@contextmanager
def refusing(lead: str) -> Iterator[None]:
    """ONNX Runtime's errors share no base but Exception."""
    try:
        yield
    except Exception as error:
        cause = _SOURCE_PLACE.sub("", _STATUS.sub("", one_line(str(error))))
        raise ModelError(f"{lead}: {cause}") from None
