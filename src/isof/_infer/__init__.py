"""ONNX models on one device or several. Importing it needs the `infer` extra."""

import importlib
import os

from .._extras import needing_extra

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read at the import.

with needing_extra("infer", "running ONNX models"):
    for _package in ("onnx", "onnxruntime", "PIL"):
        importlib.import_module(_package)
