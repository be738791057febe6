"""What a model's tensors depend on."""

import re
from collections.abc import Iterable, Iterator

import onnx

# Operators whose outputs' shapes follow from the values of any input, or of any but the first.
_SHAPED_BY_ANY = re.compile(
    r"If|Loop|NonZero|NonMaxSuppression|Unique|Compress|Range|ConstantOfShape|\w+Window"
    r"|MelWeightMatrix|ImageDecoder|StringNormalizer|StringSplit|Tokenizer|\w+Search|Sampling"
)
_SHAPED_BY_LATER = re.compile(
    r"Reshape|Expand|Tile|Slice|Pad|CenterCropPad|Resize|Upsample|Squeeze|Unsqueeze|Split|TopK"
    r"|Reduce\w+|OneHot|MaxUnpool|Col2Im|AffineGrid|DFT|STFT|SplitToSequence|Sequence(At|Erase)"
)
_RANDOM = re.compile(r"Random\w+|Bernoulli|Multinomial")


def needs(node: onnx.NodeProto) -> Iterator[str]:
    """With the names that its branches or body use, among them their own."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        for graph in (attribute.g, *attribute.graphs):
            for inner in graph.node:
                yield from needs(inner)
            yield from (output.name for output in graph.output)


def unsteady_tensors(graph: onnx.GraphProto, inputs: Iterable[str]) -> set[str]:
    """Those whose shapes may differ between `inputs` of one shape."""
    varying, unsteady = set(inputs), set[str]()
    for node in graph.node:
        needed = list(needs(node))
        shaping = needed[1:] if _SHAPED_BY_LATER.fullmatch(node.op_type) else []
        if _SHAPED_BY_ANY.fullmatch(node.op_type):
            shaping = needed
        if not (unsteady.isdisjoint(needed) and varying.isdisjoint(shaping)):
            unsteady.update(node.output)
            varying.update(node.output)
        elif _RANDOM.fullmatch(node.op_type) or not (
            node.op_type in ("Shape", "Size") or varying.isdisjoint(needed)
        ):
            varying.update(node.output)
    return unsteady


def drop_idle_operators(graph: onnx.GraphProto) -> None:
    """Those on which no output depends."""
    wanted = {output.name for output in graph.output}
    for at in reversed(range(len(graph.node))):
        if wanted.isdisjoint(graph.node[at].output):
            del graph.node[at]
        else:
            wanted.update(needs(graph.node[at]))
