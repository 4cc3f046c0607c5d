"""WebGPU's commands, recorded once for each shape and then queued one call behind another."""

import logging
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.engine.provider import Outputs, Pending, QueuedModel
from pagemill.engine.providers import runtime
from pagemill.engine.providers.webgpu_models import ENCODER, load
from pagemill.engine.shapes import Shape

log = logging.getLogger(__name__)

_UNRECORDED = -1


def can_replay() -> bool:
    return hasattr(runtime.onnxruntime().InferenceSession, "create_ortvalue_from_shape_and_type")


class Recording:
    """The commands for one shape, with buffers of their own for the input and the outputs."""

    def __init__(self, session: Any, number: int, examples: Outputs) -> None:
        self._session, self._options, self._binding = session, _run_options(number), session.io_binding()
        self._buffers = [
            session.create_ortvalue_from_shape_and_type(array.shape, array.dtype, "webgpu")
            for array in examples
        ]
        self._binding.bind_ortvalue_input("pixels", self._buffers[0])
        for output, buffer in zip(session.get_outputs(), self._buffers[1:], strict=True):
            self._binding.bind_ortvalue_output(output.name, buffer)
        self.submit(np.zeros_like(examples[0]))

    def submit(self, tensor: Pixels) -> None:
        self._buffers[0].update_inplace(tensor)
        self._session.run_with_iobinding(self._binding, self._options)

    def read(self) -> Outputs:
        """Waits for all that the device has been given, by any recording."""
        return list(self._binding.copy_outputs_to_cpu())


class CallQueue:
    """The calls on one device whose outputs are still there.

    To read one is to wait for all, so all are read then, and share their time equally. The device stands
    idle once for them, and not after each.
    """

    def __init__(self) -> None:
        self._unread: dict[Recording, list[tuple[Outputs, float]]] = {}
        self._began = 0.0

    def start(self, recording: Recording, tensor: Pixels) -> Pending:
        with ENCODER:
            # It would overwrite the outputs of its last call.
            if recording in self._unread:
                self._read_all()
            if not self._unread:
                self._began = time.perf_counter()
            recording.submit(tensor)
            finished = self._unread[recording] = []

        def wait() -> tuple[Outputs, float]:
            with ENCODER:
                if not finished:
                    self._read_all()
            return finished[0]

        return wait

    def _read_all(self) -> None:
        outputs = [recording.read() for recording in self._unread]
        seconds = (time.perf_counter() - self._began) / len(outputs)
        for finished, own in zip(self._unread.values(), outputs, strict=True):
            finished.append((own, seconds))
        self._unread.clear()


class ReplayedModel(QueuedModel):
    """Saves encoding the commands for every call.

    The plugin records no copies between buffers, and a replay that lacks one gives stale outputs in
    silence. So a recording is used only if it reads another input exactly as a plain run does.
    """

    def __init__(self, graph: bytes, queue: CallQueue) -> None:
        self._session = load(graph, enableGraphCapture="1")
        self._queue = queue
        self.recordings: dict[Shape, Recording | None] = {}

    def start(self, tensor: Pixels) -> Pending:
        with ENCODER:
            if tensor.shape not in self.recordings:
                self.recordings[tensor.shape] = self._record(tensor.shape)
            if recording := self.recordings[tensor.shape]:
                return self._queue.start(recording, tensor)
            began = time.perf_counter()
            finished = self._run_unrecorded(tensor), time.perf_counter() - began
        return lambda: finished

    def warm_up(self, shapes: Sequence[Shape]) -> None:
        for shape in shapes:
            self.run(np.zeros(shape, np.uint8))

    def _run_unrecorded(self, tensor: Pixels) -> Outputs:
        return list(self._session.run(None, {"pixels": tensor}, _run_options(_UNRECORDED)))

    def _record(self, shape: Shape) -> Recording | None:
        # Faint, so that it does not overflow in half precision.
        noise = np.random.default_rng(0).integers(96, 160, shape, np.uint8)
        expected = self._run_unrecorded(noise)
        recording = Recording(self._session, len(self.recordings), [noise, *expected])
        recording.submit(noise)
        if all(map(np.array_equal, recording.read(), expected)):
            return recording
        log.warning("WebGPU does not replay inputs of the shape %s rightly, so they take longer", shape)
        return None


def _run_options(graph_id: int) -> Any:
    options = runtime.onnxruntime().RunOptions()
    options.add_run_config_entry("gpu_graph_id", str(graph_id))
    return options
