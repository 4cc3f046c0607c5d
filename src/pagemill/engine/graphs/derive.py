"""Give the published models the inputs and outputs that the engine uses."""

import numpy as np
from onnx import TensorProto
from onnx.helper import make_tensor_value_info as declare

from pagemill.engine.graphs.editor import Graph
from pagemill.engine.graphs.fusions import fuse

_DETECTOR_MEAN = np.array([0.485, 0.456, 0.406])
_DETECTOR_STD = np.array([0.229, 0.224, 0.225])
_PIXELS = declare("pixels", TensorProto.UINT8, ["rows", 1, "height", "width"])


def detector(source: bytes) -> bytes:
    """Grey bytes in; the map as bytes out, with the mean logit, in which a NaN anywhere survives."""
    graph = Graph(source)
    fuse(graph)
    _take_grey(graph, _DETECTOR_MEAN, _DETECTOR_STD)
    (sigmoid,) = graph.chain(graph.output, "Sigmoid")
    scaled = graph.add("Mul", graph.output, np.array(255, np.float32))
    rounded = graph.add("Add", scaled, np.array(0.5, np.float32))
    graph.add("Cast", rounded, to=TensorProto.UINT8, to_tensor="map")
    # Row by row: a GPU gives a whole reduction to one work group.
    graph.add("ReduceMean", sigmoid.input[0], np.array([3]), keepdims=0, to_tensor="witness")
    return graph.serialise(
        _PIXELS,
        [
            declare("map", TensorProto.UINT8, ["rows", 1, None, None]),
            declare("witness", TensorProto.FLOAT, ["rows", 1, None]),
        ],
    )


def recogniser(source: bytes) -> bytes:
    """Grey bytes in; each step's best class and its probability out."""
    graph = Graph(source)
    fuse(graph)
    _take_grey(graph, np.full(3, 0.5), np.full(3, 0.5))
    graph.add("ReduceMax", graph.output, np.array([2]), keepdims=0, to_tensor="probabilities")
    best = graph.add("ArgMax", graph.output, axis=2, keepdims=0)
    graph.add("Cast", best, to=TensorProto.INT32, to_tensor="classes")
    return graph.serialise(
        _PIXELS,
        [
            declare("classes", TensorProto.INT32, ["rows", None]),
            declare("probabilities", TensorProto.FLOAT, ["rows", None]),
        ],
    )


def _take_grey(graph: Graph, mean: np.ndarray, std: np.ndarray) -> None:
    """Fold three normalised copies of one grey channel into the first convolution.

    With u = grey / 127.5 - 1, channel c is u / (2 std) + (0.5 - mean) / std. The constant cannot go into
    the bias, because the convolution pads with zeros: where it is not zero it enters as a channel of ones.
    """
    (conv,) = (node for node in graph.nodes("Conv") if node.input[0] == graph.input and len(node.input) > 2)
    grey = graph.add("Cast", _PIXELS.name, to=TensorProto.FLOAT)
    tensor = graph.add("Sub", graph.add("Div", grey, np.array(127.5, np.float32)), np.array(1, np.float32))
    mix = [0.5 / std]
    if (mean != 0.5).any():
        mix.append((0.5 - mean) / std)
        tensor = graph.add("Pad", tensor, np.array([0, 0, 0, 0, 0, 1, 0, 0]), np.array(1, np.float32))
    weights = np.einsum("ochw,kc->okhw", graph.constants[conv.input[1]], np.array(mix))
    conv.input[:2] = [tensor, graph.constant(weights.astype(np.float32))]
