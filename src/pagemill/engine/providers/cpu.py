"""ONNX Runtime on the processor."""

import contextlib
import platform
import threading
from functools import cache

import numpy as np

from pagemill.cores import usable_cores
from pagemill.engine.inference import Pixels
from pagemill.engine.models import Models, Variant
from pagemill.engine.provider import (
    Limits,
    LoadedModel,
    ModelSession,
    Outputs,
    Provider,
    Session,
)
from pagemill.engine.providers import runtime
from pagemill.engine.types import Device
from pagemill.profiles import ModelSpec
from pagemill.results import Precision

# The runtime keeps the memory of as many detections as have ever run at once, about 150 MB each.
_DETECTIONS_AT_ONCE = 4
# The same holds for each structure model, which takes a larger share of a page's time.
_STRUCTURE_CALLS_AT_ONCE = 8
# GELU by its tanh formula saves 3.5 % of the time. These recognisers' text with it is 0.007 % off, and the
# limit for a derived model is 0.1 %.
_GOOD_WITH_TANH = ("PP-OCRv6_small_rec_onnx", "PP-OCRv6_tiny_rec_onnx")
# The model card has these profiles' error rates in INT8.
_GOOD_IN_INT8 = ("standard",)


class CpuProvider(Provider):
    def devices(self) -> list[Device]:
        return [Device("cpu", 0, processor_name(), "cpu", hardware_gpu=False)]

    def open(self, device: Device, models: Models, limits: Limits) -> Session:
        return _CpuSession(models, limits.threads or usable_cores())


class _CpuModel(LoadedModel):
    def __init__(self, graph: bytes, threads: int, limit: contextlib.AbstractContextManager[object]) -> None:
        self._session = runtime.create(graph, runtime.session_options(threads), "CPUExecutionProvider", {})
        self._limit = limit

    def run(self, tensor: Pixels) -> Outputs:
        with self._limit:
            return list(self._session.run(None, {"pixels": tensor}))


class _CpuSession(ModelSession):
    def __init__(self, models: Models, threads: int) -> None:
        self._threads = threads
        super().__init__(models)

    def load(self, model: ModelSpec) -> LoadedModel:
        variant: Variant = "fp32-tanh" if model.name in _GOOD_WITH_TANH else "fp32"
        graph = self.models.graph(model, "int8" if self.precision(model) == "int8" else variant)
        if model.task in ("recognition", "features"):
            return _CpuModel(graph, self._threads, contextlib.nullcontext())
        at_once = _DETECTIONS_AT_ONCE if model.task == "detection" else _STRUCTURE_CALLS_AT_ONCE
        return _CpuModel(graph, self._threads, threading.Semaphore(at_once))

    def precision(self, model: ModelSpec) -> Precision:
        profile = self.models.profile
        # A head leaves its network's name as it is.
        is_calibrated = model.task == "recognition" and model.name == profile.recogniser.name
        may_round = self.models.may_round and profile.name in _GOOD_IN_INT8
        return "int8" if is_calibrated and may_round and has_vnni() else "fp32"

    def sibling(self) -> Session:
        return self


def processor_name() -> str:
    return _cpuinfo("model name") or platform.processor() or platform.machine()


@cache
def has_vnni() -> bool:
    """Outside Linux only NumPy tells, and only of the kind that comes with AVX-512."""
    if flags := _cpuinfo("flags").split():
        return "avx512_vnni" in flags or "avx_vnni" in flags
    return "AVX512_ICL" in np.show_config("dicts").get("SIMD Extensions", {}).get("found", ())


def _cpuinfo(field: str) -> str:
    with contextlib.suppress(OSError), open("/proc/cpuinfo", encoding="utf-8") as lines:
        for line in lines:
            if line.startswith(field):
                return line.partition(":")[2].strip()
    return ""
