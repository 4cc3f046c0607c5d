"""ONNX Runtime's sessions on CUDA: most replay one captured graph for each shape."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.engine.provider import LoadedModel, Outputs, Pending, QueuedModel
from pagemill.engine.providers import runtime
from pagemill.engine.providers.cuda_stream import Stream, Transfers
from pagemill.engine.shapes import Shape

NAME = "CUDAExecutionProvider"
_SETTINGS = {"cudnn_conv_algo_search": "HEURISTIC", "arena_extend_strategy": "kSameAsRequested"}


@dataclass(frozen=True)
class Card:
    """The runtime keeps captured graphs for each thread, so one `thread` launches them all."""

    index: int
    stream: Stream
    thread: ThreadPoolExecutor

    def load(self, graph: bytes, options: Any, settings: dict[str, str]) -> Any:
        place = {"device_id": str(self.index), "user_compute_stream": str(self.stream.handle.value)}
        return runtime.create(graph, options, NAME, _SETTINGS | place | settings)


class _Captured:
    """One shape of one session, with the device buffers whose addresses its captured graph holds."""

    def __init__(self, session: Any, card: Card, graph_id: int, shape: Shape) -> None:
        onnxruntime = runtime.onnxruntime()
        self._session = session
        self._options = onnxruntime.RunOptions()
        self._options.add_run_config_entry("gpu_graph_id", str(graph_id))
        uncaptured = onnxruntime.RunOptions()
        uncaptured.add_run_config_entry("gpu_graph_id", "-1")
        blank = np.zeros(shape, np.uint8)
        examples = [blank, *session.run(None, {"pixels": blank}, uncaptured)]
        self._buffers = [onnxruntime.OrtValue.ortvalue_from_numpy(a, "cuda", card.index) for a in examples]
        self._binding = session.io_binding()
        self._binding.bind_ortvalue_input("pixels", self._buffers[0])
        for output, buffer in zip(session.get_outputs(), self._buffers[1:], strict=True):
            self._binding.bind_ortvalue_output(output.name, buffer)
        self.launch()
        self._options.add_run_config_entry("disable_synchronize_execution_providers", "1")
        self.transfers = Transfers(card.stream, examples, [buffer.data_ptr() for buffer in self._buffers])

    def launch(self) -> None:
        self._session.run_with_iobinding(self._binding, self._options)


class CapturedModel(QueuedModel):
    """One graph in all its shapes, of which a session remembers the convolution plans of eight."""

    def __init__(self, graph: bytes, card: Card, settings: dict[str, str]) -> None:
        options = runtime.session_options()
        options.enable_mem_pattern = False
        self._card = card
        self._sessions = [card.load(graph, options, settings | {"enable_cuda_graph": "1"})]
        self._captured: dict[Shape, _Captured] = {}

    def start(self, tensor: Pixels) -> Pending:
        def queue() -> Pending:
            captured = self._capture(tensor.shape)
            return captured.transfers.around(tensor, captured.launch)

        return self._card.thread.submit(queue).result()

    def warm_up(self, shapes: Sequence[Shape]) -> None:
        # Largest first, so that the others fit into the memory that it took.
        for shape in sorted(shapes, key=lambda shape: -int(np.prod(shape))):
            self._card.thread.submit(self._capture, shape).result()

    def close(self) -> None:
        def free() -> None:
            while self._captured:
                self._captured.popitem()[1].transfers.close()
            self._sessions.clear()

        # A call of another model may be in flight, but a failed device is not to stop the closing.
        self._card.thread.submit(free).exception()

    def _capture(self, shape: Shape) -> _Captured:
        if shape not in self._captured:
            with self._card.stream.exclusive:
                self._captured[shape] = _Captured(
                    self._sessions[0], self._card, len(self._captured) + 1, shape
                )
        return self._captured[shape]


class UncapturedModel(LoadedModel):
    """For a graph that may leave operators on the processor, which capturing cannot, or is seldom run."""

    def __init__(self, graph: bytes, card: Card, settings: dict[str, str]) -> None:
        self._card = card
        self._session = card.thread.submit(card.load, graph, runtime.session_options(), settings).result()

    def run(self, tensor: Pixels) -> Outputs:
        return list(self._card.thread.submit(self._session.run, None, {"pixels": tensor}).result())
