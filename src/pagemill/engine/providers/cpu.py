"""ONNX Runtime on the processor."""

import contextlib
import platform
import threading

from pagemill.cores import usable_cores
from pagemill.engine.inference import Pixels
from pagemill.engine.models import Models
from pagemill.engine.provider import Detection, Limits, Provider, Recognition, Session
from pagemill.engine.providers import runtime
from pagemill.engine.types import Device

# The runtime keeps the memory of as many detections as have ever run at once, about 150 MB each.
_DETECTIONS_AT_ONCE = 4
# The recognisers whose text with the cheaper GELU has been measured within 0.1 % of their own.
_GOOD_WITH_TANH = ("PP-OCRv6_small_rec_onnx", "PP-OCRv6_tiny_rec_onnx")


class CpuProvider(Provider):
    def devices(self) -> list[Device]:
        return [Device("cpu", 0, _processor_name(), "cpu", hardware_gpu=False)]

    def open(self, device: Device, models: Models, limits: Limits) -> Session:
        return _CpuSession(models, limits.threads or usable_cores())


class _CpuSession(Session):
    def __init__(self, models: Models, threads: int) -> None:
        tanh = models.profile.recogniser.name in _GOOD_WITH_TANH
        self._detector, self._recogniser = (
            runtime.create(graph, runtime.session_options(threads), "CPUExecutionProvider", {})
            for graph in (models.detector(), models.recogniser("fp32-tanh" if tanh else "fp32"))
        )
        self._detections = threading.Semaphore(_DETECTIONS_AT_ONCE)

    def sibling(self) -> Session:
        return self

    def detect(self, tensor: Pixels) -> Detection:
        with self._detections:
            return Detection(*self._detector.run(None, {"pixels": tensor}))

    def recognise(self, tensor: Pixels) -> Recognition:
        return Recognition(*self._recogniser.run(None, {"pixels": tensor}))


def _processor_name() -> str:
    with contextlib.suppress(OSError), open("/proc/cpuinfo", encoding="utf-8") as lines:
        for line in lines:
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
