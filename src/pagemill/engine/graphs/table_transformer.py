"""Build Table Transformer's graph from its weights: a DETR with a ResNet-18 and pre-norm layers.

The image lies at the top left of the input, and pixels of value 0 are padding. Padding is left out of
attention and of the position embedding, and is zeroed before every convolution, as the image's border
would be. So the outputs are those of the image alone.
"""

import re

import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto
from onnx.helper import make_tensor_value_info as declare

from pagemill.engine.graphs.editor import PIXELS, Graph

_MEAN = np.array([0.485, 0.456, 0.406])
_STD = np.array([0.229, 0.224, 0.225])
_WIDTH = 256
_HEADS = 8
_LAYERS = 6
_EPSILON = 1e-5
# The structure model names its ResNet's weights as `transformers` does, and the detector as `timm` does.
_RENAMED = (
    (r"^(model\.)?(backbone\.conv_encoder\.model\.)?", ""),
    (r"embedder\.embedder\.convolution", "conv1"),
    (r"embedder\.embedder\.normalization", "bn1"),
    (r"encoder\.stages\.(\d)\.layers", lambda match: f"layer{int(match[1]) + 1}"),
    (r"layer\.(\d)\.convolution", lambda match: f"conv{int(match[1]) + 1}"),
    (r"layer\.(\d)\.normalization", lambda match: f"bn{int(match[1]) + 1}"),
    (r"shortcut\.convolution", "downsample.0"),
    (r"shortcut\.normalization", "downsample.1"),
)


def build(source: bytes) -> bytes:
    """Grey bytes in; out, each query's class probabilities, and its box's centre and size from 0 to 1."""
    network = _Network({_common_name(name): value for name, value in safetensors.numpy.load(source).items()})
    features, mask = network.backbone()
    network.heads(network.transformer(features, mask))
    outputs = [declare(name, TensorProto.FLOAT, ["rows", None, None]) for name in ("probabilities", "boxes")]
    return network.graph.serialise(PIXELS, outputs)


def _common_name(name: str) -> str:
    for pattern, replacement in _RENAMED:
        name = re.sub(pattern, replacement, name)
    return name


def _single(value: ArrayLike) -> NDArray[np.float32]:
    return np.asarray(value, np.float32)


