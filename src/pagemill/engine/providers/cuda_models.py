"""ONNX Runtime's sessions on CUDA: most are captured once for each shape, and then replayed."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.engine.provider import LoadedModel, Outputs, Pending, QueuedModel
from pagemill.engine.providers import runtime
from pagemill.engine.providers.cuda_stream import CapturedCall, Stream
from pagemill.engine.shapes import Shape

NAME = "CUDAExecutionProvider"
_SETTINGS = {"cudnn_conv_algo_search": "HEURISTIC", "arena_extend_strategy": "kSameAsRequested"}


def _load(graph: bytes, stream: Stream, settings: dict[str, str]) -> Any:
    options = runtime.session_options()
    options.enable_mem_pattern = False
    place = {"device_id": str(stream.index), "user_compute_stream": str(stream.handle.value)}
    return runtime.create(graph, options, NAME, _SETTINGS | place | settings)


class CapturedModel(QueuedModel):
    """The runtime's own captures are bound to a thread, so it is only asked to vouch for the graph."""

    def __init__(self, graph: bytes, stream: Stream, settings: dict[str, str]) -> None:
        self._stream = stream
        self._session = _load(graph, stream, settings | {"enable_cuda_graph": "1"})
        self._calls: dict[Shape, CapturedCall] = {}
        # The captured calls hold their addresses.
        self._buffers: list[Any] = []

    def start(self, tensor: Pixels) -> Pending:
        return self._captured(tensor.shape).start(tensor)

    def warm_up(self, shapes: Sequence[Shape]) -> None:
        # Largest first, so that the others fit into the memory that it took.
        for shape in sorted(shapes, key=math.prod, reverse=True):
            self._captured(shape)

    def close(self) -> None:
        while self._calls:
            self._calls.popitem()[1].close()
        self._buffers, self._session = [], None

    def _captured(self, shape: Shape) -> CapturedCall:
        if shape in self._calls:
            return self._calls[shape]
        onnxruntime, session, blank = runtime.onnxruntime(), self._session, np.zeros(shape, np.uint8)
        options = onnxruntime.RunOptions()
        options.add_run_config_entry("gpu_graph_id", "-1")
        examples = [blank, *session.run(None, {"pixels": blank}, options)]
        buffers = [onnxruntime.OrtValue.ortvalue_from_numpy(a, "cuda", self._stream.index) for a in examples]
        self._buffers += buffers
        binding = session.io_binding()
        binding.bind_ortvalue_input("pixels", buffers[0])
        for output, buffer in zip(session.get_outputs(), buffers[1:], strict=True):
            binding.bind_ortvalue_output(output.name, buffer)
        session.run_with_iobinding(binding, options)
        options.add_run_config_entry("disable_synchronize_execution_providers", "1")
        addresses = [buffer.data_ptr() for buffer in buffers]
        call = CapturedCall(
            self._stream, lambda: session.run_with_iobinding(binding, options), examples, addresses
        )
        return self._calls.setdefault(shape, call)


class UncapturedModel(LoadedModel):
    """For a graph that may leave operators on the processor, which capturing cannot, or is seldom run."""

    def __init__(self, graph: bytes, stream: Stream, settings: dict[str, str]) -> None:
        self._stream = stream
        with stream.exclusive:
            self._session = _load(graph, stream, settings)

    def run(self, tensor: Pixels) -> Outputs:
        with self._stream.exclusive:
            return list(self._session.run(None, {"pixels": tensor}))
