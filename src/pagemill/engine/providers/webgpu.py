"""ONNX Runtime's WebGPU plugin: any vendor's GPU, through Vulkan, Direct3D 12 or Metal."""

import logging
import os
import sys
from functools import cache, cached_property

from pagemill.engine.models import Models, Variant
from pagemill.engine.provider import (
    Limits,
    LoadedModel,
    ModelSession,
    Provider,
    Session,
)
from pagemill.engine.providers import adapters, memory, runtime, vulkan
from pagemill.engine.providers.overflow import GOOD_IN_HALF, HalfPrecision
from pagemill.engine.providers.webgpu_models import NAME, WebGpuModel, runs_in_half
from pagemill.engine.providers.webgpu_replay import CallQueue, ReplayedModel, can_replay
from pagemill.engine.shapes import Shape
from pagemill.engine.types import Device, EngineError
from pagemill.profiles import ModelSpec
from pagemill.results import Precision

log = logging.getLogger(__name__)

_ALLOW_SOFTWARE = "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"
_OLDEST_RUNTIME = (1, 24, 4)
# Keeps the logits under 128 MiB, the largest buffer that every adapter can bind.
_BUDGET = memory.MemoryBudget(memory.FULL_BATCH_PIXELS, least_mb=800, full_mb=1200)
# A software adapter gains nothing from a batch, and pays for every padded row.
_SOFTWARE_BATCH_PIXELS = 512
# What the recordings of all shapes take, with room to spare.
_REPLAY_MB = 8000


class WebGpuProvider(Provider):
    """The plugin picks the adapter itself, so a worker is pinned by hiding the others from it."""

    def devices(self) -> list[Device]:
        _library_path()
        if not _uses_vulkan():
            _register()
            return adapters.describe("webgpu", NAME)
        if not self._adapters:
            raise EngineError(
                "adapter_unavailable",
                "Vulkan finds no GPU. Install the Vulkan loader (libvulkan1) and the GPU's Vulkan driver.",
            )
        return [
            Device(
                "webgpu",
                index,
                adapter.name,
                f"gpu-{adapter.uuid}",
                adapter.hardware,
                adapter.discrete,
                adapter.driver,
                adapter.memory_mb if adapter.discrete else None,
            )
            for index, adapter in enumerate(self._adapters)
        ]

    def pinning_problem(self) -> str | None:
        if not _uses_vulkan():
            return "on this system the WebGPU plugin always takes the fastest GPU"
        if all(vulkan.pin(adapter, self._adapters) is not None for adapter in self._adapters):
            return None
        return "no Vulkan filter tells these GPUs apart; Mesa's device-select layer would"

    def open(self, device: Device, models: Models, limits: Limits) -> Session:
        pixels = _BUDGET.affordable_pixels(device, limits) if device.hardware_gpu else _SOFTWARE_BATCH_PIXELS
        with runtime.environment(self._filters(device)):
            _register()
            return _WebGpuSession(models, pixels, _BUDGET.spare(device, limits), warm=device.hardware_gpu)

    def _filters(self, device: Device) -> dict[str, str]:
        filters = vulkan.pin(self._adapters[device.index], self._adapters) if _uses_vulkan() else None
        if filters is not None:
            return filters
        first, *others = self.devices()
        if device != first:
            raise EngineError(
                "adapter_unavailable",
                f"WebGPU cannot be pinned to device {device.index}: {self.pinning_problem()}. "
                f"Use device {first.index} or another provider.",
            )
        if any(other.discrete == device.discrete for other in others):
            log.warning("WebGPU may run on another GPU than %s: %s", device.name, self.pinning_problem())
        return {}

    @cached_property
    def _adapters(self) -> list[vulkan.Adapter]:
        found = vulkan.adapters()
        hardware = [adapter for adapter in found if adapter.hardware]
        return hardware or (found if os.environ.get(_ALLOW_SOFTWARE) == "1" else [])


class _WebGpuSession(ModelSession):
    def __init__(self, models: Models, batch_pixels: int, spare: memory.SpareMemory, *, warm: bool) -> None:
        self._batch_pixels = batch_pixels
        self._spare = spare
        self._warm = warm
        # Only replayed calls are queued.
        self.queues_calls = models.profile.tested and can_replay() and spare.reserve_if_known(_REPLAY_MB)
        self._queue = CallQueue()
        self._in_half: set[ModelSpec] = set()
        super().__init__(models)

    def load(self, model: ModelSpec) -> LoadedModel:
        self._spare.reserve(model)
        variant: Variant = "fp32" if model.is_added_network else "webgpu"
        if not (self.queues_calls and model in self.models.profile.models):
            return WebGpuModel(self.models.graph(model, variant))
        if self.models.may_round and model.name in GOOD_IN_HALF:
            half = ReplayedModel(self.models.graph(model, "webgpu-fp16"), self._queue)
            if runs_in_half(half, self.tensor_shapes(model)[0]):
                self._in_half.add(model)
                return HalfPrecision(half, lambda: WebGpuModel(self.models.graph(model, variant)))
        return ReplayedModel(self.models.graph(model, variant), self._queue)

    def precision(self, model: ModelSpec) -> Precision:
        return "fp16" if model in self._in_half else "fp32"

    def unloaded(self, model: ModelSpec) -> None:
        self._spare.release(model)

    def rows(self, model: ModelSpec, shape: Shape) -> int:
        return memory.rows_for(model, shape, self._batch_pixels, detections=3)

    def warm_up(self) -> None:
        # A software adapter would need minutes.
        if self._warm:
            super().warm_up()


def _uses_vulkan() -> bool:
    return sys.platform not in ("win32", "darwin")


def _library_path() -> str:
    try:
        import onnxruntime_ep_webgpu
    except ImportError as error:
        raise EngineError("adapter_unavailable", "onnxruntime-ep-webgpu is not installed.") from error
    try:
        return str(onnxruntime_ep_webgpu.get_library_path())
    except RuntimeError as error:
        raise EngineError("package_corrupt", f"{error}. Reinstall onnxruntime-ep-webgpu.") from error


@cache
def _register() -> None:
    onnxruntime = runtime.onnxruntime()
    if tuple(int(part) for part in onnxruntime.__version__.split(".")[:3]) < _OLDEST_RUNTIME:
        raise EngineError(
            "provider_abi_mismatch",
            f"the WebGPU plugin needs onnxruntime 1.24.4, not {onnxruntime.__version__}. Upgrade it.",
        )
    # The runtime looks for GPUs in /sys, which a container may hide although Vulkan has found one.
    # This switch only makes it offer the plugin anyway.
    with runtime.environment({_ALLOW_SOFTWARE: "1"} if _uses_vulkan() else {}):
        onnxruntime.register_execution_provider_library("webgpu", _library_path())
