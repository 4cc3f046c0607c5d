"""OpenVINO on its CPU device. It also shows all that a vendor's provider needs."""

import sys
from importlib.util import find_spec
from typing import Any

from pagemill.cores import usable_cores
from pagemill.engine.inference import Pixels
from pagemill.engine.models import Models
from pagemill.engine.provider import Detection, Limits, Provider, Recognition, Session
from pagemill.engine.types import Device, EngineError


class OpenVinoProvider(Provider):
    def devices(self) -> list[Device]:
        name = _core().get_property("CPU", "FULL_DEVICE_NAME")
        return [Device("openvino", 0, name, "cpu", hardware_gpu=False)]

    def open(self, device: Device, models: Models, limits: Limits) -> Session:
        return _OpenVinoSession(models, limits.threads or usable_cores())


class _OpenVinoSession(Session):
    def __init__(self, models: Models, threads: int) -> None:
        core = _core()
        # Some processors default to half precision, in which the detector finds nothing.
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
        }
        self._detector, self._recogniser = (
            core.compile_model(core.read_model(graph), "CPU", settings)
            for graph in (models.detector(), models.recogniser())
        )
        self._models, self._threads = models, threads

    def sibling(self) -> Session:
        return _OpenVinoSession(self._models, self._threads)

    def detect(self, tensor: Pixels) -> Detection:
        return Detection(*self._detector(tensor).to_tuple())

    def recognise(self, tensor: Pixels) -> Recognition:
        return Recognition(*self._recogniser(tensor).to_tuple())


def _core() -> Any:
    if find_spec("openvino") is None:
        raise EngineError("adapter_unavailable", "openvino is not installed. Install pagemill[openvino].")
    # Its optional model converter reports every import to its maker.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    import openvino

    return openvino.Core()
