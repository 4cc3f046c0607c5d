"""Rewrites that keep a graph's function, up to rounding, and make it cheaper."""

import math

import numpy as np
from onnx import NodeProto

from pagemill.engine.graphs.editor import PIXELS, Graph, attribute, is_pointwise

# The pixels, each way, to a position of the detector's coarsest images. Every input's width is a multiple.
_COARSEST = 32


def fuse(graph: Graph) -> None:
    _fold_biases(graph)
    _fold_batch_norms(graph)
    _fuse_gelus(graph)
    _fuse_layer_norms(graph)
    _pool_means(graph)
    _merge_gated_sums(graph)
    _pool_before_projecting(graph)
    _move_biases_to_skips(graph)
    _enlarge_last(graph)
    _fix_reshapes(graph)


def average_in_stages(graph: Graph, height: int = _COARSEST) -> None:
    """Average blocks of `height` pixels before a whole image: a GPU gives each mean to a single thread."""
    pitches = {PIXELS.name: np.ones(2)}
    for node in graph.ordered([graph.output]):
        pitch = next((pitches[name] for name in node.input if name in pitches), None)
        if pitch is None:
            continue
        if node.op_type == "GlobalAveragePool":
            block = ((height, _COARSEST) // pitch).astype(int).tolist()
            if max(block) > 1:
                node.input[0] = graph.add("AveragePool", node.input[0], kernel_shape=block, strides=block)
        elif node.op_type == "Resize":
            pitches[node.output[0]] = pitch / graph.constants[node.input[2]][2:]
        else:
            pitches[node.output[0]] = pitch * attribute(node, "strides", 1)


def _rewrite_conv(graph: Graph, conv: NodeProto, scale: np.ndarray, shift: np.ndarray, output: str) -> None:
    weights = graph.constants[conv.input[1]]
    bias = graph.constants[conv.input[2]] if len(conv.input) > 2 else 0
    scaled = (weights * scale.reshape(-1, 1, 1, 1)).astype(np.float32)
    shifted = (bias * scale + shift).astype(np.float32)
    graph.add(conv.op_type, conv.input[0], scaled, shifted, to_tensor=output)
    graph.makers[output].attribute.extend(conv.attribute)


def _fold_biases(graph: Graph) -> None:
    for add in graph.nodes("Add"):
        convs = graph.chain(add.input[0], "Conv") or graph.chain(add.input[0], "ConvTranspose")
        bias = graph.constants.get(add.input[1])
        if convs and bias is not None and bias.shape == (1, bias.size, 1, 1):
            _rewrite_conv(graph, convs[0], np.ones(1), bias.ravel(), add.output[0])


def _fold_batch_norms(graph: Graph) -> None:
    for norm in graph.nodes("BatchNormalization"):
        gain, offset, mean, variance = (graph.constants[name].astype(np.float64) for name in norm.input[1:])
        scale = gain / np.sqrt(variance + attribute(norm, "epsilon", 1e-5))
        shift = offset - mean * scale
        if found := graph.chain(norm.input[0], "Conv"):
            _rewrite_conv(graph, found[0], scale, shift, norm.output[0])
        elif found := graph.chain(norm.input[0], "Squeeze", "Conv"):
            squeeze, conv = found
            folded = f"{norm.output[0]}.folded"
            _rewrite_conv(graph, conv, scale, shift, folded)
            graph.add("Squeeze", folded, *squeeze.input[1:], to_tensor=norm.output[0])


def _fuse_gelus(graph: Graph) -> None:
    """x * (erf(x / sqrt 2) + 1) * 0.5"""
    for half in graph.nodes("Mul"):
        if not (graph.is_scalar(half.input[1], 0.5) and (found := graph.chain(half.input[0], "Mul"))):
            continue
        x, gate = found[0].input
        if found := graph.chain(gate, "Add", "Erf", "Div"):
            add, _, div = found
            if (
                div.input[0] == x
                and graph.is_scalar(add.input[1], 1)
                and graph.is_scalar(div.input[1], math.sqrt(2))
            ):
                graph.add("Gelu", x, to_tensor=half.output[0])


def _fuse_layer_norms(graph: Graph) -> None:
    """(x - mean) / sqrt(mean((x - mean) ** 2) + epsilon) * gain + offset, over the last axis"""
    for offset in graph.nodes("Add"):
        if not (found := graph.chain(offset.input[0], "Mul", "Div", "Sub")):
            continue
        gain, div, centre = found
        spread = graph.chain(div.input[1], "Sqrt", "Add", "ReduceMean", "Pow", "Sub")
        if spread and spread[-1] is centre and graph.is_scalar(spread[2].input[1], -1):
            epsilon = graph.constants[spread[1].input[1]].item()
            inputs = centre.input[0], gain.input[1], offset.input[1]
            graph.add("LayerNormalization", *inputs, to_tensor=offset.output[0], epsilon=epsilon)


def _pool_means(graph: Graph) -> None:
    """The CPU keeps its blocked layout across a pooling, but converts there and back for a reduction."""
    for mean in graph.nodes("ReduceMean"):
        axes = graph.constants.get(mean.input[1]) if len(mean.input) > 1 else None
        if axes is not None and axes.tolist() == [2, 3] and attribute(mean, "keepdims", 1):
            graph.add("GlobalAveragePool", mean.input[0], to_tensor=mean.output[0])


def _merge_gated_sums(graph: Graph) -> None:
    """x + x * gate is x * (1 + gate): the gate is one number a channel, so a pass over x is saved."""
    for add in graph.nodes("Add"):
        found = graph.chain(add.input[1], "Mul")
        if found and found[0].input[0] == add.input[0] and graph.chain(found[0].input[1], "HardSigmoid"):
            gate = graph.add("Add", found[0].input[1], np.array(1, np.float32))
            graph.add("Mul", add.input[0], gate, to_tensor=add.output[0])


def _pool_before_projecting(graph: Graph) -> None:
    """Averaging commutes with a sum and with a 1x1 convolution, which then sees a sixth of the positions.

    That saves 4 % of the time on the CPU.
    """
    for pool in graph.nodes("AveragePool"):
        total = graph.chain(pool.input[0], "Add")
        projection = total and graph.chain(total[0].input[1], "Conv")
        if projection and is_pointwise(graph, projection[0]) and not any(attribute(pool, "pads", [])):
            skip, hidden = (graph.add("AveragePool", node.input[0]) for node in (total[0], projection[0]))
            for tensor in (skip, hidden):
                graph.makers[tensor].attribute.extend(pool.attribute)
            projected = graph.add("Conv", hidden, *projection[0].input[1:])
            graph.add("Add", skip, projected, to_tensor=pool.output[0])


def _move_biases_to_skips(graph: Graph) -> None:
    """In x + project(gelu(expand(x))), let the convolution that makes x add the projection's bias.

    The expansion takes it off again. Where a bias is a pass over the tensor, that saves one in each block.
    """
    used = graph.ordered([graph.output])
    for total in (node for node in used if node.op_type == "Add"):
        found = graph.chain(total.input[1], "Conv", "Gelu", "Conv", "Conv")
        if not found or found[3].output[0] != total.input[0]:
            continue
        project, _, expand, mix = found
        readers = sum(mix.output[0] in node.input for node in used)
        if (
            readers == 2
            and is_pointwise(graph, expand)
            and all(len(c.input) > 2 for c in (project, expand, mix))
        ):
            bias, weights = graph.constants[project.input.pop()], graph.constants[expand.input[1]]
            mix.input[2] = graph.constant(graph.constants[mix.input[2]] + bias)
            expand.input[2] = graph.constant(graph.constants[expand.input[2]] - weights[:, :, 0, 0] @ bias)


def _enlarge_last(graph: Graph) -> None:
    """The detector ends by doubling its image twice, and neither step looks at a neighbouring position.

    So both are 1x1 convolutions of the small image, whose 16 channels then become 4 by 4 pixels.
    """
    if not (found := graph.chain(graph.output, "Sigmoid", "ConvTranspose", "Relu", "ConvTranspose")):
        return
    _, second, _, first = found
    if any(len(c.input) < 3 or graph.constants[c.input[1]].shape[2:] != (2, 2) for c in (first, second)):
        return
    weights, bias = (graph.constants[name] for name in first.input[1:])
    weights = np.einsum("coyx->yxoc", weights).reshape(-1, len(weights), 1, 1)
    hidden = graph.add("Relu", graph.add("Conv", first.input[0], weights, np.tile(bias, 4)))
    weights, bias = (graph.constants[name] for name in second.input[1:])
    same = np.eye(2, dtype=np.float32)
    weights = np.einsum("cij,ya,xb->yixjabc", weights[:, 0], same, same).reshape(16, -1, 1, 1)
    blocks = graph.add("Conv", hidden, weights, np.tile(bias, 16))
    graph.add("DepthToSpace", blocks, blocksize=4, to_tensor=second.output[0])


def _fix_reshapes(graph: Graph) -> None:
    """Give reshapes constant targets: computed ones run on the processor, in the middle of a GPU's work."""
    for reshape in graph.nodes("Reshape"):
        data, target = reshape.input
        if found := graph.chain(target, "Shape"):
            scaled = graph.chain(data, "Mul")
            if scaled and scaled[0].input[0] == found[0].input[0]:
                graph.add("Mul", *scaled[0].input, to_tensor=reshape.output[0])
        elif found := graph.chain(target, "Concat"):
            parts = found[0].input
            if sum(part not in graph.constants for part in parts) != 1:
                continue
            leading = graph.chain(parts[0], "Slice", "Shape")
            if leading and leading[1].input[0] == data and graph.is_scalar(leading[0].input[1], 0):
                # Zero keeps the dimension that is there.
                computed = [0] * graph.constants[leading[0].input[2]].item()
            elif any(graph.chain(part, "Unsqueeze") for part in parts):
                computed = [-1]
            else:
                continue
            fixed = np.concatenate([graph.constants.get(part, np.array(computed)) for part in parts])
            if (fixed == -1).sum() <= 1:
                reshape.input[1] = graph.constant(fixed)
