"""Give the published models the inputs and outputs that the engine uses."""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto
from onnx.helper import make_tensor_value_info as declare

from pagemill.engine.batches import Strip
from pagemill.engine.graphs import half_precision, tensor_cores
from pagemill.engine.graphs.editor import PIXELS, Graph
from pagemill.engine.graphs.fusions import average_in_stages, fuse
from pagemill.engine.graphs.strip import StripRewriter
from pagemill.engine.recogniser_file import Head
from pagemill.engine.shapes import LINE_HEIGHT

_DETECTOR_MEAN = np.array([0.485, 0.456, 0.406])
_DETECTOR_STD = np.array([0.229, 0.224, 0.225])
_GROUP = 128


def detector(source: bytes, *, for_webgpu: bool = False, for_directml: bool = False) -> bytes:
    """Grey bytes in; the map as bytes out, with the mean logit, in which a NaN anywhere survives."""
    graph = Graph(source)
    fuse(graph)
    _take_grey(graph, _DETECTOR_MEAN, _DETECTOR_STD)
    if for_directml:
        _use_microsoft_gelu(graph)
    if for_webgpu:
        average_in_stages(graph)
    (sigmoid,) = graph.chain(graph.output, "Sigmoid")
    # Flat rows keep a layout change from landing on the bytes, which WebGPU cannot transpose, and share
    # the mean among many work groups.
    logits = graph.add("Reshape", sigmoid.input[0], np.array([-1, 32 * 32]))
    scaled = graph.add("Mul", graph.add("Sigmoid", logits), np.array(255, np.float32))
    rounded = graph.add("Add", scaled, np.array(0.5, np.float32))
    graph.add("Cast", rounded, to=TensorProto.UINT8, to_tensor="map")
    graph.add("ReduceMean", logits, np.array([1]), keepdims=0, to_tensor="witness")
    return graph.serialise(
        PIXELS,
        [declare("map", TensorProto.UINT8, [None, None]), declare("witness", TensorProto.FLOAT, [None])],
    )


def recogniser(
    source: bytes,
    *,
    for_cuda: bool = False,
    half: bool = False,
    tanh: bool = False,
    for_webgpu: bool = False,
    for_directml: bool = False,
    head: Head | None = None,
    further_heads: Sequence[Head] = (),
    with_features: bool = False,
    strip: Strip | None = None,
) -> bytes:
    """Grey bytes in; each step's best class and its probability out. `tanh` approximates GELU.

    `head` replaces the classifier. The steps of each of `further_heads` follow its own in both outputs.
    With `strip`, it reads that instead of rows, and each row of its outputs has the widest line's steps.
    """
    graph = Graph(source)
    fuse(graph)
    _take_grey(graph, np.full(3, 0.5), np.full(3, 0.5))
    features, *own = _classifier(graph)
    softmaxes = _padded_softmaxes(graph, features, (head.weights, head.bias) if head else own, further_heads)
    rewriter = StripRewriter(graph, strip, for_cuda=for_cuda) if strip else None
    if rewriter:
        rewriter.separate_lines(features)
    if for_webgpu:
        average_in_stages(graph, LINE_HEIGHT)
    if tanh:
        _approximate_gelu(graph)
    if for_directml:
        _use_microsoft_gelu(graph)
    if for_cuda:
        tensor_cores.rewrite(graph)
    if half:
        half_precision.halve(graph)
    best = [_take_best(graph, *softmax, by_pooling=for_cuda) for softmax in softmaxes]
    for name, parts in zip(("classes", "probabilities"), zip(*best, strict=True), strict=True):
        joined = graph.add("Concat", *parts, axis=1) if len(parts) > 1 else parts[0]
        if rewriter:
            joined = rewriter.by_line(joined, 1 + len(further_heads))
        if for_webgpu:  # Squeezing into an output is a copy, which it would not replay.
            graph.add("Gather", joined, np.array(0, np.int32), axis=2, to_tensor=name)
        else:
            graph.add("Squeeze", joined, np.array([2]), to_tensor=name)
    outputs = [
        declare("classes", TensorProto.INT32, ["rows", None]),
        declare("probabilities", TensorProto.FLOAT, ["rows", None]),
    ]
    if with_features:
        graph.add("Identity", features, to_tensor="features")
        outputs.append(declare("features", TensorProto.FLOAT, ["rows", None, None]))
    return graph.serialise(PIXELS, outputs)


def published_head(source: bytes, alphabet: tuple[str, ...]) -> Head:
    _, weights, bias = _classifier(Graph(source))
    return Head(alphabet, weights, bias)


def _approximate_gelu(graph: Graph) -> None:
    for gelu in graph.nodes("Gelu"):
        graph.add("Gelu", gelu.input[0], approximate="tanh", to_tensor=gelu.output[0])


