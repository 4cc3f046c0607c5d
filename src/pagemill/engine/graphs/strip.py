"""Make a recogniser read a `Strip` as it would read each of its lines alone.

Three things reach sideways. A convolution sees zeros beyond a line's ends, so the gaps are cleared before
it. A mean over the image becomes a mean over each line. Attention gets a row for each line. The lines are
gathered into rows before any sum, so that no sum's order depends on where a line lies, and cleared by
selection, since a product would let one line's NaN reach the next.
"""

import math
from functools import cache

import numpy as np
from onnx import NodeProto, TensorProto

from pagemill.engine.batches import STRIP_GAP, Strip
from pagemill.engine.graphs.editor import PIXELS, Graph, attribute
from pagemill.engine.shapes import LINE_HEIGHT, LINE_WIDTHS, PIXELS_PER_STEP

_WINDOWS = ("Conv", "MaxPool", "AveragePool")
# Of a step beyond a line's end. Its exponential is zero in any precision.
_NO_ATTENTION = -3e4


class StripRewriter:
    def __init__(self, graph: Graph, strip: Strip, *, for_cuda: bool = False) -> None:
        self._graph, self._strip, self._for_cuda = graph, strip, for_cuda
        self._cleared = cache(self._clear)
        self._columns_of_lines = cache(self._index_columns)
        self._lines_of_columns = cache(self._index_lines)
        self._is_line = cache(self._mask)
        self._is_line_throughout = cache(self._expand_mask)
        # WebGPU cannot slice integers.
        self._grey = graph.add("Cast", PIXELS.name, to=TensorProto.FLOAT)
        row = graph.add("Slice", self._grey, *_span(LINE_HEIGHT, LINE_HEIGHT + 1, 2))
        self._numbers = graph.add("Reshape", row, np.array([-1]))
        is_own = graph.add("Equal", self._every(STRIP_GAP), _column(1, strip.rows + 1))
        owned = graph.add("Cast", is_own, to=TensorProto.FLOAT)
        # Each line's start and length, in gaps. A row that no line has repeats the start of the first.
        self._starts = self._integers(graph.add("ArgMax", owned, axis=1))
        lengths = self._integers(graph.add("ReduceSum", owned, np.array([1])))
        self._lengths = graph.add("Max", lengths, _int(1))

    def separate_lines(self, features: str) -> None:
        """Rewrite all that makes `features`."""
        graph = self._graph
        # The height of each image in the graph, and the pixels to one of its columns.
        scales = {PIXELS.name: (LINE_HEIGHT, 1)}
        gates: set[str] = set()
        for node in graph.ordered([features]):
            scale = next((scales[name] for name in node.input if name in scales), None)
            if scale is None:
                if gates.intersection(node.input):
                    gates.add(node.output[0])
            elif node.op_type == "GlobalAveragePool":
                self._average_by_line(node, *scale)
                gates.add(node.output[0])
            elif node.op_type == "Reshape":
                self._attend_by_line(node, features)
                return
            else:
                scales[node.output[0]] = self._rewrite(node, *scale, gates)

    def by_line(self, steps: str, alphabets: int) -> str:
        """From (1, alphabets × steps, 1) to (rows, alphabets × the widest line's steps, 1)."""
        graph, count = self._graph, self._strip.width // PIXELS_PER_STEP
        own = graph.add("Unsqueeze", self._columns_of_lines(PIXELS_PER_STEP)[0], np.array([1]))
        places = graph.add("Add", own, count * _column(0, alphabets))
        places = graph.add("Reshape", places, np.array([self._strip.rows, -1]))
        return graph.add("Gather", graph.add("Reshape", steps, np.array([-1, 1])), places)

    def _rewrite(self, node: NodeProto, height: int, pitch: int, gates: set[str]) -> tuple[int, int]:
        graph = self._graph
        if node.input[0] == PIXELS.name:
            graph.add("Slice", self._grey, *_span(0, LINE_HEIGHT, 2), to_tensor=node.output[0])
        for position, name in enumerate(node.input):
            if name in gates:
                by_line = graph.add("Reshape", name, np.array([self._strip.rows, -1]))
                by_column = graph.add("Gather", by_line, self._lines_of_columns(pitch))
                node.input[position] = self._channels_first(by_column)
        if node.op_type not in _WINDOWS:
            return height, pitch
        kernel = attribute(node, "kernel_shape") or graph.constants[node.input[1]].shape[2:]
        down, across = attribute(node, "strides", [1, 1])
        if node.op_type == "AveragePool" and kernel[0] == height:
            means = graph.add(
                "Unsqueeze", self._average(node.input[0], height, pitch, across), np.array([0, 1])
            )
            graph.add("Transpose", means, perm=[0, 3, 1, 2], to_tensor=node.output[0])
        elif kernel[1] > across:
            node.input[0] = self._cleared(node.input[0], height, pitch, attribute(node, "group", 1))
        return math.ceil(height / down), pitch * across

    def _clear(self, image: str, height: int, pitch: int, groups: int) -> str:
        """CUDA's selection takes twice as long if it has to broadcast, and its product does not."""
        graph, image = self._graph, self._channels_last(image)
        if not self._for_cuda:
            kept = graph.add("Where", self._is_line(pitch), image, _float(0))
        elif groups > 1:
            kept = graph.add("Where", self._is_line_throughout(height, pitch, groups), image, _float(0))
        else:  # The first few layers, whose values are too near to the pixels to overflow.
            kept = graph.add("Mul", image, graph.add("Cast", self._is_line(pitch), to=TensorProto.FLOAT))
        return self._channels_first(kept)

    def _expand_mask(self, height: int, pitch: int, channels: int) -> str:
        shape = np.array([1, height, self._strip.width // pitch, channels])
        return self._graph.add("Expand", self._is_line(pitch), shape)

    def _average(self, image: str, height: int, pitch: int, columns: int) -> str:
        """Over the whole height and so many columns, as (blocks, channels). Products beat a pooling."""
        graph, blocks = self._graph, self._strip.width // pitch // columns
        image = self._channels_last(image)
        for size, shape in (height, [height, -1]), (columns, [blocks, columns, -1]):
            # Not broadcast, for which ONNX Runtime sends the card a list of addresses in every call.
            weights = np.full((*shape[:-2], 1, size), 1 / size, np.float32)
            image = graph.add("MatMul", weights, graph.add("Reshape", image, np.array(shape)))
        return graph.add("Reshape", image, np.array([blocks, -1]))

    def _average_by_line(self, pool: NodeProto, height: int, pitch: int) -> None:
        graph = self._graph
        means = self._average(pool.input[0], height, pitch, STRIP_GAP // pitch)
        cells, is_within = self._columns_of_lines(STRIP_GAP)
        lengths = graph.add("Cast", self._lengths, to=TensorProto.FLOAT)
        weights = graph.add("Div", graph.add("Cast", is_within, to=TensorProto.FLOAT), lengths)
        weights = graph.add("Unsqueeze", weights, np.array([1]))
        mean = graph.add("MatMul", weights, graph.add("Gather", means, cells))
        mean = graph.add("Reshape", mean, np.array([self._strip.rows, 1, 1, -1]))
        graph.add("Transpose", mean, perm=[0, 3, 1, 2], to_tensor=pool.output[0])

    def _attend_by_line(self, flatten: NodeProto, features: str) -> None:
        """The transformer begins where the image is flattened, and ends where it is given its form again."""
        graph, count = self._graph, self._strip.width // PIXELS_PER_STEP
        (enter,) = (node for node in graph.nodes("Transpose") if node.input[0] == flatten.output[0])
        (leave,) = (
            node
            for node in graph.ordered([features])
            if node.op_type == "Reshape" and graph.chain(node.input[0], "LayerNormalization")
        )
        steps, is_within = self._columns_of_lines(PIXELS_PER_STEP)
        ignored = graph.add("Where", is_within, _float(0), _float(_NO_ATTENTION))
        ignored = graph.add("Unsqueeze", ignored, np.array([1, 2]))
        for node in graph.ordered([leave.output[0]]):
            if node.op_type == "Softmax":
                node.input[0] = graph.add("Add", node.input[0], ignored)
        flat = graph.add("Reshape", self._channels_last(flatten.input[0]), np.array([count, -1]))
        graph.add("Gather", flat, steps, to_tensor=enter.output[0])

        most, lines = max(LINE_WIDTHS) // PIXELS_PER_STEP, self._lines_of_columns(PIXELS_PER_STEP)
        starts = graph.add("Mul", self._starts, _int(STRIP_GAP // PIXELS_PER_STEP))
        shifts = graph.add("Sub", most * _column(0, self._strip.rows), starts)
        shifts = graph.add("Gather", graph.add("Reshape", shifts, np.array([-1])), lines)
        places = graph.add("Add", shifts, np.arange(count, dtype=np.int32))
        # What a gap gets does not matter.
        places = graph.add("Min", graph.add("Max", places, _int(0)), _int(self._strip.rows * most - 1))
        rows = graph.add("Reshape", leave.input[0], np.array([self._strip.rows * most, -1]))
        graph.add("Gather", rows, places, to_tensor=leave.output[0])

    def _every(self, pitch: int) -> str:
        span = _span(0, self._strip.width, 0)
        return self._integers(self._graph.add("Slice", self._numbers, *span, np.array([pitch])))

    def _mask(self, pitch: int) -> str:
        numbers = self._graph.add("Reshape", self._every(pitch), np.array([1, 1, -1, 1]))
        return self._graph.add("Greater", numbers, _int(0))

    def _index_lines(self, pitch: int) -> str:
        """The row of each column's line, in the shape (1, 1, columns)."""
        numbers = self._graph.add("Reshape", self._every(pitch), np.array([1, 1, -1]))
        return self._graph.add("Max", self._graph.add("Sub", numbers, _int(1)), _int(0))

    def _index_columns(self, pitch: int) -> tuple[str, str]:
        """Each line's columns, the last repeated to the widest line's number, and which are no repeats."""
        graph, each = self._graph, _int(STRIP_GAP // pitch)
        offsets = np.arange(max(LINE_WIDTHS) // pitch, dtype=np.int32)
        lengths = graph.add("Mul", self._lengths, each)
        within = graph.add("Min", offsets, graph.add("Sub", lengths, _int(1)))
        columns = graph.add("Add", graph.add("Mul", self._starts, each), within)
        return columns, graph.add("Less", offsets, lengths)

    def _integers(self, tensor: str) -> str:
        return self._graph.add("Cast", tensor, to=TensorProto.INT32)

    # With channels last, runtimes cancel these transposes against their own.
    def _channels_last(self, image: str) -> str:
        return self._graph.add("Transpose", image, perm=[0, 2, 3, 1])

    def _channels_first(self, image: str) -> str:
        return self._graph.add("Transpose", image, perm=[0, 3, 1, 2])


def _span(start: int, end: int, axis: int) -> tuple[np.ndarray, ...]:
    return np.array([start]), np.array([end]), np.array([axis])


def _column(start: int, end: int) -> np.ndarray:
    return np.arange(start, end, dtype=np.int32)[:, None]


def _int(value: int) -> np.ndarray:
    return np.array(value, np.int32)


def _float(value: float) -> np.ndarray:
    return np.array(value, np.float32)
