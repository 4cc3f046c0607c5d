"""ONNX Runtime on DirectML: any Direct3D 12 GPU on Windows."""

import sys
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.engine.models import Models
from pagemill.engine.provider import (
    Limits,
    LoadedModel,
    ModelSession,
    Outputs,
    Provider,
    Session,
)
from pagemill.engine.providers import adapters, memory, runtime
from pagemill.engine.shapes import Shape
from pagemill.engine.types import Device
from pagemill.profiles import ModelSpec

_NAME = "DmlExecutionProvider"
# Small, because every shape has a session that holds buffers of its own.
_BUDGET = memory.MemoryBudget(4096, least_mb=1500, full_mb=3000)
# Each session of a structure model holds its own copy of over 100 MB of weights.
_STRUCTURE_SESSIONS = 3


class DirectMlProvider(Provider):
    def devices(self) -> list[Device]:
        advice = "Reinstall pagemill." if sys.platform == "win32" else "It exists only for Windows."
        runtime.require_build(_NAME, "onnxruntime-directml", advice)
        return adapters.describe("directml", _NAME)

    def open(self, device: Device, models: Models, limits: Limits) -> Session:
        pixels = _BUDGET.affordable_pixels(device, limits)
        return _DirectMlSession(device.index, models, pixels, _BUDGET.spare(device, limits))


class _DirectMlModel(LoadedModel):
    """A session per shape: DirectML compiles a graph as a whole only when every dimension is fixed.

    Beyond `most_sessions`, the least recently used is closed.
    """

    def __init__(self, graph: bytes, adapter: int, most_sessions: int | None) -> None:
        self._graph = graph
        self._adapter = adapter
        self._most_sessions = most_sessions
        self._sessions: OrderedDict[Shape, Any] = OrderedDict()

    def run(self, tensor: Pixels) -> Outputs:
        return list(self._session(tensor.shape).run(None, {"pixels": tensor}))

    def warm_up(self, shapes: Sequence[Shape]) -> None:
        for shape in shapes:
            self.run(np.zeros(shape, np.uint8))

    def _session(self, shape: Shape) -> Any:
        if shape not in self._sessions:
            if len(self._sessions) == self._most_sessions:
                self._sessions.popitem(last=False)
            rows, _, height, width = shape
            options = runtime.session_options()
            options.enable_mem_pattern = False
            for name, size in (("rows", rows), ("height", height), ("width", width)):
                options.add_free_dimension_override_by_name(name, size)
            settings = {"device_id": str(self._adapter)}
            self._sessions[shape] = runtime.create(self._graph, options, _NAME, settings)
        self._sessions.move_to_end(shape)
        return self._sessions[shape]


class _DirectMlSession(ModelSession):
    def __init__(self, adapter: int, models: Models, batch_pixels: int, spare: memory.SpareMemory) -> None:
        self._adapter = adapter
        self._batch_pixels = batch_pixels
        self._spare = spare
        super().__init__(models)

    def load(self, model: ModelSpec) -> LoadedModel:
        self._spare.reserve(model)
        return _DirectMlModel(
            self.models.graph(model, "directml"),
            self._adapter,
            _STRUCTURE_SESSIONS if model.finds_structure else None,
        )

    def unloaded(self, model: ModelSpec) -> None:
        self._spare.release(model)

    def rows(self, model: ModelSpec, shape: Shape) -> int:
        return memory.rows_for(model, shape, self._batch_pixels)
