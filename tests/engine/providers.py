"""Providers that pose as GPUs and run the real models on the processor."""

from dataclasses import replace

import numpy as np

from pagemill.engine.provider import Provider, Recognition, Session
from pagemill.engine.providers.cpu import CpuProvider
from pagemill.engine.types import Device, EngineError


class Wrapper(Session):
    def __init__(self, inner):
        self.inner = inner
        self.shapes = []

    def batch_size(self, width):
        return 3

    def detect(self, tensor):
        return self.inner.detect(tensor)

    def recognise(self, tensor):
        self.shapes.append(tensor.shape)
        return self.inner.recognise(tensor)


class Misreading(Wrapper):
    def recognise(self, tensor):
        classes, probabilities = self.inner.recognise(tensor)
        return Recognition(np.where(classes > 0, classes - 1, 0), probabilities)


class Blind(Wrapper):
    def detect(self, tensor):
        found = self.inner.detect(tensor)
        return found._replace(map=np.zeros_like(found.map))


class Gpu(Provider):
    session = Wrapper

    def devices(self):
        return [Device("cuda", n, f"Card {n}", f"gpu-{n}", True, discrete=n < 2) for n in range(3)]

    def open(self, device, models, limits):
        return self.session(CpuProvider().open(device, models, limits))


class MisreadingGpu(Gpu):
    session = Misreading


class BlindGpu(Gpu):
    session = Blind


class OneBadGpu(Gpu):
    def open(self, device, models, limits):
        return (BlindGpu if device.index == 0 else Gpu)().open(device, models, limits)


class UnpinnableGpu(Gpu):
    def pinning_problem(self):
        return "the cards are twins"


class OtherGpu(Gpu):
    """The same cards, through an API that ignores CUDA_VISIBLE_DEVICES."""

    def devices(self):
        return [replace(device, provider="webgpu") for device in super().devices()]


class UnpinnableOtherGpu(OtherGpu, UnpinnableGpu):
    pass


class CrashingGpu(Gpu):
    def open(self, device, models, limits):
        raise RuntimeError("adapter_unavailable, out of memory")


class FullGpu(Gpu):
    def open(self, device, models, limits):
        raise EngineError("device_memory_insufficient", "it is full")


class Absent(Gpu):
    def devices(self):
        return []


class Stranger:
    pass
