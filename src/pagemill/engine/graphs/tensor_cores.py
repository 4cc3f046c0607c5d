"""Rewrites that only pay on CUDA."""

import math

import numpy as np

from pagemill.engine.graphs.editor import Graph, attribute, is_pointwise

_CHANNELS_PER_GROUP = 8


def rewrite(graph: Graph) -> None:
    _multiply_pointwise(graph)
    _group_depthwise(graph)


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

    They run as fast, and the first use of a shape takes cuDNN 0.1 s instead of 2.4 s.
    """
    for conv in graph.nodes("Conv"):
        weights = graph.constants[conv.input[1]]
        channels = len(weights)
        if weights.shape[1] == 1 and attribute(conv, "group", 1) == channels:
            size = math.gcd(channels, _CHANNELS_PER_GROUP)
            diagonal = np.zeros((channels, size, *weights.shape[2:]), weights.dtype)
            diagonal[np.arange(channels), np.arange(channels) % size] = weights[:, 0]
            conv.input[1] = graph.constant(diagonal)
            next(a for a in conv.attribute if a.name == "group").i = channels // size
