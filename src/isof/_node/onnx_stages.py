"""Starts the worker that runs an image's ONNX model on this host's processors."""

import importlib.util
import json
import os
import site
import sys
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from .._errors import ImageError
from .._image.manifest import Interface, Payload
from .confining import SYSTEM_FACTS, confined, exposed, runtime_limits
from .toolchain_paths import toolchain_paths
from .worker import Worker


@cache
def _readable() -> list[Path]:
    return sorted({*(path.resolve() for path in SYSTEM_FACTS if path.exists()), *toolchain_paths()})


class OnnxSlot:
    def __init__(self, slot: int, slots: int, memory_bytes: int, secrets: Sequence[Path]) -> None:
        self._slot, self._slots, self._secrets = slot, slots, secrets
        self._limits = runtime_limits(memory_bytes)

    def start(
        self,
        interface: Interface,
        payload: Payload,
        model: int,
        memory: int,
        output: int,
        is_over: threading.Event,
    ) -> Worker:
        """Its limits are watched until `is_over` is set."""
        if not importlib.util.find_spec("onnxruntime"):
            raise ImageError(
                "this node has no ONNX Runtime; in its ISOF checkout, run: pip install '.[infer]'"
            )
        if problem := exposed(self._secrets, _readable()):
            raise ImageError(f"its ONNX Runtime {problem}")
        processors = len(os.sched_getaffinity(0))
        threads = min(payload.resources.get("threads") or processors // self._slots, processors)
        script = Path(__file__).with_name("onnx_worker.py")
        arguments = json.dumps([argument.model_dump() for argument in interface.arguments])
        worker = Worker(
            Path(sys.executable),
            lambda channel: ["-PB", script, channel, memory, model, max(threads, 1), arguments],
            [memory, model],
            output=output,
            native_register_bytes=interface.register_bytes,
            environment={
                "ORT_DISABLE_TELEMETRY": "1",
                "OPENBLAS_NUM_THREADS": "1",  # NumPy's would start, and have nothing to do.
                "PYTHONUSERBASE": site.getuserbase(),
            },
            confinement=confined("runtime", self._limits, _readable(), []),
            folder=Path("/"),
        )
        self._limits.watch(worker, f"slot {self._slot}: its ONNX Runtime", is_over)
        return worker
