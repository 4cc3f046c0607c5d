"""Make a graph compute in half precision."""

import numpy as np
from onnx import TensorProto

from pagemill.engine.graphs.editor import Graph, attribute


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
    """Take a halved graph's means over whole images in single precision, since their sums overflow."""
    for pool in graph.nodes("GlobalAveragePool"):
        mean = graph.add("GlobalAveragePool", graph.add("Cast", pool.input[0], to=TensorProto.FLOAT))
        graph.add("Cast", mean, to=TensorProto.FLOAT16, to_tensor=pool.output[0])
