"""One CUDA stream, on which a call is queued with its copies while the one before it runs."""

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
from pagemill.engine.providers.cuda_driver import Driver
from pagemill.engine.types import DeviceFault

_NON_BLOCKING, _BLOCKING_SYNC, _OUT_OF_MEMORY = 1, 1, 2


class Stream:
    """Hold `exclusive` to capture a graph: waiting for the device in another thread would spoil that."""

    def __init__(self, driver: Driver, index: int) -> None:
        self.exclusive = threading.Lock()
        self._driver = driver
        self._context = driver.context(index)
        self.handle = c_void_p()
        self.enter()
        self.call("cuStreamCreate", byref(self.handle), _NON_BLOCKING)

    def enter(self) -> None:
        """Once in each thread that is to use it."""
        self.call("cuCtxSetCurrent", self._context)

    def call(self, function: str, *arguments: Any) -> None:
        if status := self._driver.status(function, *arguments):
            kind: Any = "out_of_memory" if status == _OUT_OF_MEMORY else "lost"
            raise DeviceFault(kind, f"the NVIDIA driver answered {function} with error {status}")

    def close(self) -> None:
        self._driver.status("cuStreamDestroy_v2", self.handle)


@dataclass(frozen=True)
class _Slot:
    """Pinned memory for one call's input and outputs, and the events that time it."""

    arrays: list[NDArray[Any]]
    addresses: list[c_void_p]
    began: c_void_p
    ended: c_void_p


class Transfers:
    """Copies to and from fixed buffers on the device: an input, and then its outputs."""

    def __init__(self, stream: Stream, examples: Sequence[NDArray[Any]], addresses: Sequence[int]) -> None:
        self._stream = stream
        self._forms = [(array.shape, array.dtype, array.nbytes) for array in examples]
        self._on_device = list(map(c_uint64, addresses))
        self._free: list[_Slot] = []

    def around(self, tensor: Pixels, launch: Callable[[], object]) -> Pending:
        """Queue the copy of `tensor`, whatever `launch` queues, and the copies of the outputs."""
        call, stream = self._stream.call, self._stream.handle
        slot = self._free.pop() if self._free else self._allocate()
        slot.arrays[0][:] = tensor
        call("cuMemcpyHtoDAsync_v2", self._on_device[0], slot.addresses[0], c_size_t(tensor.nbytes), stream)
        call("cuEventRecord", slot.began, stream)
        launch()
        for array, address, source in list(zip(slot.arrays, slot.addresses, self._on_device, strict=True))[
            1:
        ]:
            call("cuMemcpyDtoHAsync_v2", address, source, c_size_t(array.nbytes), stream)
        call("cuEventRecord", slot.ended, stream)
        return lambda: self._wait(slot)

    def close(self) -> None:
        while self._free:
            slot = self._free.pop()
            for address in slot.addresses:
                self._stream.call("cuMemFreeHost", address)
            for event in (slot.began, slot.ended):
                self._stream.call("cuEventDestroy_v2", event)

    def _wait(self, slot: _Slot) -> tuple[Outputs, float]:
        milliseconds = c_float()
        with self._stream.exclusive:
            self._stream.enter()
            self._stream.call("cuEventSynchronize", slot.ended)
            self._stream.call("cuEventElapsedTime", byref(milliseconds), slot.began, slot.ended)
        outputs = [array.copy() for array in slot.arrays[1:]]
        self._free.append(slot)
        return outputs, milliseconds.value / 1000

    def _allocate(self) -> _Slot:
        slot = _Slot([], [], c_void_p(), c_void_p())
        for shape, dtype, size in self._forms:
            slot.addresses.append(address := c_void_p())
            self._stream.call("cuMemHostAlloc", byref(address), c_size_t(size), 0)
            memory = (ctypes.c_char * size).from_address(address.value or 0)
            slot.arrays.append(np.ndarray(shape, dtype, memory))
        for event in (slot.began, slot.ended):
            self._stream.call("cuEventCreate", byref(event), _BLOCKING_SYNC)
        return slot
