"""Give the published models the inputs and outputs that the engine uses."""

import numpy as np
from onnx import TensorProto
from onnx.helper import make_tensor_value_info as declare

from pagemill.engine.graphs import tensor_cores
from pagemill.engine.graphs.editor import PIXELS, Graph
from pagemill.engine.graphs.fusions import fuse

_DETECTOR_MEAN = np.array([0.485, 0.456, 0.406])
_DETECTOR_STD = np.array([0.229, 0.224, 0.225])
_GROUP = 128


def detector(source: bytes, *, for_directml: bool = False) -> bytes:
    """Grey bytes in; the map as bytes out, with the mean logit, in which a NaN anywhere survives."""
    graph = Graph(source)
    fuse(graph)
    _take_grey(graph, _DETECTOR_MEAN, _DETECTOR_STD)
    if for_directml:
        _use_microsoft_gelu(graph)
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
    for_directml: bool = False,
) -> bytes:
    """Grey bytes in; each step's best class and its probability out. `tanh` approximates GELU."""
    graph = Graph(source)
    fuse(graph)
    _take_grey(graph, np.full(3, 0.5), np.full(3, 0.5))
    softmax = _padded_softmax(graph)
    if tanh:
        for gelu in graph.nodes("Gelu"):
            graph.add("Gelu", gelu.input[0], approximate="tanh", to_tensor=gelu.output[0])
    if for_directml:
        _use_microsoft_gelu(graph)
    if for_cuda:
        tensor_cores.rewrite(graph)
    if half:
        tensor_cores.halve(graph)
    _take_best(graph, softmax, by_pooling=for_cuda)
    return graph.serialise(
        PIXELS,
        [
            declare("classes", TensorProto.INT32, ["rows", None]),
            declare("probabilities", TensorProto.FLOAT, ["rows", None]),
        ],
    )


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
        tensor = graph.add("Pad", tensor, np.array([0, 0, 0, 0, 0, 1, 0, 0]), np.array(1, np.float32))
    weights = np.einsum("ochw,kc->okhw", graph.constants[conv.input[1]], np.array(mix))
    conv.input[:2] = [tensor, graph.constant(weights.astype(np.float32))]


def _padded_softmax(graph: Graph) -> str:
    """The classifier, filled to whole groups with classes that never win.

    Its bias becomes the weight of a constant feature, which saves a pass over the largest tensor.
    """
    _, add, product = graph.chain(graph.output, "Softmax", "Add", "MatMul")
    weights, bias = graph.constants[product.input[1]], graph.constants[add.input[1]]
    features, classes = weights.shape
    padded = np.zeros((features + 8 - features % 8, classes + -classes % _GROUP), np.float32)
    padded[:features, :classes] = weights
    padded[features] = -1e4
    padded[features, :classes] = bias
    pads = np.array([0, 0, 0, 0, 0, len(padded) - features])
    steps = graph.add("Pad", product.input[0], pads, np.array(1, np.float32))
    return graph.add("Softmax", graph.add("MatMul", steps, padded), axis=2)


def _take_best(graph: Graph, softmax: str, *, by_pooling: bool) -> None:
    """Find the best group of classes, then the best in it: ArgMax is several times slower than ReduceMax.

    The probability is gathered, because a maximum may drop a NaN.
    """

    def position_of_best(tensor: str) -> str:
        return graph.add("Cast", graph.add("ArgMax", tensor, axis=2), to=TensorProto.INT32)

    groups = graph.add("Reshape", softmax, np.array([0, 0, -1, _GROUP]))
    if by_pooling:  # cuDNN's reduction is slow, and so is the processor's pooling.
        peaks = graph.add("Squeeze", graph.add("MaxPool", groups, kernel_shape=[1, _GROUP]), np.array([3]))
    else:
        peaks = graph.add("ReduceMax", groups, np.array([3]), keepdims=0)
    first = graph.add("Mul", position_of_best(peaks), np.array(_GROUP, np.int32))
    members = graph.add("Add", first, np.arange(_GROUP, dtype=np.int32))
    best = graph.add("Add", first, position_of_best(graph.add("GatherElements", softmax, members, axis=2)))
    probability = graph.add("Cast", graph.add("GatherElements", softmax, best, axis=2), to=TensorProto.FLOAT)
    graph.add("Squeeze", best, np.array([2]), to_tensor="classes")
    graph.add("Squeeze", probability, np.array([2]), to_tensor="probabilities")
