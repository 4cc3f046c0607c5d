"""OpenVINO on its CPU device. It also shows all that a vendor's provider needs."""

import sys
from importlib.util import find_spec
from typing import Any

from pagemill.cores import usable_cores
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
from pagemill.engine.types import Device, EngineError
from pagemill.profiles import ModelSpec


class OpenVinoProvider(Provider):
    def devices(self) -> list[Device]:
        name = _core().get_property("CPU", "FULL_DEVICE_NAME")
        return [Device("openvino", 0, name, "cpu", hardware_gpu=False)]

    def open(self, device: Device, models: Models, limits: Limits) -> Session:
        return _OpenVinoSession(models, limits.threads or usable_cores())


class _OpenVinoModel(LoadedModel):
    def __init__(self, graph: bytes, threads: int) -> None:
        core = _core()
        # Some processors default to half precision, in which the detector finds nothing.
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
        }
        self._compiled = core.compile_model(core.read_model(graph), "CPU", settings)

    def run(self, tensor: Pixels) -> Outputs:
        return list(self._compiled(tensor).to_tuple())


class _OpenVinoSession(ModelSession):
    def __init__(self, models: Models, threads: int) -> None:
        self._threads = threads
        super().__init__(models)

    def load(self, model: ModelSpec) -> LoadedModel:
        return _OpenVinoModel(self.models.graph(model), self._threads)

    def sibling(self) -> Session:
        return _OpenVinoSession(self.models, self._threads)


def _core() -> Any:
    if find_spec("openvino") is None:
        raise EngineError("adapter_unavailable", "openvino is not installed. Install pagemill[openvino].")
    # Its optional model converter reports every import to its maker.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    import openvino

    return openvino.Core()