class _Network:
    """Each method adds nodes, and takes and returns the names of tensors."""

    def __init__(self, weights: dict[str, NDArray[np.float32]]) -> None:
        self.graph = Graph()
        self._add = self.graph.add
        self._weights = weights

    def backbone(self) -> tuple[str, str]:
        """The features at a 32nd of the size, and a mask that is 1 on the image and 0 on padding."""
        add = self._add
        grey = add("Cast", PIXELS.name, to=TensorProto.FLOAT)
        mask = add("Clip", grey, _single(0), _single(1))
        # Each normalised colour is a mix of the grey and the mask, and both are zero on padding.
        weights, bias = self._folded("conv1", "bn1")
        weights = np.einsum("ochw,kc->okhw", weights, np.array([1 / (255 * _STD), -_MEAN / _STD]))
        tensor = add("Relu", self._convolve(add("Concat", grey, mask, axis=1), _single(weights), bias, 2))
        mask = self._halved(mask)
        tensor = add("MaxPool", add("Mul", tensor, mask), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
        mask = self._halved(mask)
        tensor = add("Mul", tensor, mask)
        for stage in range(1, 5):
            if stage > 1:
                mask = self._halved(mask)
            tensor = self._residual_block(tensor, mask, f"layer{stage}.0", stride=2 if stage > 1 else 1)
            tensor = self._residual_block(tensor, mask, f"layer{stage}.1", stride=1)
        weights, bias = self._weights["input_projection.weight"], self._weights["input_projection.bias"]
        return self._convolve(tensor, weights, bias, 1), mask

    def transformer(self, features: str, mask: str) -> str:
        add = self._add
        memory, positions = self._tokens(features), self._tokens(self._positions(mask))
        padding = add("Sub", add("Reshape", mask, np.array([0, 1, 1, -1])), _single(1))
        penalty = add("Mul", padding, _single(1e9))
        for layer in (f"encoder.layers.{number}" for number in range(_LAYERS)):
            memory = self._feed_forward(self._self_attention(memory, positions, layer, penalty), layer)
        memory = self._normalise(memory, "encoder.layernorm")
        keys = add("Add", memory, positions)

        embeddings = self._weights["query_position_embeddings.weight"][None]
        slots, state = self.graph.constant(embeddings), self.graph.constant(np.zeros_like(embeddings))
        for layer in (f"decoder.layers.{number}" for number in range(_LAYERS)):
            state = self._self_attention(state, slots, layer)
            queries = add("Add", self._normalise(state, f"{layer}.encoder_attn_layer_norm"), slots)
            state = add("Add", self._attend(queries, keys, memory, f"{layer}.encoder_attn", penalty), state)
            state = self._feed_forward(state, layer)
        return self._normalise(state, "decoder.layernorm")

    def heads(self, state: str) -> None:
        add = self._add
        add("Softmax", self._linear(state, "class_labels_classifier"), axis=2, to_tensor="probabilities")
        for number in range(2):
            state = add("Relu", self._linear(state, f"bbox_predictor.layers.{number}"))
        add("Sigmoid", self._linear(state, "bbox_predictor.layers.2"), to_tensor="boxes")

    def _residual_block(self, tensor: str, mask: str, name: str, stride: int) -> str:
        add = self._add
        inner = self._convolve(tensor, *self._folded(f"{name}.conv1", f"{name}.bn1"), stride)
        inner = add("Mul", add("Relu", inner), mask)
        inner = self._convolve(inner, *self._folded(f"{name}.conv2", f"{name}.bn2"), 1)
        if stride > 1:
            shortcut = self._folded(f"{name}.downsample.0", f"{name}.downsample.1")
            tensor = self._convolve(tensor, *shortcut, stride)
        return add("Mul", add("Relu", add("Add", inner, tensor)), mask)

    def _folded(self, convolution: str, norm: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """A convolution's weights and bias, with the batch normalisation that follows it."""
        gain, shift, mean, variance = (
            self._weights[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gain / np.sqrt(variance + _EPSILON)
        weights = self._weights[f"{convolution}.weight"] * scale[:, None, None, None]
        return _single(weights), _single(shift - mean * scale)

    def _convolve(
        self, tensor: str, weights: NDArray[np.float32], bias: NDArray[np.float32], stride: int
    ) -> str:
        size = weights.shape[-1]
        form = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
        return self._add("Conv", tensor, weights, bias, to_tensor="", **form)

    def _halved(self, mask: str) -> str:
        return self._add("MaxPool", mask, kernel_shape=[2, 2], strides=[2, 2])

    def _positions(self, mask: str) -> str:
        """Sines and cosines of the row, then of the column, which run to 2 pi across the image."""
        add, channels = self._add, np.arange(_WIDTH // 2).reshape(1, -1, 1, 1)
        frequencies = _single(2 * np.pi / 10000 ** (2 * (channels // 2) / channels.size))
        phases = _single(channels % 2 * np.pi / 2)
        halves = []
        for axis in (2, 3):
            length = add("Add", add("ReduceSum", mask, np.array([axis])), _single(1e-6))
            share = add("Div", add("CumSum", mask, np.array(axis, np.int32)), length)
            halves.append(add("Sin", add("Add", add("Mul", share, frequencies), phases)))
        return add("Concat", *halves, axis=1)

    def _tokens(self, image: str) -> str:
        return self._add("Transpose", self._add("Reshape", image, np.array([0, _WIDTH, -1])), perm=[0, 2, 1])

    def _self_attention(self, state: str, positions: str, layer: str, penalty: str | None = None) -> str:
        values = self._normalise(state, f"{layer}.self_attn_layer_norm")
        placed = self._add("Add", values, positions)
        return self._add("Add", self._attend(placed, placed, values, f"{layer}.self_attn", penalty), state)

    def _attend(self, queries: str, keys: str, values: str, name: str, penalty: str | None) -> str:
        add, depth = self._add, _WIDTH // _HEADS

        def by_head(tensor: str, order: list[int]) -> str:
            return add("Transpose", add("Reshape", tensor, np.array([0, 0, _HEADS, depth])), perm=order)

        queries = by_head(self._linear(queries, f"{name}.q_proj", depth**-0.5), [0, 2, 1, 3])
        scores = add("MatMul", queries, by_head(self._linear(keys, f"{name}.k_proj"), [0, 2, 3, 1]))
        shares = add("Softmax", add("Add", scores, penalty) if penalty else scores, axis=3)
        mixed = add("MatMul", shares, by_head(self._linear(values, f"{name}.v_proj"), [0, 2, 1, 3]))
        joined = add("Reshape", add("Transpose", mixed, perm=[0, 2, 1, 3]), np.array([0, 0, _WIDTH]))
        return self._linear(joined, f"{name}.out_proj")

    def _feed_forward(self, state: str, layer: str) -> str:
        hidden = self._linear(self._normalise(state, f"{layer}.final_layer_norm"), f"{layer}.fc1")
        return self._add("Add", self._linear(self._add("Relu", hidden), f"{layer}.fc2"), state)

    def _linear(self, tensor: str, name: str, scale: float = 1) -> str:
        weights, bias = (_single(self._weights[f"{name}.{part}"] * scale) for part in ("weight", "bias"))
        return self._add("Add", self._add("MatMul", tensor, weights.T), bias)

    def _normalise(self, tensor: str, name: str) -> str:
        gain, shift = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return self._add("LayerNormalization", tensor, gain, shift, axis=-1, epsilon=_EPSILON)
