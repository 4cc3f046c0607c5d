"""ONNX Runtime on NVIDIA's CUDA, replaying one captured graph per shape."""

import contextlib
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.engine.models import Models
from pagemill.engine.provider import Detection, Limits, Provider, Recognition, Session
from pagemill.engine.providers import memory, runtime
from pagemill.engine.providers.cuda_driver import Driver
from pagemill.engine.shapes import DETECTOR_SHAPES, LINE_HEIGHT, LINE_WIDTHS
from pagemill.engine.types import Device, EngineError

_NAME = "CUDAExecutionProvider"
_HOW_TO_INSTALL = 'Use `uv run --with "onnxruntime-gpu[cuda,cudnn]" pagemill ...`, or see docs/devices.md.'
_BUDGET = memory.MemoryBudget(14000, least_mb=1600, full_mb=2400)
# A session remembers the convolution plans of only so many shapes.
_SHAPES_PER_SESSION = 8
# By major version of CUDA.
_OLDEST_CAPABILITY = {12: (6, 0), 13: (7, 5)}
# TF32 changes the map. With channels last, the first use of a shape takes 4 s instead of 0.2.
_DETECTOR_SETTINGS = {"use_tf32": "0", "prefer_nhwc": "0"}
_RECOGNISER_SETTINGS = {"prefer_nhwc": "1"}
# The recognisers whose text in half precision has been measured within 0.1 % of the processor's.
_GOOD_IN_HALF = ("PP-OCRv6_small_rec_onnx",)
# Some older cards have no tensor cores, and nothing to gain.
_AMPERE = (8, 0)

Shape = tuple[int, ...]


class CudaProvider(Provider):
    def devices(self) -> list[Device]:
        runtime.require_build(_NAME, "onnxruntime-gpu", _HOW_TO_INSTALL)
        return sorted(Driver().devices(), key=lambda device: not device.discrete)

    def open(self, device: Device, models: Models, limits: Limits) -> Session:
        driver = Driver()
        _check_versions(driver, device)
        pixels = _BUDGET.affordable_pixels(device, limits, driver.prepare(device.index))
        # Finds CUDA and cuDNN in NVIDIA's wheels. It prints its complaints, and stdout is for results.
        with contextlib.redirect_stdout(sys.stderr):
            runtime.onnxruntime().preload_dlls()
        half = models.profile.recogniser.name in _GOOD_IN_HALF and driver.capability(device.index) >= _AMPERE
        return _CudaSession(device.index, models, pixels, half=half)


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


class _Model:
    """One graph in all its shapes."""

    def __init__(self, graph: bytes, index: int, shapes: list[Shape], settings: dict[str, str]) -> None:
        self._index = index
        # Largest first, so that the others fit into the memory that it took.
        self._shapes = sorted(shapes, key=lambda shape: -int(np.prod(shape)))
        self._sessions = [self._load(graph, settings) for _ in self._shapes[::_SHAPES_PER_SESSION]]
        self._captured: dict[Shape, _Captured] = {}
        # The runtime keeps captured graphs per thread.
        self._thread = ThreadPoolExecutor(1, "cuda")

    def run(self, tensor: Pixels) -> list[Any]:
        return self._thread.submit(lambda: self._capture(tensor.shape).run(tensor)).result()

    def warm_up(self) -> None:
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
        common = {
            "device_id": str(self._index),
            "enable_cuda_graph": "1",
            "cudnn_conv_algo_search": "HEURISTIC",
            "arena_extend_strategy": "kSameAsRequested",
        }
        return runtime.create(graph, options, _NAME, common | settings)


class _CudaSession(Session):
    def __init__(self, index: int, models: Models, batch_pixels: int, *, half: bool) -> None:
        self._index, self._models, self._half = index, models, half
        self._batch_pixels = batch_pixels
        self._spare: _Model | None = None
        pages: list[Shape] = [(1, 1, *shape) for shape in DETECTOR_SHAPES]
        batches: list[Shape] = [(self.batch_size(width), 1, LINE_HEIGHT, width) for width in LINE_WIDTHS]
        self._detector = _Model(models.detector(), index, pages, _DETECTOR_SETTINGS)
        self._recogniser = _Model(
            models.recogniser("cuda-fp16" if half else "cuda-fp32"), index, batches, _RECOGNISER_SETTINGS
        )

    def batch_size(self, width: int) -> int:
        return memory.rows_for(width, self._batch_pixels)

    def detect(self, tensor: Pixels) -> Detection:
        return Detection(*self._detector.run(tensor))

    def recognise(self, tensor: Pixels) -> Recognition:
        read = Recognition(*self._recogniser.run(tensor))
        if self._half:
            # Dithering can pass the range of half precision. A faulty device gives NaN a second time.
            for row in np.flatnonzero(~np.isfinite(read.probabilities).all(axis=1)):
                again = self._single_precision().run(tensor[row : row + 1])
                read.classes[row], read.probabilities[row] = (output[0] for output in again)
        return read

    def warm_up(self) -> None:
        self._detector.warm_up()
        self._recogniser.warm_up()

    def close(self) -> None:
        self._detector.close()
        self._recogniser.close()
        if self._spare:
            self._spare.close()

    def _single_precision(self) -> _Model:
        if self._spare is None:
            lines: list[Shape] = [(1, 1, LINE_HEIGHT, width) for width in LINE_WIDTHS]
            self._spare = _Model(
                self._models.recogniser("cuda-fp32"), self._index, lines, _RECOGNISER_SETTINGS
            )
        return self._spare
