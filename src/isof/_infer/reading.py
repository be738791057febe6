"""Reads an ONNX file, and refuses one that could not run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from .._errors import ModelError
from .._sizes import format_size
from .dependence import unsteady_tensors
from .sessions import Level, open_session, refusing
from .stages import Stage
from .tensors import Tensor, dtype_named

MAX_MODEL_BYTES = (2 << 30) - (1 << 20)  # Protocol buffers end at 2 GiB.

_LFS_POINTER = b"version https://git-lfs"


def read_model(path: Path) -> tuple[Stage, dict[str, str]]:
    """The whole model, with any weights from files beside it; and its metadata."""
    model = _parse(path)
    distinct = {each.name: each for each in model.graph.output}
    model.graph.ClearField("output")
    model.graph.output.extend(distinct.values())
    beside = (each.external_data for each in model.graph.initializer)
    lengths = (entry.value for entries in beside for entry in entries if entry.key == "length")
    _check_size(path, sum(int(length) for length in lengths if length.isdecimal()))
    with refusing(f"can't read the weights of {path}"):
        onnx.load_external_data_for_model(model, str(path.parent))
        content = model.SerializeToString()
    with refusing(f"{path} can't be run"):
        session = open_session(content, Level.ORT_DISABLE_ALL)
    inputs = _tensors(path, session.get_inputs(), model.graph.input)
    outputs = _tensors(path, session.get_outputs(), model.graph.output)
    if not inputs:
        raise ModelError(f"{path} takes no input")
    # Exporters often leave an output the sizes that it had for their example.
    unsteady = unsteady_tensors(model.graph, (tensor.name for tensor in inputs))
    is_open = not all(tensor.layout for tensor in inputs)
    outputs = [_opened(t) if is_open or t.name in unsteady else t for t in outputs]
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    return Stage(content, inputs, outputs), metadata


def _opened(tensor: Tensor) -> Tensor:
    return Tensor(tensor.name, tensor.dtype, tensor.shape and (None,) * len(tensor.shape))


def _parse(path: Path) -> onnx.ModelProto:
    try:
        if path.exists() and not path.is_file():
            raise ModelError(f"can't read the model {path}: it is not a regular file")
        _check_size(path, path.stat().st_size)
        content = path.read_bytes()
    except OSError as error:
        raise ModelError(f"can't read the model {path}: {error.strerror}") from None
    if content.startswith(_LFS_POINTER):
        raise ModelError(f"{path} is only a Git LFS pointer; fetch the model with `git lfs pull`")
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError:
        model = onnx.ModelProto()
    if not (model.HasField("graph") and model.opset_import):
        raise ModelError(f"{path} is not an ONNX model, or is corrupt or cut short")
    return model


def _check_size(path: Path, size_bytes: int) -> None:
    if size_bytes > MAX_MODEL_BYTES:
        raise ModelError(f"{path} has {format_size(size_bytes)}, and a model has at most 2 GiB")


def _tensors(
    path: Path, found: Sequence[Any], declared: Sequence[onnx.ValueInfoProto]
) -> list[Tensor]:
    # ONNX Runtime also gives no sizes where it knows no rank, or doubts the declared one.
    kinds = {each.name: each.type.tensor_type for each in declared}
    scalars = {name for name, k in kinds.items() if k.HasField("shape") and not k.shape.dim}
    tensors = []
    for each in found:
        if (dtype := dtype_named(each.type.removeprefix("tensor(").removesuffix(")"))) is None:
            raise ModelError(
                f"{path}: {each.name!r} is a {each.type}, and inputs and outputs must be tensors "
                "of a type that NumPy has"
            )
        shape = tuple(size if isinstance(size, int) and size >= 0 else None for size in each.shape)
        tensors.append(Tensor(each.name, dtype, shape if shape or each.name in scalars else None))
    return tensors
