"""ONNX Runtime's sessions on the WebGPU plugin."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.engine.provider import LoadedModel, Outputs
from pagemill.engine.providers import adapters, runtime
from pagemill.engine.shapes import Shape

log = logging.getLogger(__name__)

NAME = "WebGpuExecutionProvider"


class WebGpuModel(LoadedModel):
    """Channels first, strips and other numbers of dispatches a submission were no faster."""

    def __init__(self, graph: bytes, **settings: str) -> None:
        options = runtime.session_options()
        # With 64-bit integers, the casts after ArgMax stay on the device.
        settings |= {"powerPreference": "high-performance", "enableInt64": "1"}
        options.add_provider_for_devices(adapters.runtime_devices(NAME)[:1], settings)
        self._session = runtime.create(graph, options, NAME)

    def run(self, tensor: Pixels) -> Outputs:
        return list(self._session.run(None, {"pixels": tensor}))

    def warm_up(self, shapes: Sequence[Shape]) -> None:
        for shape in shapes:
            self.run(np.zeros(shape, np.uint8))


def can_replay() -> bool:
    return hasattr(runtime.onnxruntime().InferenceSession, "create_ortvalue_from_shape_and_type")


class _Recording:
    """The commands for one shape, with buffers of their own."""

    def __init__(self, session: Any, number: int, examples: Outputs) -> None:
        self._session, self._options, self._binding = session, _run_options(number), session.io_binding()
        self._buffers = [
            session.create_ortvalue_from_shape_and_type(array.shape, array.dtype, "webgpu")
            for array in examples
        ]
        self._binding.bind_ortvalue_input("pixels", self._buffers[0])
        for output, buffer in zip(session.get_outputs(), self._buffers[1:], strict=True):
            self._binding.bind_ortvalue_output(output.name, buffer)
        self.run(np.zeros_like(examples[0]))

    def run(self, tensor: Pixels) -> Outputs:
        self._buffers[0].update_inplace(tensor)
        self._session.run_with_iobinding(self._binding, self._options)
        return list(self._binding.copy_outputs_to_cpu())


class ReplayedModel(WebGpuModel):
    """Records each shape's commands once, which saves encoding them for every call.

    The plugin records no copies between buffers, and a replay that lacks one gives stale outputs in
    silence. So a recording is used only if it reads another input exactly as a plain run does.
    """

    def __init__(self, graph: bytes) -> None:
        super().__init__(graph, enableGraphCapture="1")
        self.recordings: dict[Shape, _Recording | None] = {}

    def run(self, tensor: Pixels) -> Outputs:
        if tensor.shape not in self.recordings:
            self.recordings[tensor.shape] = self._record(tensor.shape)
        recording = self.recordings[tensor.shape]
        return recording.run(tensor) if recording else self._run_unrecorded(tensor)

    def _run_unrecorded(self, tensor: Pixels) -> Outputs:
        return list(self._session.run(None, {"pixels": tensor}, _run_options(-1)))

    def _record(self, shape: Shape) -> _Recording | None:
        noise = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
        expected = self._run_unrecorded(noise)
        recording = _Recording(self._session, len(self.recordings), [noise, *expected])
        if all(map(np.array_equal, recording.run(noise), expected)):
            return recording
        log.warning("WebGPU does not replay inputs of the shape %s rightly, so they take longer", shape)
        return None


def _run_options(graph_id: int) -> Any:
    options = runtime.onnxruntime().RunOptions()
    options.add_run_config_entry("gpu_graph_id", str(graph_id))
    return options
