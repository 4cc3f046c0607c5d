"""Give a PP-OCR recogniser the engine's input and outputs, and change nothing within it."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from pagemill.engine.graphs.editor import PIXELS

# From this opset on, a reduction takes its axes as an input.
_AXES_AS_INPUT = 18


def recogniser(source: bytes) -> bytes:
    """In the graph's own opset, with operators that every one from 7 has."""
    model = onnx.load_from_string(source)
    graph = model.graph
    opset = next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    image, softmax = graph.input[0].name, graph.output[0].name
    constants = {"pagemill.half": np.array(127.5, np.float32), "pagemill.one": np.array(1, np.float32)}
    node = helper.make_node
    before = [
        node("Cast", [PIXELS.name], ["pagemill.grey"], to=TensorProto.FLOAT),
        node("Div", ["pagemill.grey", "pagemill.half"], ["pagemill.scaled"]),
        node("Sub", ["pagemill.scaled", "pagemill.one"], ["pagemill.centred"]),
        node("Concat", ["pagemill.centred"] * 3, [image], axis=1),
    ]
    if opset >= _AXES_AS_INPUT:
        constants["pagemill.axes"] = np.array([2])
        peak = node("ReduceMax", [softmax, "pagemill.axes"], ["probabilities"], keepdims=0)
    else:
        peak = node("ReduceMax", [softmax], ["probabilities"], axes=[2], keepdims=0)
    after = [
        node("ArgMax", [softmax], ["pagemill.best"], axis=2, keepdims=0),
        node("Cast", ["pagemill.best"], ["classes"], to=TensorProto.INT32),
        peak,
    ]
    outputs = [
        helper.make_tensor_value_info("classes", TensorProto.INT32, ["rows", None]),
        helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["rows", None]),
    ]
    weights = [*graph.initializer, *(numpy_helper.from_array(v, name) for name, v in constants.items())]
    wrapped = helper.make_graph([*before, *graph.node, *after], "pagemill", [PIXELS], outputs, weights)
    result = helper.make_model(wrapped, opset_imports=model.opset_import)
    result.ir_version = max(model.ir_version, 4)
    return bytes(result.SerializeToString())
