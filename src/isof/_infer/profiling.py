"""Runs a model once on this host, to learn what each operator costs and makes."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import onnx

from .._device.arrays import Array
from .dependence import drop_idle_operators, unsteady_tensors
from .sessions import Level, open_session
from .tensors import Tensor, dtype_named

_RUNS = 3
_INITIALIZERS_STAND_ALONE = 4  # The first IR version in which they need not be inputs too.


@dataclass(frozen=True)
class Profile:
    """The `model` has the example's input shapes, and its operators are already fused, so that no
    cut can part what ONNX Runtime would run as one. `tensors` are those of a steady shape.
    """

    model: onnx.ModelProto
    seconds: list[float]
    tensors: dict[str, Tensor]


def profile(content: bytes, example: Mapping[str, Array]) -> Profile:
    with tempfile.TemporaryDirectory(prefix="isof-profile-") as name:
        folder = Path(name)
        fixed = with_shapes(content, example).SerializeToString()
        open_session(fixed, Level.ORT_ENABLE_EXTENDED, save_as=folder / "fused.onnx")
        model = onnx.load(folder / "fused.onnx")
        drop_idle_operators(model.graph)
        for number, node in enumerate(model.graph.node):
            node.name = f"{node.name}#{number}"  # Names may be missing or alike.
        session = open_session(model.SerializeToString(), Level.ORT_DISABLE_ALL, profile_in=folder)
        for _ in range(_RUNS):
            session.run(None, example)
        events = defaultdict(list)
        for event in json.loads(Path(session.end_profiling()).read_bytes()):
            events[event["name"].removesuffix("_kernel_time")].append(event)

    tensors = {name: Tensor(name, array.dtype, array.shape) for name, array in example.items()}
    unsteady = unsteady_tensors(model.graph, example)
    for node in model.graph.node:
        outputs = list(filter(None, node.output))
        forms = events[node.name][0]["args"]["output_type_shape"] if events[node.name] else []
        if unsteady.isdisjoint(outputs) and len(forms) == len(outputs):
            for output, form in zip(outputs, forms, strict=True):
                [(kind, shape)] = form.items()
                if (dtype := dtype_named(kind)) is not None:
                    tensors[output] = Tensor(output, dtype, tuple(shape))
    seconds = [
        1e-6 * min((event["dur"] for event in events[node.name]), default=0)
        for node in model.graph.node
    ]
    return Profile(model, seconds, {name: each for name, each in tensors.items() if each.layout})


def with_shapes(content: bytes, example: Mapping[str, Array]) -> onnx.ModelProto:
    """The other tensors' shapes are left for ONNX Runtime to infer again."""
    model = onnx.load_model_from_string(content)
    if model.ir_version < _INITIALIZERS_STAND_ALONE:
        # ONNX Runtime would fold its initializers away, and leave them as inputs that must be fed.
        model.ir_version = _INITIALIZERS_STAND_ALONE
        fed = [each for each in model.graph.input if each.name in example]
        model.graph.ClearField("input")
        model.graph.input.extend(fed)
    for each in model.graph.input:
        if each.name in example:
            kind = each.type.tensor_type.elem_type
            each.type.CopyFrom(onnx.helper.make_tensor_type_proto(kind, example[each.name].shape))
    for each in model.graph.output:
        each.type.tensor_type.ClearField("shape")
    del model.graph.value_info[:]
    return model
