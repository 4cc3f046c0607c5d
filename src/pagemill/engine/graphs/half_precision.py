"""Make a graph compute in half precision."""

import numpy as np
from onnx import TensorProto

from pagemill.engine.graphs.editor import PIXELS, Graph, attribute

# The detector's coarsest images have a position for so many pixels each way, and its shapes are multiples.
_COARSEST = 32


def halve(graph: Graph) -> None:
    """Call it before adding the nodes that must stay in single."""
    scales = {name for resize in graph.nodes("Resize") for name in resize.input[1:]}
    for name, value in graph.constants.items():
        if value.dtype == np.float32 and name not in scales:
            graph.constants[name] = value.astype(np.float16)
    for cast in graph.nodes("Cast"):
        if attribute(cast, "to") == TensorProto.FLOAT:
            graph.add("Cast", cast.input[0], to=TensorProto.FLOAT16, to_tensor=cast.output[0])


def average_in_single(graph: Graph) -> None:
    """Take the halved detector's means over a page in single precision, since their sums overflow.

    Each image is first averaged down to the coarsest, which also shares the work among more threads.
    """
    pitches = {PIXELS.name: 1.0}
    for node in graph.ordered([graph.output]):
        pitch = next((pitches[name] for name in node.input if name in pitches), None)
        if pitch is None:
            continue
        if node.op_type == "GlobalAveragePool":
            cell = [int(_COARSEST / pitch)] * 2
            image = node.input[0]
            if cell[0] > 1:
                image = graph.add("AveragePool", image, kernel_shape=cell, strides=cell)
            mean = graph.add("GlobalAveragePool", graph.add("Cast", image, to=TensorProto.FLOAT))
            graph.add("Cast", mean, to=TensorProto.FLOAT16, to_tensor=node.output[0])
        elif node.op_type == "Resize":
            pitches[node.output[0]] = pitch / graph.constants[node.input[2]][-1]
        else:
            pitches[node.output[0]] = pitch * attribute(node, "strides", [1])[-1]
