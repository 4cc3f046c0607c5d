"""ONNX Runtime on DirectML: any Direct3D 12 GPU on Windows."""

import sys
from typing import Any

import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.engine.models import Models
from pagemill.engine.provider import Detection, Limits, Provider, Recognition, Session
from pagemill.engine.providers import adapters, memory, runtime
from pagemill.engine.shapes import DETECTOR_SHAPES, LINE_HEIGHT, LINE_WIDTHS
from pagemill.engine.types import Device

_NAME = "DmlExecutionProvider"
# Small, because every shape has a session that holds buffers of its own.
_BUDGET = memory.MemoryBudget(4096, least_mb=1500, full_mb=3000)


class DirectMlProvider(Provider):
    def devices(self) -> list[Device]:
        advice = "Reinstall pagemill." if sys.platform == "win32" else "It exists only for Windows."
        runtime.require_build(_NAME, "onnxruntime-directml", advice)
        return adapters.describe("directml", _NAME)

    def open(self, device: Device, models: Models, limits: Limits) -> Session:
        return _DirectMlSession(device.index, models, _BUDGET.affordable_pixels(device, limits))


class _Model:
    """A session per shape: DirectML compiles a graph as a whole only when every dimension is fixed."""

    def __init__(self, graph: bytes, adapter: int) -> None:
        self._graph = graph
        self._adapter = adapter
        self._sessions: dict[tuple[int, ...], Any] = {}

    def run(self, tensor: Pixels) -> Any:
        return self.session(tensor.shape).run(None, {"pixels": tensor})

    def session(self, shape: tuple[int, ...]) -> Any:
        if shape not in self._sessions:
            rows, _, height, width = shape
            options = runtime.session_options()
            options.enable_mem_pattern = False
            for name, size in (("rows", rows), ("height", height), ("width", width)):
                options.add_free_dimension_override_by_name(name, size)
            settings = {"device_id": str(self._adapter)}
            self._sessions[shape] = runtime.create(self._graph, options, _NAME, settings)
        return self._sessions[shape]


class _DirectMlSession(Session):
    def __init__(self, adapter: int, models: Models, batch_pixels: int) -> None:
        self._batch_pixels = batch_pixels
        self._detector = _Model(models.detector("directml"), adapter)
        self._recogniser = _Model(models.recogniser("directml"), adapter)

    def batch_size(self, width: int) -> int:
        return memory.rows_for(width, self._batch_pixels)

    def detect(self, tensor: Pixels) -> Detection:
        return Detection(*self._detector.run(tensor))

    def recognise(self, tensor: Pixels) -> Recognition:
        return Recognition(*self._recogniser.run(tensor))

    def warm_up(self) -> None:
        for shape in DETECTOR_SHAPES:
            self.detect(np.zeros((1, 1, *shape), np.uint8))
        for width in LINE_WIDTHS:
            self.recognise(np.zeros((self.batch_size(width), 1, LINE_HEIGHT, width), np.uint8))

    def close(self) -> None:
        del self._detector, self._recogniser
