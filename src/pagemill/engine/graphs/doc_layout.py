"""Give PP-DocLayoutV3 the input and output that the engine uses."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.utils import Extractor

from pagemill.engine.graphs.editor import PIXELS
from pagemill.engine.shapes import LAYOUT_SHAPE

_INPUTS = ["image", "im_shape", "scale_factor"]
_REGIONS = "fetch_name_0"


def derive(source: bytes) -> bytes:
    """One grey page in; out, a row for each region: class, score, box in the input's pixels, and rank.

    The regions' masks, 48 MB a page, are cut from the graph. It keeps its own operator set.
    """
    model = Extractor(onnx.load_from_string(source)).extract_model(_INPUTS, [_REGIONS])
    constants = {"pagemill.white": 255, "im_shape": [LAYOUT_SHAPE], "scale_factor": [[1, 1]]}
    graph = model.graph
    graph.initializer.extend(
        numpy_helper.from_array(np.array(value, np.float32), name) for name, value in constants.items()
    )
    first = [
        helper.make_node("Cast", [PIXELS.name], ["pagemill.grey"], to=TensorProto.FLOAT),
        helper.make_node("Div", ["pagemill.grey", "pagemill.white"], ["pagemill.scaled"]),
        helper.make_node("Concat", ["pagemill.scaled"] * 3, ["image"], axis=1),
    ]
    for position, node in enumerate(first):
        graph.node.insert(position, node)
    del graph.input[:]
    graph.input.append(PIXELS)
    return bytes(model.SerializeToString())
