"""A derived ONNX graph as a torch module. Importing this imports torch."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, fx
from torch.nn import functional

from pagemill.engine.types import UnsupportedModelError

_TYPES = {
    TensorProto.FLOAT: torch.float32,
    TensorProto.FLOAT16: torch.float16,
    TensorProto.UINT8: torch.uint8,
    TensorProto.INT32: torch.int32,
    TensorProto.INT64: torch.int64,
}
# From this input on, an operator's inputs are constants that torch takes as plain numbers.
_FIRST_PLAIN = {
    **dict.fromkeys(("Reshape", "Squeeze", "Unsqueeze", "Slice", "Pad", "Resize", "Clip", "CumSum"), 1),
    **dict.fromkeys(("ReduceMean", "ReduceMax", "ReduceSum"), 1),
}


def to_module(graph: bytes, device: torch.device) -> fx.GraphModule:
    """It takes `pixels`, and gives the graph's outputs. Raises `UnsupportedModelError`."""
    source = onnx.load_from_string(graph).graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in source.initializer}
    weights, program = torch.nn.Module(), fx.Graph()
    values = {"pixels": program.placeholder("pixels")}

    def argument(name: str, is_plain: bool) -> Any:
        if not name:
            return None
        if is_plain:
            return constants[name].tolist()
        if name not in values:
            tensor = torch.from_numpy(np.array(constants[name])).to(device)
            if tensor.ndim == 4:
                tensor = tensor.contiguous(memory_format=torch.channels_last)
            weights.register_buffer(key := f"constant_{len(values)}", tensor)
            values[name] = program.get_attr(key)
        return values[name]

    for node in source.node:
        first_plain = _FIRST_PLAIN.get(node.op_type, len(node.input))
        if node.op_type not in _OPERATORS or not constants.keys() >= set(node.input[first_plain:]) - {""}:
            raise UnsupportedModelError(
                f"The provider torch lacks this model's form of {node.op_type}. Use another provider."
            )
        inputs = tuple(argument(name, place >= first_plain) for place, name in enumerate(node.input))
        given = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        options = {name: v.decode() if isinstance(v, bytes) else v for name, v in given.items()}
        values[node.output[0]] = program.call_function(_OPERATORS[node.op_type], inputs, options)
    program.output(tuple(values[output.name] for output in source.output))
    return fx.GraphModule(weights, program)


def _padded(
    x: Tensor, kernel: Sequence[int], options: dict[str, Any], fill: float
) -> tuple[Tensor, list[int]]:
    """torch pads alike on both sides, so anything else is done beforehand."""
    top, left, bottom, right = options.get("pads", (0, 0, 0, 0))
    if options.get("auto_pad") == "SAME_UPPER":
        sides = zip(x.shape[2:], kernel, options.get("strides", (1, 1)), strict=True)
        down, across = (max(size - (side % stride or stride), 0) for side, size, stride in sides)
        top, left, bottom, right = down // 2, across // 2, down - down // 2, across - across // 2
    if (top, left) == (bottom, right):
        return x, [top, left]
    return functional.pad(x, (left, right, top, bottom), value=fill), [0, 0]


def _conv(x: Tensor, weights: Tensor, bias: Tensor | None = None, **options: Any) -> Tensor:
    if torch.compiler.is_compiling() and options.get("group", 1) == len(weights) > 1:
        return _depthwise(x, weights, bias, options)
    x, padding = _padded(x, weights.shape[2:], options, 0)
    strides, dilations = options.get("strides", 1), options.get("dilations", 1)
    return functional.conv2d(x, weights, bias, strides, padding, dilations, options.get("group", 1))


def _depthwise(x: Tensor, weights: Tensor, bias: Tensor | None, options: dict[str, Any]) -> Tensor:
    """As a sum of shifted images, which the compiler fuses with what comes before and after it."""
    top, left, bottom, right = options["pads"]
    padded, (down, across) = functional.pad(x, (left, right, top, bottom)), options.get("strides", (1, 1))
    rows, columns = weights.shape[2:]
    height, width = padded.shape[2] - rows + 1, padded.shape[3] - columns + 1
    total: Any = sum(
        padded[:, :, i : i + height : down, j : j + width : across].float()
        * weights[:, :, i, j, None].float()
        for i in range(rows)
        for j in range(columns)
    )
    return (total if bias is None else total + bias[:, None, None]).to(x.dtype)


def _conv_transpose(x: Tensor, weights: Tensor, bias: Tensor | None = None, **options: Any) -> Tensor:
    return functional.conv_transpose2d(x, weights, bias, options["strides"], options.get("pads", (0, 0))[:2])


def _depth_to_space(x: Tensor, blocksize: int, **_: Any) -> Tensor:
    """Into one channel, for which ONNX's two modes are alike."""
    return functional.pixel_shuffle(x, blocksize)


