"""The few calls of NVIDIA's driver that ONNX Runtime does not offer."""

import ctypes
import sys
from ctypes import byref, c_int, c_size_t, c_uint, c_void_p
from functools import cached_property
from typing import Any

from pagemill.engine.types import Device, EngineError

_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_COMPUTE_MAJOR, _COMPUTE_MINOR, _INTEGRATED = 75, 76, 18
_BLOCKING_SYNC = 4
OUT_OF_MEMORY = 2
_DRIVER_MISMATCHES = (803, 804)


class Driver:
    def __init__(self) -> None:
        try:
            self._library = ctypes.CDLL(_LIBRARY)
        except OSError as error:
            raise EngineError(
                "adapter_unavailable", "no NVIDIA driver is installed. Install one, or use --provider auto."
            ) from error
        self._call("cuInit", 0)

    def cuda_version(self) -> tuple[int, int]:
        """The newest CUDA that the driver supports."""
        version = self._integer("cuDriverGetVersion")
        return version // 1000, version % 1000 // 10

    def devices(self) -> list[Device]:
        return [self._describe(index) for index in range(self._integer("cuDeviceGetCount"))]

    def capability(self, index: int) -> tuple[int, int]:
        return self._attribute(index, _COMPUTE_MAJOR), self._attribute(index, _COMPUTE_MINOR)

    def prepare(self, index: int) -> int:
        """Make threads sleep, not spin, while they wait for this device. Returns its free megabytes."""
        free, total = c_size_t(), c_size_t()
        self._call("cuDevicePrimaryCtxSetFlags_v2", self._integer("cuDeviceGet", index), _BLOCKING_SYNC)
        self._call("cuCtxSetCurrent", self.context(index))
        self._call("cuMemGetInfo_v2", byref(free), byref(total))
        return free.value >> 20

    def context(self, index: int) -> c_void_p:
        """The one that ONNX Runtime uses."""
        context = c_void_p()
        self._call("cuDevicePrimaryCtxRetain", byref(context), self._integer("cuDeviceGet", index))
        return context

    def status(self, function: str, *arguments: Any, is_brief: bool = False) -> int:
        """Call a function, which gives zero if it succeeds. A brief one keeps the interpreter's lock."""
        return int(getattr(self._locking if is_brief else self._library, function)(*arguments))

    @cached_property
    def _locking(self) -> ctypes.CDLL:
        return ctypes.PyDLL(_LIBRARY)

    def _describe(self, index: int) -> Device:
        handle = self._integer("cuDeviceGet", index)
        name, identity, memory = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16), c_size_t()
        self._call("cuDeviceGetName", name, len(name), handle)
        self._call("cuDeviceTotalMem_v2", byref(memory), handle)
        # The identities that Direct3D and Vulkan give the same card.
        if sys.platform == "win32" and self._library.cuDeviceGetLuid(identity, byref(c_uint()), handle) == 0:
            key = f"luid-{int.from_bytes(identity.raw[:8], 'little')}"
        else:
            self._call("cuDeviceGetUuid_v2", identity, handle)
            key = f"gpu-{identity.raw.hex()}"
        return Device(
            "cuda",
            index,
            name.value.decode(errors="replace"),
            key,
            hardware_gpu=True,
            discrete=not self._attribute(index, _INTEGRATED),
            driver="CUDA {}.{}".format(*self.cuda_version()),
            memory_mb=memory.value >> 20,
        )

    def _attribute(self, index: int, attribute: int) -> int:
        return self._integer("cuDeviceGetAttribute", attribute, self._integer("cuDeviceGet", index))

    def _integer(self, function: str, *arguments: int) -> int:
        result = c_int()
        self._call(function, byref(result), *arguments)
        return result.value

    def _call(self, function: str, *arguments: Any) -> None:
        if not hasattr(self._library, function):
            raise EngineError("driver_version_unsupported", f"the NVIDIA driver lacks {function}. Update it.")
        if (status := self.status(function, *arguments)) == 0:
            return
        detail = f"the NVIDIA driver answered {function} with error {status}. Check `nvidia-smi`."
        if status == OUT_OF_MEMORY:
            raise EngineError("device_memory_insufficient", detail)
        old = status in _DRIVER_MISMATCHES
        raise EngineError("driver_version_unsupported" if old else "adapter_unavailable", detail)
