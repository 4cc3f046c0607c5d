"""ONNX Runtime's sessions on the WebGPU plugin."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.engine.provider import LoadedModel, Outputs
from pagemill.engine.providers import adapters, runtime
from pagemill.engine.shapes import Shape

NAME = "WebGpuExecutionProvider"
# All sessions of a process write to one command encoder, and a call may be waited for in any thread.
ENCODER = threading.RLock()


def load(graph: bytes, **settings: str) -> Any:
    """Channels first, strips and other numbers of dispatches a submission were no faster."""
    options = runtime.session_options()
    # With 64-bit integers, the casts after ArgMax stay on the device.
    settings |= {"powerPreference": "high-performance", "enableInt64": "1"}
    options.add_provider_for_devices(adapters.runtime_devices(NAME)[:1], settings)
    with ENCODER:
        return runtime.create(graph, options, NAME)


class WebGpuModel(LoadedModel):
    def __init__(self, graph: bytes) -> None:
        self._session = load(graph)

    def run(self, tensor: Pixels) -> Outputs:
        with ENCODER:
            return list(self._session.run(None, {"pixels": tensor}))

    def warm_up(self, shapes: Sequence[Shape]) -> None:
        for shape in shapes:
            self.run(np.zeros(shape, np.uint8))


def runs_in_half(model: LoadedModel, shape: Shape) -> bool:
    """The plugin tells that a device lacks half precision only by refusing to run a graph in it."""
    try:
        model.warm_up([shape])
    except Exception as error:
        if "requires f16" not in str(error):
            raise
        return False
    return True
