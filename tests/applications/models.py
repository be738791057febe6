"""Small ONNX models, in ONNX's text form, and ONNX Runtime's own results."""

import os
import runpy
from pathlib import Path

import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

EXAMPLES = Path(__file__).parents[2] / "examples" / "infer"


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))


def save(folder, text, *, ir_version=8, **weights):
    model = onnx.parser.parse_model(
        f'<ir_version: {ir_version}, opset_import: ["": 17, "acme": 1]>\nmodel ' + text
    )
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def reference(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    names = [output.name for output in session.get_outputs()]

    def run(item):
        feed = item if isinstance(item, dict) else {session.get_inputs()[0].name: item}
        outputs = session.run(None, feed)
        return outputs[0] if len(set(names)) == 1 else dict(zip(names, outputs, strict=True))

    return run
