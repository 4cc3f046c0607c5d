"""ONNX Runtime on NVIDIA's CUDA."""

import contextlib
import sys

from pagemill.engine.batches import Batch
from pagemill.engine.models import Models, Variant
from pagemill.engine.provider import Limits, LoadedModel, ModelSession, Provider, Session
from pagemill.engine.providers import memory, runtime
from pagemill.engine.providers.cuda_driver import Driver
from pagemill.engine.providers.cuda_models import NAME, CapturedModel, UncapturedModel
from pagemill.engine.providers.cuda_stream import Stream
from pagemill.engine.providers.overflow import GOOD_IN_HALF, HalfPrecision
from pagemill.engine.shapes import Shape
from pagemill.engine.types import Device, EngineError
from pagemill.profiles import ModelSpec
from pagemill.results import Precision

_HOW_TO_INSTALL = 'Use `uv run --with "onnxruntime-gpu[cuda,cudnn]" pagemill ...`, or see docs/devices.md.'
_BUDGET = memory.MemoryBudget(21000, least_mb=1600, full_mb=2400)
# By major version of CUDA.
_OLDEST_CAPABILITY = {12: (6, 0), 13: (7, 5)}
# TF32 changes the detector's map.
_NO_TF32 = {"use_tf32": "0"}
_AS_PUBLISHED = _NO_TF32 | {"prefer_nhwc": "0"}
# For the graphs that are rewritten for tensor cores. Others would take seconds for each shape with it.
_CHANNELS_LAST = {"prefer_nhwc": "1"}
# Some older cards have no tensor cores, and nothing to gain.
_AMPERE = (8, 0)


class CudaProvider(Provider):
    def devices(self) -> list[Device]:
        runtime.require_build(NAME, "onnxruntime-gpu", _HOW_TO_INSTALL)
        return sorted(Driver().devices(), key=lambda device: not device.discrete)

    def open(self, device: Device, models: Models, limits: Limits) -> Session:
        driver = Driver()
        _check_versions(driver, device)
        free_mb = driver.prepare(device.index)
        pixels, spare = (
            _BUDGET.affordable_pixels(device, limits, free_mb),
            _BUDGET.spare(device, limits, free_mb),
        )
        # Finds CUDA and cuDNN in NVIDIA's wheels. It prints its complaints, and stdout is for results.
        with contextlib.redirect_stdout(sys.stderr):
            runtime.onnxruntime().preload_dlls()
        stream = Stream(driver, device.index)
        half = models.may_round and driver.capability(device.index) >= _AMPERE
        return _CudaSession(stream, models, pixels, spare, half=half)


def _check_versions(driver: Driver, device: Device) -> None:
    built_for = getattr(runtime.onnxruntime(), "cuda_version", "")
    major = int(built_for.partition(".")[0] or 12)
    if driver.cuda_version()[0] < major:
        raise EngineError(
            "driver_version_unsupported",
            f"onnxruntime-gpu needs CUDA {major} and the driver offers {device.driver}. Update the driver.",
        )
    if driver.capability(device.index) < _OLDEST_CAPABILITY.get(major, (7, 5)):
        raise EngineError(
            "model_compute_unsupported", f"CUDA {major} has dropped {device.name}. Use --provider webgpu."
        )


class _CudaSession(ModelSession):
    queues_calls = True

    def __init__(
        self, stream: Stream, models: Models, batch_pixels: int, spare: memory.SpareMemory, *, half: bool
    ) -> None:
        self._stream = stream
        self._spare = spare
        self._half = half
        self._batch_pixels = batch_pixels
        super().__init__(models)

    def load(self, model: ModelSpec) -> LoadedModel:
        self._spare.reserve(model)
        if model.finds_structure or model.is_added_network:
            return UncapturedModel(self.models.graph(model), self._stream, _AS_PUBLISHED)
        strip = self.strip(model)
        variant: Variant = "fp32" if model.task == "detection" else "cuda-fp32"
        settings = _AS_PUBLISHED if model.task == "detection" else _CHANNELS_LAST
        if not self.models.may_round:
            settings = settings | _NO_TF32
        if self.precision(model) == "fp32":
            return CapturedModel(self.models.graph(model, variant, strip), self._stream, settings)
        return HalfPrecision(
            CapturedModel(self.models.graph(model, "cuda-fp16", strip), self._stream, _CHANNELS_LAST),
            lambda: UncapturedModel(self.models.graph(model, variant, strip), self._stream, settings),
        )

    def precision(self, model: ModelSpec) -> Precision:
        return "fp16" if self._half and model.name in GOOD_IN_HALF else "fp32"

    def unloaded(self, model: ModelSpec) -> None:
        self._spare.release(model)

    def batch(self, model: ModelSpec, shape: Shape) -> Batch:
        return memory.batch_for(model, shape, self._batch_pixels, detections=2)

    def close(self) -> None:
        super().close()
        self._stream.close()
