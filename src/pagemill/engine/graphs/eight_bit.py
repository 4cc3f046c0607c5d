"""Compute a derived recogniser's large 1x1 convolutions, and its classifier, in eight-bit integers.

Each becomes a product of matrices whose sums leave it as floats, so that only its input and its weights
are rounded. The inputs' ranges are fixed, which keeps a line's text independent of any other line.
"""

import json
from dataclasses import dataclass
from importlib.resources import files

import numpy as np
from onnx import NodeProto

from pagemill.engine.graphs.editor import PIXELS, Graph, is_pointwise

_LARGEST_WEIGHT = 127
# A classifier with fewer classes costs too little to be worth any error.
_MANY_CLASSES = 2048
_TO_CHANNELS_LAST, _TO_CHANNELS_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]


@dataclass(frozen=True)
class Activations:
    """What a product is given: the range to which it is clipped, and each channel's mean.

    `losses` has what clipping and rounding take from each mean, in steps.
    """

    low: float
    high: float
    means: list[float]
    losses: list[float]

    @property
    def step(self) -> float:
        return (self.high - self.low) / 255

    @property
    def zero(self) -> int:
        return round(-self.low / self.step)


def calibration(model_name: str) -> list[Activations]:
    """For each of the model's `rounded_tensors`, as models/make_calibration.py measured them."""
    stored = files(__package__).joinpath("calibrations", f"{model_name}.json").read_bytes()
    return [Activations(**fields) for fields in json.loads(stored)]


def rounded_tensors(graph: Graph) -> list[str]:
    """The input of each convolution that is replaced, and last the features."""
    (pad,) = graph.nodes("Pad")
    return [node.input[0] for node in (*_convolutions(graph), pad)]


def quantise(derived: bytes, calibrated: list[Activations]) -> bytes:
    graph = Graph(derived)
    *of_convolutions, of_features = calibrated
    layout = _ChannelsLast(graph)
    for conv, activations in zip(_convolutions(graph), of_convolutions, strict=True):
        weights = graph.constants[conv.input[1]][:, :, 0, 0].T
        bias = graph.constants[conv.input[2]] if len(conv.input) > 2 else np.zeros(1)
        layout.replace(conv.output[0], _product(graph, layout.of(conv.input[0]), activations, weights, bias))
    layout.carry_through_sums()
    _replace_classifiers(graph, of_features)
    return graph.serialise(PIXELS, graph.outputs)


def _convolutions(graph: Graph) -> list[NodeProto]:
    """Those before and after each GELU, which do three quarters of the arithmetic."""
    nodes = graph.ordered([graph.output])
    expanded = {node.input[0] for node in nodes if node.op_type == "Gelu"}
    return [
        node
        for node in nodes
        if node.op_type == "Conv"
        and is_pointwise(graph, node)
        and (node.output[0] in expanded or graph.chain(node.input[0], "Gelu"))
    ]


def _replace_classifiers(graph: Graph, activations: Activations) -> None:
    """Each reads the features padded with ones, and has its bias in the first row beyond them."""
    count = len(activations.means)
    for node in graph.nodes("MatMul"):
        padded = graph.chain(node.input[0], "Pad")
        if padded and (weights := graph.constants[node.input[1]]).shape[1] >= _MANY_CLASSES:
            logits = _product(graph, padded[0].input[0], activations, weights[:count], weights[count])
            graph.add("Identity", logits, to_tensor=node.output[0])


def _product(
    graph: Graph, tensor: str, activations: Activations, weights: np.ndarray, bias: np.ndarray
) -> str:
    """tensor @ weights + bias, with one step for the tensor and one for each column of the weights."""
    step, zero = np.array(activations.step, np.float32), np.array(activations.zero, np.uint8)
    weight_steps = _weight_steps(weights)
    rounded = np.rint(weights / weight_steps)
    # The bias makes up for what rounding takes from the mean output.
    means, losses = np.array([activations.means, activations.losses])[:, :, None]
    lost = (means * weights - (means - losses * step) * rounded * weight_steps).sum(axis=0)
    return graph.add(
        "MatMulIntegerToFloat",
        *(graph.add("QuantizeLinear", tensor, step, zero), rounded.astype(np.int8)),
        *(step, weight_steps),
        *(zero, np.array(0, np.int8)),
        (bias + lost).astype(np.float32),
        domain="com.microsoft",
    )


def _weight_steps(weights: np.ndarray) -> np.ndarray:
    """Without VNNI, an x86 processor adds the products of each two rows in 16 bits.

    Two such weights together fit one byte too, so no sum saturates whichever instructions the runtime uses.
    """
    largest = np.abs(np.concatenate([weights, weights[::2] + weights[1::2]])).max(axis=0)
    return np.asarray(np.maximum(largest / _LARGEST_WEIGHT, 1e-12), np.float32)


class _ChannelsLast:
    """Keeps a block's images in the layout of its products, from one depthwise convolution to the next.

    The runtime merges a transpose beside such a convolution with its own change of layout.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._twins: dict[str, str] = {}

    def of(self, image: str) -> str:
        if image not in self._twins:
            graph, maker = self._graph, self._graph.makers[image]
            if maker.op_type in ("Gelu", "Mul", "Add"):
                twin = graph.add(maker.op_type, *map(self.of, maker.input))
                graph.makers[twin].attribute.extend(maker.attribute)
                self.replace(image, twin)
            else:
                self._twins[image] = graph.add("Transpose", image, perm=_TO_CHANNELS_LAST)
        return self._twins[image]

    def replace(self, image: str, twin: str) -> None:
        self._twins[image] = twin
        self._graph.add("Transpose", twin, perm=_TO_CHANNELS_FIRST, to_tensor=image)

    def carry_through_sums(self) -> None:
        for node in (*self._graph.nodes("Gelu"), *self._graph.nodes("Add")):
            if all(image in self._twins for image in node.input):
                self.of(node.output[0])
