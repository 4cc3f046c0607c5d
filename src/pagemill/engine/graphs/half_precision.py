"""Make a graph compute in half precision."""

import numpy as np
from onnx import TensorProto

from pagemill.engine.graphs.editor import Graph, attribute


def halve(graph: Graph) -> None:
    """Call it before adding the nodes that must stay in single."""
    for name, value in graph.constants.items():
        if value.dtype == np.float32:
            graph.constants[name] = value.astype(np.float16)
    for cast in graph.nodes("Cast"):
        if attribute(cast, "to") == TensorProto.FLOAT:
            graph.add("Cast", cast.input[0], to=TensorProto.FLOAT16, to_tensor=cast.output[0])
