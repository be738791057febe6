"""Write SqueezeNet 1.1 as an ONNX file, with seeded random weights.

    python examples/infer/squeezenet.py squeezenet.onnx
    isof infer squeezenet.onnx PHOTO... --devices 3 --split

The layers are those of Iandola and others (2016), so it splits and performs as a trained one does,
but its classes mean nothing.
"""

import sys

import numpy as np
import onnx

# The channels that each fire module squeezes to; it expands to eight times as many.
FIRES = (16, 16, "pool", 32, 32, "pool", 48, 48, 64, 64)
CLASSES = 1000


def squeezenet(seed: int = 0) -> onnx.ModelProto:
    random = np.random.default_rng(seed)
    nodes: list[onnx.NodeProto] = []
    weights: list[onnx.TensorProto] = []

    def operator(kind: str, *inputs: str, name: str = "", **attributes: object) -> str:
        name = name or f"{kind.lower()}{len(nodes)}"
        nodes.append(onnx.helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def convolution(source: str, before: int, after: int, size: int, **attributes: object) -> str:
        spread = np.sqrt(2 / (before * size * size))  # So that values neither fade nor grow.
        filters = random.normal(0, spread, (after, before, size, size)).astype(np.float32)
        weights.append(onnx.numpy_helper.from_array(filters, f"filters{len(weights)}"))
        return operator("Relu", operator("Conv", source, weights[-1].name, **attributes))

    last, channels = convolution("picture", 3, 64, 3, strides=[2, 2]), 64
    for fire in ("pool", *FIRES):
        if isinstance(fire, str):
            last = operator("MaxPool", last, kernel_shape=[3, 3], strides=[2, 2])
            continue
        squeezed = convolution(last, channels, fire, 1)
        narrow = convolution(squeezed, fire, 4 * fire, 1)
        wide = convolution(squeezed, fire, 4 * fire, 3, pads=[1] * 4)
        last, channels = operator("Concat", narrow, wide, axis=1), 8 * fire
    last = operator("GlobalAveragePool", convolution(last, channels, CLASSES, 1))
    operator("Softmax", operator("Flatten", last), name="scores")

    picture, scores = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        for name, shape in (("picture", [1, 3, 224, 224]), ("scores", [1, CLASSES]))
    )
    graph = onnx.helper.make_graph(nodes, "squeezenet", [picture], [scores], weights)
    return onnx.helper.make_model_gen_version(
        graph, opset_imports=[onnx.helper.make_opsetid("", 17)]
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(f"usage: {sys.argv[0]} OUT.onnx")
    onnx.save(squeezenet(), sys.argv[1])
