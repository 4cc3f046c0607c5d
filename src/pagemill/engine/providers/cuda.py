"""ONNX Runtime on NVIDIA's CUDA, replaying one captured graph per shape."""

import contextlib
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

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
from pagemill.engine.providers import memory, runtime
from pagemill.engine.providers.cuda_driver import Driver
from pagemill.engine.shapes import Shape
from pagemill.engine.types import Device, EngineError
from pagemill.profiles import HEAD_BASE, ModelSpec

_NAME = "CUDAExecutionProvider"
_HOW_TO_INSTALL = 'Use `uv run --with "onnxruntime-gpu[cuda,cudnn]" pagemill ...`, or see docs/devices.md.'
_BUDGET = memory.MemoryBudget(14000, least_mb=1600, full_mb=2400)
# A session remembers the convolution plans of only so many shapes.
_SHAPES_PER_SESSION = 8
# By major version of CUDA.
_OLDEST_CAPABILITY = {12: (6, 0), 13: (7, 5)}
_COMMON_SETTINGS = {"cudnn_conv_algo_search": "HEURISTIC", "arena_extend_strategy": "kSameAsRequested"}
# TF32 changes the map. With channels last, the first use of a shape takes 4 s instead of 0.2.
_DETECTOR_SETTINGS = {"use_tf32": "0", "prefer_nhwc": "0"}
# Channels first is slower in half precision, and takes 2.6 s for a new shape.
_RECOGNISER_SETTINGS = {"prefer_nhwc": "1"}
# Half precision saves a quarter of the time. These recognisers' text in it is within 0.1 % of the CPU's.
_GOOD_IN_HALF = ("PP-OCRv6_small_rec_onnx",)
# Some older cards have no tensor cores, and nothing to gain.
_AMPERE = (8, 0)


class CudaProvider(Provider):
    def devices(self) -> list[Device]:
        runtime.require_build(_NAME, "onnxruntime-gpu", _HOW_TO_INSTALL)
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
        return _CudaSession(
            device.index, models, pixels, spare, half=driver.capability(device.index) >= _AMPERE
        )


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


class _Captured:
    """One shape of one session, with the device buffers whose addresses its captured graph holds."""

    def __init__(self, session: Any, index: int, graph_id: int, shape: Shape) -> None:
        onnxruntime = runtime.onnxruntime()
        self._session = session
        self._options = onnxruntime.RunOptions()
        self._options.add_run_config_entry("gpu_graph_id", str(graph_id))
        uncaptured = onnxruntime.RunOptions()
        uncaptured.add_run_config_entry("gpu_graph_id", "-1")
        blank = np.zeros(shape, np.uint8)
        results = session.run(None, {"pixels": blank}, uncaptured)
        self._input, *self._outputs = (
            onnxruntime.OrtValue.ortvalue_from_numpy(array, "cuda", index) for array in (blank, *results)
        )
        self._binding = session.io_binding()
        self._binding.bind_ortvalue_input("pixels", self._input)
        for output, buffer in zip(session.get_outputs(), self._outputs, strict=True):
            self._binding.bind_ortvalue_output(output.name, buffer)
        self.run(blank)

    def run(self, tensor: Pixels) -> list[Any]:
        self._input.update_inplace(tensor)
        self._session.run_with_iobinding(self._binding, self._options)
        return [buffer.numpy() for buffer in self._outputs]


