"""A graph on one of torch's devices. Importing this imports torch."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from pagemill.engine.inference import Pixels
from pagemill.engine.provider import LoadedModel, Outputs, Pending, QueuedModel
from pagemill.engine.shapes import Shape

Module = Callable[[torch.Tensor], Sequence[torch.Tensor]]


class EagerModel(LoadedModel):
    def __init__(self, module: Module, device: torch.device) -> None:
        self._module, self._device = module, device

    def run(self, tensor: Pixels) -> Outputs:
        with torch.no_grad():
            return [
                output.cpu().numpy() for output in self._module(torch.tensor(tensor, device=self._device))
            ]


class TorchCapturedModel(QueuedModel):
    """Replays a CUDA or HIP graph for each shape. `launching` is shared by all models on the device."""

    def __init__(self, module: Module, device: torch.device, launching: threading.Lock) -> None:
        self._module, self._device, self._launching = module, device, launching
        self._pool = torch.cuda.graph_pool_handle()
        self._captured: dict[Shape, tuple[Any, torch.Tensor, Sequence[torch.Tensor]]] = {}

    def start(self, tensor: Pixels) -> Pending:
        with self._launching, torch.cuda.device(self._device):
            graph, source, results = self._captured.get(tensor.shape) or self._capture(tensor.shape)
            began, ended = (torch.cuda.Event(enable_timing=True, blocking=True) for _ in range(2))
            pinned = torch.empty(tensor.shape, dtype=torch.uint8, pin_memory=True)
            pinned.numpy()[:] = tensor
            source.copy_(pinned, non_blocking=True)
            began.record()
            graph.replay()
            outputs = [result.to("cpu", non_blocking=True) for result in results]
            ended.record()

        def wait() -> tuple[Outputs, float]:
            ended.synchronize()
            return [output.numpy().copy() for output in outputs], began.elapsed_time(ended) / 1000

        return wait

    def warm_up(self, shapes: Sequence[Shape]) -> None:
        for shape in sorted(shapes, key=lambda shape: -int(np.prod(shape))):
            self.run(np.zeros(shape, np.uint8))

    def close(self) -> None:
        self._captured.clear()

    def _capture(self, shape: Shape) -> tuple[Any, torch.Tensor, Sequence[torch.Tensor]]:
        source, graph = torch.zeros(shape, dtype=torch.uint8, device=self._device), torch.cuda.CUDAGraph()
        with torch.no_grad():
            # Compiling, tuning and planning cannot be captured.
            self._module(source)
            with torch.cuda.graph(graph, self._pool, capture_error_mode="thread_local"):
                self._captured[shape] = graph, source, self._module(source)
        return self._captured[shape]
