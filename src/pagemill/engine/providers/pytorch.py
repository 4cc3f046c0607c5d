"""The derived graphs on torch: NVIDIA's CUDA, AMD's ROCm, Intel's XPU, Apple's MPS or the processor."""

import os
import threading
from importlib.util import find_spec
from typing import Any

from pagemill.cores import usable_cores
from pagemill.engine.batches import Batch
from pagemill.engine.models import Models, Variant
from pagemill.engine.provider import Limits, LoadedModel, ModelSession, Provider, Session
from pagemill.engine.providers import memory
from pagemill.engine.providers.cpu import processor_name
from pagemill.engine.providers.overflow import GOOD_IN_HALF, HalfPrecision
from pagemill.engine.shapes import Shape
from pagemill.engine.types import Device, EngineError
from pagemill.profiles import ModelSpec
from pagemill.results import Precision

_BUDGET = memory.MemoryBudget(memory.FULL_BATCH_PIXELS, least_mb=1600, full_mb=2400)


class TorchProvider(Provider):
    def devices(self) -> list[Device]:
        return [device for device, _ in _devices()]

    def open(self, device: Device, models: Models, limits: Limits) -> Session:
        torch = _torch()
        target = torch.device(_devices()[device.index][1])
        torch.set_num_threads(limits.threads or usable_cores())
        # TF32 changes the detector's map.
        torch.backends.cudnn.allow_tf32 = False
        for name, value in ("CACHE_DIR", models.cache_folder / "torch"), ("COMPILE_THREADS", 1):
            os.environ.setdefault(f"TORCHINDUCTOR_{name}", str(value))
        if not device.hardware_gpu:
            return _TorchSession(models, target, 0, None)
        free_mb = torch.cuda.mem_get_info(target)[0] >> 20 if target.type == "cuda" else None
        pixels = _BUDGET.affordable_pixels(device, limits, free_mb)
        return _TorchSession(models, target, pixels, _BUDGET.spare(device, limits, free_mb))


def _torch() -> Any:
    if find_spec("torch") is None:
        raise EngineError("adapter_unavailable", "torch is not installed. Install pagemill[torch].")
    import torch

    return torch


def _devices() -> list[tuple[Device, str]]:
    """Each with torch's name for it: the GPUs, or the processor if there is none. ROCm passes for CUDA."""
    torch, found = _torch(), list[tuple[Device, str]]()
    driver = f"torch {torch.__version__}"
    for kind in "cuda", "xpu":
        backend = getattr(torch, kind)
        for index in range(backend.device_count() if backend.is_available() else 0):
            card = backend.get_device_properties(index)
            key = f"gpu-{str(getattr(card, 'uuid', index)).replace('-', '')}"
            is_discrete, megabytes = not getattr(card, "is_integrated", False), card.total_memory >> 20
            device = Device("torch", len(found), card.name, key, True, is_discrete, driver, megabytes)
            found.append((device, f"{kind}:{index}"))
    if torch.backends.mps.is_available():
        found.append((Device("torch", len(found), "Apple GPU", "gpu-mps", True, driver=driver), "mps"))
    return found or [(Device("torch", 0, processor_name(), "cpu", False, driver=driver), "cpu")]


class _TorchSession(ModelSession):
    """On the processor there are no batches, and so no `spare` memory to count."""

    def __init__(
        self, models: Models, device: Any, batch_pixels: int, spare: memory.SpareMemory | None
    ) -> None:
        self._device = device
        self._batch_pixels = batch_pixels
        self._spare = spare
        self.queues_calls = device.type == "cuda"
        self._launching = threading.Lock()
        super().__init__(models)

    def load(self, model: ModelSpec) -> LoadedModel:
        from pagemill.engine.providers.torch_graph import to_module
        from pagemill.engine.providers.torch_models import EagerModel, TorchCapturedModel

        if self._spare:
            self._spare.reserve(model)
        strip = self.strip(model)

        def loaded(variant: Variant, *, is_usual: bool = True) -> LoadedModel:
            module: Any = to_module(self.models.graph(model, variant, strip), self._device)
            if self._device.type != "cuda" or model.finds_structure:
                return EagerModel(module, self._device)
            # Compiling takes longer than a call may, so it is only for the profile's recogniser.
            if is_usual and strip and not model.added and find_spec("triton"):
                module = _torch().compile(module, fullgraph=True, dynamic=False)
            return TorchCapturedModel(module, self._device, self._launching)

        if self.precision(model) == "fp16":
            return HalfPrecision(loaded("fp16"), lambda: loaded("fp32", is_usual=False))
        return loaded("fp32")

    def precision(self, model: ModelSpec) -> Precision:
        may_halve = self._device.type == "cuda" and self.models.may_round
        return "fp16" if may_halve and model.name in GOOD_IN_HALF else "fp32"

    def unloaded(self, model: ModelSpec) -> None:
        if self._spare:
            self._spare.release(model)

    def batch(self, model: ModelSpec, shape: Shape) -> Batch:
        if self._batch_pixels:
            return memory.batch_for(model, shape, self._batch_pixels, detections=2)
        return super().batch(model, shape)

    def close(self) -> None:
        super().close()
        if self._device.type == "cuda":
            # The compiler's caches hold on to the modules, and so to their weights.
            _torch().compiler.reset()
            _torch().cuda.empty_cache()

    def sibling(self) -> Session | None:
        return self if self._device.type == "cpu" else None