def _use_microsoft_gelu(graph: Graph) -> None:
    """DirectML lacks the standard Gelu, and the runtime would fuse an unfused one back into that."""
    for gelu in graph.nodes("Gelu"):
        graph.add("Gelu", gelu.input[0], domain="com.microsoft", to_tensor=gelu.output[0])


def _take_grey(graph: Graph, mean: np.ndarray, std: np.ndarray) -> None:
    """Fold three normalised copies of one grey channel into the first convolution.

    With u = grey / 127.5 - 1, channel c is u / (2 std) + (0.5 - mean) / std. The constant cannot go into
    the bias, because the convolution pads with zeros: where it is not zero it enters as a channel of ones.
    """
    (conv,) = (node for node in graph.nodes("Conv") if node.input[0] == graph.input and len(node.input) > 2)
    grey = graph.add("Cast", PIXELS.name, to=TensorProto.FLOAT)
    tensor = graph.add("Sub", graph.add("Div", grey, np.array(127.5, np.float32)), np.array(1, np.float32))
    mix = [0.5 / std]
    if (mean != 0.5).any():
        mix.append((0.5 - mean) / std)
        ones = graph.add("Add", graph.add("Mul", grey, np.array(0, np.float32)), np.array(1, np.float32))
        tensor = graph.add("Concat", tensor, ones, axis=1)
    weights = np.einsum("ochw,kc->okhw", graph.constants[conv.input[1]], np.array(mix))
    conv.input[:2] = [tensor, graph.constant(weights.astype(np.float32))]


def _classifier(graph: Graph) -> tuple[str, np.ndarray, np.ndarray]:
    """The tensor of features, and the weights and bias that read it."""
    _, add, product = graph.chain(graph.output, "Softmax", "Add", "MatMul")
    return product.input[0], graph.constants[product.input[1]], graph.constants[add.input[1]]


def _padded_softmaxes(
    graph: Graph, features: str, classifier: Sequence[np.ndarray], heads: Sequence[Head]
) -> list[tuple[str, int]]:
    """One for the classifier, and one for all the heads with their steps end to end, with their classes.

    Each is filled to whole groups with classes that never win. Its bias becomes the weight of a constant
    feature, which saves a pass over the largest tensor.
    """
    count = len(classifier[0])
    rows = count + 8 - count % 8
    steps = graph.add("Pad", features, np.array([0, 0, 0, 0, 0, rows - count]), np.array(1, np.float32))

    def logits(weights: np.ndarray, bias: np.ndarray, classes: int) -> str:
        padded = np.zeros((rows, classes), np.float32)
        padded[:count, : len(bias)] = weights
        padded[count] = -1e4
        padded[count, : len(bias)] = bias
        return graph.add("MatMul", steps, padded)

    own = len(classifier[1]) + -len(classifier[1]) % _GROUP
    tensors = [(logits(classifier[0], classifier[1], own), own)]
    if heads:
        most = max(len(head.alphabet) + -len(head.alphabet) % _GROUP for head in heads)
        parts = [logits(head.weights, head.bias, most) for head in heads]
        tensors.append((graph.add("Concat", *parts, axis=1) if len(parts) > 1 else parts[0], most))
    return [(graph.add("Softmax", tensor, axis=2), classes) for tensor, classes in tensors]


def _take_best(graph: Graph, softmax: str, classes: int, *, by_pooling: bool) -> tuple[str, str]:
    """Find the best group of classes, then the best in it: ArgMax is several times slower than ReduceMax.

    The probability is gathered, because a maximum may drop a NaN.
    """

    def position_of_best(tensor: str) -> str:
        return graph.add("Cast", graph.add("ArgMax", tensor, axis=2), to=TensorProto.INT32)

    groups = graph.add("Reshape", softmax, np.array([0, 0, -1, _GROUP]))
    if by_pooling:  # cuDNN's reduction is slow, and so is the processor's pooling.
        # It pools with channels last, so a group is every 128th class.
        image = graph.add("Transpose", groups, perm=[0, 3, 1, 2])
        pooled = graph.add("MaxPool", image, kernel_shape=[1, classes // _GROUP])
        peaks = graph.add("Squeeze", graph.add("Transpose", pooled, perm=[0, 2, 3, 1]), np.array([2]))
        first, step = position_of_best(peaks), _GROUP
    else:
        peaks = graph.add("ReduceMax", groups, np.array([3]), keepdims=0)
        first, step = graph.add("Mul", position_of_best(peaks), np.array(_GROUP, np.int32)), 1
    members = graph.add("Add", first, np.arange(0, classes if by_pooling else _GROUP, step, dtype=np.int32))
    within = position_of_best(graph.add("GatherElements", softmax, members, axis=2))
    best = graph.add("Add", first, graph.add("Mul", within, np.array(step, np.int32)))
    probability = graph.add("Cast", graph.add("GatherElements", softmax, best, axis=2), to=TensorProto.FLOAT)
    return best, probability
