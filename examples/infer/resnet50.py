"""Write ResNet-50 as an ONNX file, with Microsoft's ImageNet weights (Apache-2.0).

    pip install huggingface_hub safetensors
    python examples/infer/resnet50.py resnet50.onnx
    isof infer resnet50.onnx PHOTO... --devices 2

The weights, 102 MB, come from Hugging Face, or from a folder that holds model.safetensors and
config.json. It needs no PyTorch.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from safetensors.numpy import load_file

REPOSITORY = "microsoft/resnet-50"
EPSILON = 1e-5


class Builder:
    def __init__(self, weights: dict[str, NDArray[np.float32]]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def operator(self, kind: str, name: str, *inputs: str, **attributes: object) -> str:
        self.nodes.append(onnx.helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def constant(self, name: str, array: NDArray[np.float32]) -> str:
        self.constants.append(onnx.numpy_helper.from_array(array, name))
        return name

    def convolution(self, name: str, source: str, stride: int = 1) -> str:
        """With its batch normalization folded in."""
        gain, shift, mean, variance = (
            self.weights[f"{name}.normalization.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gain / np.sqrt(variance + EPSILON)
        filters = self.weights[f"{name}.convolution.weight"] * scale[:, None, None, None]
        return self.operator(
            "Conv",
            name,
            source,
            self.constant(f"{name}.filters", filters),
            self.constant(f"{name}.bias", shift - mean * scale),
            strides=[stride] * 2,
            pads=[filters.shape[-1] // 2] * 4,
        )

    def relu(self, source: str) -> str:
        return self.operator("Relu", f"{source}.relu", source)

    def bottleneck(self, name: str, source: str, stride: int) -> str:
        inner = self.relu(self.convolution(f"{name}.layer.0", source))
        inner = self.relu(self.convolution(f"{name}.layer.1", inner, stride))
        inner = self.convolution(f"{name}.layer.2", inner)
        if f"{name}.shortcut.convolution.weight" in self.weights:
            source = self.convolution(f"{name}.shortcut", source, stride)
        return self.relu(self.operator("Add", f"{name}.sum", inner, source))


def convert(folder: Path) -> onnx.ModelProto:
    config = json.loads((folder / "config.json").read_bytes())
    net = Builder(load_file(folder / "model.safetensors"))
    last = net.relu(net.convolution("resnet.embedder.embedder", "picture", 2))
    last = net.operator("MaxPool", "pool", last, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, depth in enumerate(config["depths"]):
        for layer in range(depth):
            stride = 2 if stage and not layer else 1
            last = net.bottleneck(f"resnet.encoder.stages.{stage}.layers.{layer}", last, stride)
    last = net.operator("Flatten", "features", net.operator("GlobalAveragePool", "mean", last))
    head = (net.constant(n, net.weights[n]) for n in ("classifier.1.weight", "classifier.1.bias"))
    net.operator("Softmax", "scores", net.operator("Gemm", "logits", last, *head, transB=1))

    classes = [config["id2label"][str(at)].split(",")[0] for at in range(len(config["id2label"]))]
    picture, scores = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        for name, shape in (("picture", [1, 3, 224, 224]), ("scores", [1, len(classes)]))
    )
    graph = onnx.helper.make_graph(net.nodes, "resnet50", [picture], [scores], net.constants)
    model = onnx.helper.make_model_gen_version(
        graph, opset_imports=[onnx.helper.make_opsetid("", 17)]
    )
    onnx.helper.set_model_props(model, {"classes": json.dumps(classes)})
    return model


def download() -> Path:
    from huggingface_hub import hf_hub_download

    hf_hub_download(REPOSITORY, "config.json")
    return Path(hf_hub_download(REPOSITORY, "model.safetensors")).parent


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--weights", type=Path, metavar="FOLDER", help="instead of a download")
    arguments = parser.parse_args()
    onnx.save(convert(arguments.weights or download()), arguments.out)
