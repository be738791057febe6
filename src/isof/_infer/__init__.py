"""ONNX models on one device or several.

The packages of the `infer` extra are imported on use, so that `help(isof)` works without them.
"""

import os
from functools import partial

from .._extras import needing_extra

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reads it when it is imported.

infer_extra = partial(needing_extra, "infer", "running ONNX models")
