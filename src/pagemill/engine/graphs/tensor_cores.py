"""Rewrites of a recogniser that only pay on CUDA."""

import math

import numpy as np
from onnx import NodeProto

from pagemill.engine.graphs.editor import Graph, attribute, is_pointwise

# Tensor cores take this many channels at a time.
_CHANNELS_PER_GROUP = 8
# Faster than 8 or 16, and than depthwise itself.
_CHANNELS_PER_CONVOLUTION = 4


def rewrite(graph: Graph) -> None:
    _multiply_pointwise(graph)
    _group_depthwise(graph)
    _add_biases_apart(graph)
    _align_attention_heads(graph)
    _fuse_attention(graph)


def _multiply_pointwise(graph: Graph) -> None:
    """Turn 1x1 convolutions into matrix products, so that each bias fuses with its GELU.

    With channels last, the runtime cancels the transposes.
    """
    for conv in graph.nodes("Conv"):
        if is_pointwise(graph, conv):
            weights = graph.constants[conv.input[1]]
            tensor = graph.add("Transpose", conv.input[0], perm=[0, 2, 3, 1])
            tensor = graph.add("MatMul", tensor, weights[:, :, 0, 0].T)
            if len(conv.input) > 2:
                tensor = graph.add("Add", tensor, conv.input[2])
            graph.add("Transpose", tensor, perm=[0, 3, 1, 2], to_tensor=conv.output[0])


def _group_depthwise(graph: Graph) -> None:
    """Write depthwise convolutions as grouped ones with diagonal weights.

    The first use of a shape takes cuDNN 0.1 s instead of 2.4 s.
    """
    for conv in graph.nodes("Conv"):
        weights = graph.constants[conv.input[1]]
        channels = len(weights)
        if weights.shape[1] == 1 and attribute(conv, "group", 1) == channels:
            size = math.gcd(channels, _CHANNELS_PER_CONVOLUTION)
            diagonal = np.zeros((channels, size, *weights.shape[2:]), weights.dtype)
            diagonal[np.arange(channels), np.arange(channels) % size] = weights[:, 0]
            conv.input[1] = graph.constant(diagonal)
            next(a for a in conv.attribute if a.name == "group").i = channels // size


def _add_biases_apart(graph: Graph) -> None:
    """cuDNN takes twice as long over a bias as the runtime, which would hand an addition back to it."""
    for conv in graph.nodes("Conv"):
        if len(conv.input) > 2:
            plain = graph.add("Conv", *conv.input[:2])
            graph.makers[plain].attribute.extend(conv.attribute)
            biased = graph.add(
                "Sub", graph.add("Transpose", plain, perm=[0, 2, 3, 1]), -graph.constants[conv.input[2]]
            )
            graph.add("Transpose", biased, perm=[0, 3, 1, 2], to_tensor=conv.output[0])


def _align_attention_heads(graph: Graph) -> None:
    """Fill each head with zeros to whole groups of channels."""

    def change(node: NodeProto, value: np.ndarray) -> None:
        node.input[1] = graph.constant(value)

    for project in graph.nodes("MatMul"):
        merging = graph.chain(project.input[0], "Reshape", "Transpose", "MatMul")
        path = ("Squeeze", "Slice", "Transpose", "Reshape", "Add", "MatMul")
        if not (merging and (splitting := graph.chain(merging[2].input[1], *path))):
            continue
        merge, (split, add, product) = merging[0], splitting[3:]
        *leading, heads, size = graph.constants[split.input[1]]
        extra = -size % _CHANNELS_PER_GROUP

        def filled(values: np.ndarray, size: int = size, extra: int = extra) -> np.ndarray:
            return np.pad(values.reshape(-1, size), ((0, 0), (0, extra))).reshape(*values.shape[:-1], -1)

        change(product, filled(graph.constants[product.input[1]]))
        change(add, filled(graph.constants[add.input[1]]))
        change(split, np.array([*leading, heads, size + extra]))
        change(merge, np.array([*graph.constants[merge.input[1]][:-1], heads * (size + extra)]))
        change(project, filled(graph.constants[project.input[1]].T).T)


def _fuse_attention(graph: Graph) -> None:
    """In a strip, the runtime's own operator takes each line's length, and skips what lies beyond it."""
    for merge in graph.nodes("Reshape"):
        found = graph.chain(merge.input[0], "Transpose", "MatMul", "Softmax", "Add", "MatMul", "Mul")
        if not (found and (mask := graph.chain(found[3].input[1], "Unsqueeze", "Where", "Less"))):
            continue
        *_, split, add, product = graph.chain(
            found[1].input[1], "Squeeze", "Slice", "Transpose", "Reshape", "Add", "MatMul"
        )
        graph.add(
            "Attention",
            *product.input,
            add.input[1],
            graph.add("Reshape", mask[2].input[1], np.array([-1])),
            domain="com.microsoft",
            num_heads=int(graph.constants[split.input[1]][-2]),
            scale=graph.constants[found[5].input[1]].item(),
            to_tensor=merge.output[0],
        )
