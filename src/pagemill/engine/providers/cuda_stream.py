"""One CUDA stream, on which a captured call is queued with its copies while the one before it runs."""

import ctypes
import threading
from collections.abc import Callable, Sequence
from ctypes import byref, c_float, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pagemill.engine.inference import Pixels
from pagemill.engine.provider import Outputs, Pending
from pagemill.engine.providers.cuda_driver import OUT_OF_MEMORY, Driver
from pagemill.engine.types import DeviceFault, FaultKind

_NON_BLOCKING, _BLOCKING_SYNC = 1, 1
# Other threads go on waiting for their calls during a capture.
_RELAXED_CAPTURE = 2


class Stream:
    """A capture holds `exclusive`, since it would take in the kernels of any other thread."""

    def __init__(self, driver: Driver, index: int) -> None:
        self.exclusive = threading.Lock()
        self.index = index
        self._driver = driver
        self._context = driver.context(index)
        self.handle = c_void_p()
        self.enter()
        self.call("cuStreamCreate", byref(self.handle), _NON_BLOCKING)

    def enter(self) -> None:
        """Let this thread use it."""
        self.call("cuCtxSetCurrent", self._context, is_brief=True)

    def call(self, function: str, *arguments: Any, is_brief: bool = False) -> None:
        if status := self._driver.status(function, *arguments, is_brief=is_brief):
            kind: FaultKind = "out_of_memory" if status == OUT_OF_MEMORY else "lost"
            raise DeviceFault(kind, f"the NVIDIA driver answered {function} with error {status}")

    def release(self, function: str, handle: c_void_p) -> None:
        """A failed device is not to stop the closing."""
        self._driver.status(function, handle)

    def close(self) -> None:
        self.release("cuStreamDestroy_v2", self.handle)


@dataclass(frozen=True)
class _Slot:
    """Pinned memory for one call's input and outputs, and the events that time it."""

    arrays: list[NDArray[Any]]
    addresses: list[c_void_p]
    began: c_void_p
    ended: c_void_p


class CapturedCall:
    """The kernels that `launch` queues, as a CUDA graph.

    They use the device's memory at `addresses`: the input and then the outputs, in the forms of `examples`.
    """

    def __init__(
        self,
        stream: Stream,
        launch: Callable[[], object],
        examples: Sequence[NDArray[Any]],
        addresses: Sequence[int],
    ) -> None:
        self._stream = stream
        self._forms = [(array.shape, array.dtype, array.nbytes) for array in examples]
        self._on_device = list(map(c_uint64, addresses))
        self._free: list[_Slot] = []
        graph, self._graph = c_void_p(), c_void_p()
        stream.enter()
        with stream.exclusive:
            stream.call("cuStreamBeginCapture_v2", stream.handle, _RELAXED_CAPTURE)
            try:
                launch()
            finally:
                stream.call("cuStreamEndCapture", stream.handle, byref(graph))
        stream.call("cuGraphInstantiateWithFlags", byref(self._graph), graph, c_uint64(0))
        stream.release("cuGraphDestroy", graph)

    def start(self, tensor: Pixels) -> Pending:
        stream = self._stream

        def queue(function: str, *arguments: Any) -> None:
            stream.call(function, *arguments, stream.handle, is_brief=True)

        stream.enter()
        slot = self._free.pop() if self._free else self._allocate()
        slot.arrays[0][:] = tensor
        source, *results = zip(slot.addresses, self._on_device, slot.arrays, strict=True)
        queue("cuMemcpyHtoDAsync_v2", source[1], source[0], c_size_t(tensor.nbytes))
        queue("cuEventRecord", slot.began)
        stream.call("cuGraphLaunch", self._graph, stream.handle)
        for pinned, on_device, array in results:
            queue("cuMemcpyDtoHAsync_v2", pinned, on_device, c_size_t(array.nbytes))
        queue("cuEventRecord", slot.ended)
        return lambda: self._wait(slot)

    def close(self) -> None:
        self._stream.release("cuGraphExecDestroy", self._graph)
        while self._free:
            slot = self._free.pop()
            for address in slot.addresses:
                self._stream.release("cuMemFreeHost", address)
            for event in (slot.began, slot.ended):
                self._stream.release("cuEventDestroy_v2", event)

    def _wait(self, slot: _Slot) -> tuple[Outputs, float]:
        milliseconds = c_float()
        self._stream.call("cuEventSynchronize", slot.ended)
        self._stream.call("cuEventElapsedTime", byref(milliseconds), slot.began, slot.ended, is_brief=True)
        outputs = [array.copy() for array in slot.arrays[1:]]
        self._free.append(slot)
        return outputs, milliseconds.value / 1000

    def _allocate(self) -> _Slot:
        slot = _Slot([], [], c_void_p(), c_void_p())
        for shape, dtype, size in self._forms:
            slot.addresses.append(address := c_void_p())
            self._stream.call("cuMemHostAlloc", byref(address), c_size_t(size), 0)
            memory = (ctypes.c_char * size).from_address(address.value or 0)
            slot.arrays.append(np.ndarray(shape, dtype, memoryview(memory)))
        for event in (slot.began, slot.ended):
            self._stream.call("cuEventCreate", byref(event), _BLOCKING_SYNC)
        return slot
