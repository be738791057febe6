"""Where a model's sequence of operators may be cut, and a span of it as a model of its own."""

import copy
from collections.abc import Iterator, Sequence

import numpy as np
import onnx

from .._errors import ModelError
from .._sizes import format_size
from .cuts import Floats
from .dependence import needs
from .profiling import Profile
from .stages import MAX_TENSORS, Stage
from .tensors import Tensor

# What a byte costs each end of a sealed transfer, roughly.
_SECONDS_PER_BYTE = 0.5e-9
_SUMS = ("Add", "Sum")
_CONVOLUTIONS = ("Conv", "BatchNormalization")


class Cutter:
    def __init__(self, found: Profile, whole: Stage) -> None:
        self._model, self._graph = found.model, found.model.graph
        self._nodes = nodes = list(self._graph.node)
        self._tensors = {each.name: each for each in whole.outputs} | found.tensors
        self._steady = found.tensors
        self._inputs = {each.name: self._tensors.get(each.name, each) for each in whole.inputs}
        self._results = [each.name for each in whole.outputs]
        self._needs = [set(needs(node)) for node in nodes]
        self._made_at = {name: at for at, node in enumerate(nodes) for name in node.output if name}
        self._last_use = {name: at for at, names in enumerate(self._needs) for name in names}
        weights = {each.name: each.ByteSize() for each in self._graph.initializer}
        self.weight_bytes = np.array(
            [
                node.ByteSize() + sum(weights.get(name, 0) for name in names)
                for node, names in zip(nodes, self._needs, strict=True)
            ],
            np.float64,
        )
        self.crossing_s = self._crossing_s()

    def stage(self, span: slice) -> Stage:
        is_last = span.stop == len(self._nodes)
        made = [name for name, at in self._made_at.items() if span.start <= at < span.stop]
        # A result that no operator makes is an input or a constant.
        passed = [name for name in self._results if is_last and name not in self._made_at]
        needed = set(passed).union(*self._needs[span])
        earlier = [name for name, at in self._made_at.items() if at < span.start]
        inputs = [self._inputs[name] for name in self._inputs if name in needed]
        inputs += [self._tensors[name] for name in earlier if name in needed]
        kept = [n for n in made if n in self._results or self._last_use.get(n, 0) >= span.stop]
        outputs = [self._tensors[name] for name in (*kept, *passed)]
        graph = onnx.helper.make_graph(
            list(self._with_skips_pooled(self._nodes[span], inputs)),
            self._graph.name,
            [*map(_value_info, inputs), *self._overridable(needed)],
            list(map(_value_info, outputs)),
            [each for each in self._graph.initializer if each.name in needed],
            sparse_initializer=[
                each for each in self._graph.sparse_initializer if each.values.name in needed
            ],
        )
        model = onnx.helper.make_model(
            graph,
            ir_version=self._model.ir_version,
            opset_imports=self._model.opset_import,
            functions=self._model.functions,
        )
        return Stage(model.SerializeToString(), inputs, outputs)

    def why_not(self, name: str, count: int, most_bytes: int) -> ModelError:
        if (places := max(int(np.isfinite(self.crossing_s).sum()) - 1, 1)) < count:
            most = f"{places} stage{'s' * (places > 1)}"
            return ModelError(f"{name} can be cut into at most {most}, not {count}")
        return ModelError(
            f"{name} has {format_size(int(self.weight_bytes.sum()))} of weights, which can't be "
            f"cut into {count} stages of at most {format_size(most_bytes)}; use more devices, or "
            "larger ones"
        )

    def _with_skips_pooled(
        self, nodes: Sequence[onnx.NodeProto], inputs: Sequence[Tensor]
    ) -> Iterator[onnx.NodeProto]:
        """ONNX Runtime has a convolution add in place only to what is in its own blocked layout.

        An input isn't, so the sum would be slower and round otherwise. Pooling over one element
        changes no value, and gives that layout.
        """
        skips = {
            tensor.name
            for tensor in inputs
            if tensor.name in self._made_at
            and tensor.dtype == "f4"
            and len(tensor.shape or ()) == 4
        }
        for node in nodes:
            if node.op_type not in _SUMS or not self._fused_input(node):
                yield node
                continue
            changed = copy.deepcopy(node)
            for place, name in enumerate(node.input):
                if name in skips:
                    pooled = changed.input[place] = f"{node.name}:{place}"
                    yield onnx.helper.make_node(
                        "AveragePool", [name], [pooled], kernel_shape=[1, 1]
                    )
            yield changed

    def _overridable(self, needed: set[str]) -> list[onnx.ValueInfoProto]:
        """They stay inputs, or ONNX Runtime would fold them, and round otherwise."""
        return [i for i in self._graph.input if i.name in needed and i.name not in self._inputs]

    def _crossing_s(self) -> Floats:
        seconds, tensors = np.zeros((2, len(self._nodes) + 1))
        fused = set(map(self._fused_input, self._nodes))  # They would round otherwise if parted.
        for name, made_at in self._made_at.items():
            span = slice(made_at + 1, self._last_use.get(name, 0) + 1)
            layout = self._steady[name].layout if name in self._steady else None
            if layout and name not in fused:
                seconds[span] += layout.nbytes * _SECONDS_PER_BYTE
            else:
                seconds[span] = np.inf
            tensors[span] += 1
        return np.where(tensors <= MAX_TENSORS // 4, seconds, np.inf)

    def _fused_input(self, node: onnx.NodeProto) -> str | None:
        """A stage's own session also fuses a sum with its first convolution, and with a Relu."""
        makers = _CONVOLUTIONS if node.op_type in _SUMS else _SUMS * (node.op_type == "Relu")
        made = (name for name in node.input if name in self._made_at)
        return next((n for n in made if self._nodes[self._made_at[n]].op_type in makers), None)


def _value_info(tensor: Tensor) -> onnx.ValueInfoProto:
    kind = onnx.helper.np_dtype_to_tensor_dtype(tensor.dtype)
    return onnx.helper.make_tensor_value_info(tensor.name, kind, tensor.shape)