def _max_pool(x: Tensor, kernel_shape: list[int], **options: Any) -> Tensor:
    x, padding = _padded(x, kernel_shape, options, -torch.inf)
    strides, rounds_up = options.get("strides", 1), bool(options.get("ceil_mode"))
    return functional.max_pool2d(x, kernel_shape, strides, padding, ceil_mode=rounds_up)


def _average_pool(x: Tensor, kernel_shape: list[int], **options: Any) -> Tensor:
    strides, padding = options.get("strides", 1), options.get("pads", (0, 0))[:2]
    counts_padding = bool(options.get("count_include_pad"))
    return functional.avg_pool2d(x, kernel_shape, strides, padding, count_include_pad=counts_padding)


def _resize(x: Tensor, region: Any, scales: list[float], mode: str = "nearest", **_: Any) -> Tensor:
    return functional.interpolate(x, scale_factor=tuple(scales[2:]), mode=mode)


def _pad(x: Tensor, pads: list[int], value: float = 0, **_: Any) -> Tensor:
    pairs = [pads[axis + end] for axis in reversed(range(x.ndim)) for end in (0, x.ndim)]
    return functional.pad(x, pairs, value=value)


def _slice(x: Tensor, starts: list[int], ends: list[int], axes: list[int], steps: Any = None) -> Tensor:
    index = [slice(None)] * x.ndim
    for place, axis in enumerate(axes):
        index[axis] = slice(starts[place], ends[place], steps[place] if steps else 1)
    return x[tuple(index)]


def _reshape(x: Tensor, shape: list[int], **_: Any) -> Tensor:
    return x.reshape([size or x.shape[axis] for axis, size in enumerate(shape)])


def _squeeze(x: Tensor, axes: list[int]) -> Tensor:
    return x.squeeze(tuple(axes))


def _unsqueeze(x: Tensor, axes: list[int]) -> Tensor:
    for axis in sorted(axes):
        x = x.unsqueeze(axis)
    return x


def _gather(x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    return x[(*[slice(None)] * axis, indices)]


def _gather_elements(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    return x.gather(axis, indices.long())


def _layer_norm(x: Tensor, gain: Tensor, offset: Tensor, epsilon: float = 1e-5, **_: Any) -> Tensor:
    return functional.layer_norm(x, gain.shape, gain, offset, epsilon)


def _hard_sigmoid(x: Tensor, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return (x * alpha + beta).clamp(0, 1)


def _cast(x: Tensor, to: Any, **_: Any) -> Tensor:
    return x.to(_TYPES[to])


def _concat(*parts: Tensor, axis: int) -> Tensor:
    return torch.cat(parts, axis)


def _transpose(x: Tensor, perm: list[int]) -> Tensor:
    return x.permute(perm)


def _softmax(x: Tensor, axis: int = -1) -> Tensor:
    return x.softmax(axis)


def _arg_max(x: Tensor, axis: int, keepdims: int = 1) -> Tensor:
    return x.argmax(axis, bool(keepdims))


def _reduce_max(x: Tensor, axes: list[int], keepdims: int = 1, **_: Any) -> Tensor:
    return x.amax(axes, bool(keepdims))


def _reduce_mean(x: Tensor, axes: Sequence[int] = (2, 3), keepdims: int = 1, **_: Any) -> Tensor:
    return x.mean(tuple(axes), bool(keepdims))


def _reduce_sum(x: Tensor, axes: list[int], keepdims: int = 1, **_: Any) -> Tensor:
    return x.sum(axes, bool(keepdims))


_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "ArgMax": _arg_max,
    "AveragePool": _average_pool,
    "Cast": _cast,
    "Clip": torch.clamp,
    "Concat": _concat,
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "CumSum": torch.cumsum,
    "DepthToSpace": _depth_to_space,
    "Div": torch.div,
    "Equal": torch.eq,
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "Gelu": functional.gelu,
    "GlobalAveragePool": _reduce_mean,
    "Greater": torch.gt,
    "HardSigmoid": _hard_sigmoid,
    "Identity": torch.clone,
    "LayerNormalization": _layer_norm,
    "Less": torch.lt,
    "MatMul": torch.matmul,
    "Max": torch.maximum,
    "MaxPool": _max_pool,
    "Min": torch.minimum,
    "Mul": torch.mul,
    "Pad": _pad,
    "ReduceMax": _reduce_max,
    "ReduceMean": _reduce_mean,
    "ReduceSum": _reduce_sum,
    "Relu": torch.relu,
    "Reshape": _reshape,
    "Resize": _resize,
    "Sigmoid": torch.sigmoid,
    "Sin": torch.sin,
    "Slice": _slice,
    "Softmax": _softmax,
    "Squeeze": _squeeze,
    "Sub": torch.sub,
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
    "Where": torch.where,
}
