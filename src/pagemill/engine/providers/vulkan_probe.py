"""Print the Vulkan devices as JSON.

Run as a script, in a process of its own: drivers read their filters once, and a broken one may crash.
"""

import ctypes
import json
import struct
from ctypes import addressof, byref, c_uint32, c_void_p, create_string_buffer
from typing import Any

_APPLICATION, _INSTANCE = 0, 1
_PROPERTIES_2, _IDENTITY, _DRIVER, _PCI_BUS = 1000059001, 1000071004, 1000196000, 1000212000
_VERSION_1_1 = 1 << 22 | 1 << 12
_DEVICE_LOCAL = 1


def _structure(kind: int, following: Any = None) -> Any:
    """A buffer large enough for any structure used here. All begin with their type and a link."""
    buffer = create_string_buffer(2048)
    struct.pack_into("IP", buffer, 0, kind, addressof(following) if following else 0)
    return buffer


def _text(buffer: Any, start: int) -> str:
    return ctypes.string_at(addressof(buffer) + start).decode(errors="replace")


def _describe(vulkan: Any, handle: c_void_p) -> dict[str, Any]:
    bus = _structure(_PCI_BUS)
    driver = _structure(_DRIVER, bus)
    identity = _structure(_IDENTITY, driver)
    properties = _structure(_PROPERTIES_2, identity)
    vulkan.vkGetPhysicalDeviceProperties2(handle, properties)
    _, driver_version, vendor, product, kind = struct.unpack_from("5I", properties, 16)
    memory = create_string_buffer(1024)
    vulkan.vkGetPhysicalDeviceMemoryProperties(handle, memory)
    (count,) = struct.unpack_from("I", memory, 260)
    heaps = [struct.unpack_from("QI", memory, 264 + 16 * heap) for heap in range(count)]
    return {
        "name": _text(properties, 36),
        "kind": kind,
        "vendor": vendor,
        "product": product,
        "uuid": identity.raw[16:32].hex(),
        "driver": f"{_text(driver, 20)} {_text(driver, 276)}".strip() or str(driver_version),
        "pci": "{:04x}_{:02x}_{:02x}_{:x}".format(*struct.unpack_from("4I", bus, 16)),
        "memory_mb": max((size for size, flags in heaps if flags & _DEVICE_LOCAL), default=0) >> 20,
    }


def _devices() -> list[dict[str, Any]]:
    try:
        vulkan = ctypes.CDLL("libvulkan.so.1")
    except OSError:
        return []
    application, request = _structure(_APPLICATION), _structure(_INSTANCE)
    struct.pack_into("I", application, 44, _VERSION_1_1)
    struct.pack_into("P", request, 24, addressof(application))
    instance, count, handles = c_void_p(), c_uint32(64), (c_void_p * 64)()
    if vulkan.vkCreateInstance(request, None, byref(instance)) != 0:
        return []
    if vulkan.vkEnumeratePhysicalDevices(instance, byref(count), handles) < 0:
        return []
    return [_describe(vulkan, c_void_p(handle)) for handle in handles[: count.value]]


if __name__ == "__main__":
    print(json.dumps(_devices()))