class _CudaModel(LoadedModel):
    """One graph in all its shapes."""

    def __init__(self, graph: bytes, index: int, shapes: list[Shape], settings: dict[str, str]) -> None:
        self._index = index
        # Largest first, so that the others fit into the memory that it took.
        self._shapes = sorted(shapes, key=lambda shape: -int(np.prod(shape)))
        self._sessions = [self._load(graph, settings) for _ in self._shapes[::_SHAPES_PER_SESSION]]
        self._captured: dict[Shape, _Captured] = {}
        # The runtime keeps captured graphs per thread.
        self._thread = ThreadPoolExecutor(1, "cuda")

    def run(self, tensor: Pixels) -> Outputs:
        return self._thread.submit(lambda: self._capture(tensor.shape).run(tensor)).result()

    def warm_up(self, shapes: Sequence[Shape]) -> None:
        for shape in self._shapes:
            self._thread.submit(self._capture, shape).result()

    def close(self) -> None:
        self._captured.clear()
        self._thread.submit(self._sessions.clear)
        self._thread.shutdown()

    def _capture(self, shape: Shape) -> _Captured:
        if shape not in self._captured:
            number, graph_id = divmod(self._shapes.index(shape), _SHAPES_PER_SESSION)
            self._captured[shape] = _Captured(self._sessions[number], self._index, graph_id + 1, shape)
        return self._captured[shape]

    def _load(self, graph: bytes, settings: dict[str, str]) -> Any:
        options = runtime.session_options()
        options.enable_mem_pattern = False
        common = _COMMON_SETTINGS | {"device_id": str(self._index), "enable_cuda_graph": "1"}
        return runtime.create(graph, options, _NAME, common | settings)


class _UncapturedModel(LoadedModel):
    """A structure model or an added network, which may leave operators on the processor. Capturing cannot."""

    def __init__(self, graph: bytes, index: int) -> None:
        settings = _COMMON_SETTINGS | _DETECTOR_SETTINGS | {"device_id": str(index)}
        self._session = runtime.create(graph, runtime.session_options(), _NAME, settings)

    def run(self, tensor: Pixels) -> Outputs:
        return list(self._session.run(None, {"pixels": tensor}))


class HalfPrecision(LoadedModel):
    """A recogniser in half precision, whose range dithering can pass. Such a line is read again in single."""

    def __init__(self, half: LoadedModel, load_single: Callable[[], LoadedModel]) -> None:
        self._half = half
        self._load_single = load_single
        self._single: LoadedModel | None = None

    def run(self, tensor: Pixels) -> Outputs:
        classes, probabilities = self._half.run(tensor)
        # A faulty device gives NaN a second time.
        for row in np.flatnonzero(~np.isfinite(probabilities).all(axis=1)):
            self._single = self._single or self._load_single()
            classes[row], probabilities[row] = (
                output[0] for output in self._single.run(tensor[row : row + 1])
            )
        return classes, probabilities

    def warm_up(self, shapes: Sequence[Shape]) -> None:
        self._half.warm_up(shapes)

    def close(self) -> None:
        for loaded in filter(None, (self._half, self._single)):
            loaded.close()


class _CudaSession(ModelSession):
    def __init__(
        self, index: int, models: Models, batch_pixels: int, spare: memory.SpareMemory, *, half: bool
    ) -> None:
        self._index = index
        self._spare = spare
        self._half = half
        self._batch_pixels = batch_pixels
        super().__init__(models)

    def load(self, model: ModelSpec) -> LoadedModel:
        self._spare.reserve(model)
        is_added_network = bool(model.added) and model.graph != HEAD_BASE.graph
        if model.finds_structure or is_added_network:
            return _UncapturedModel(self.models.graph(model), self._index)
        batches = self.tensor_shapes(model)
        if model.task == "detection":
            return _CudaModel(self.models.graph(model), self._index, batches, _DETECTOR_SETTINGS)

        def recogniser(variant: Variant, shapes: list[Shape]) -> LoadedModel:
            return _CudaModel(self.models.graph(model, variant), self._index, shapes, _RECOGNISER_SETTINGS)

        if not (self._half and model.name in _GOOD_IN_HALF):
            return recogniser("cuda-fp32", batches)
        lines = [(1, 1, *shape) for shape in model.shapes]
        return HalfPrecision(recogniser("cuda-fp16", batches), lambda: recogniser("cuda-fp32", lines))

    def unloaded(self, model: ModelSpec) -> None:
        self._spare.release(model)

    def rows(self, model: ModelSpec, shape: Shape) -> int:
        return memory.rows_for(model, shape, self._batch_pixels)
