"""The GPUs that ONNX Runtime itself finds on Windows and macOS."""

import re
from typing import Any

from pagemill.engine.providers import runtime
from pagemill.engine.types import Device

_MICROSOFT = 0x1414  # Its Basic Render Driver draws on the processor.


def runtime_devices(execution_provider: str) -> list[Any]:
    return [found for found in runtime.onnxruntime().get_ep_devices() if found.ep_name == execution_provider]


def describe(provider: str, execution_provider: str) -> list[Device]:
    """Hardware GPUs, discrete ones first. On Windows, `index` is the DXGI adapter number."""
    devices = []
    for position, found in enumerate(runtime_devices(execution_provider)):
        hardware, facts = found.device, found.device.metadata
        if hardware.type.name != "GPU" or hardware.vendor_id == _MICROSOFT:
            continue
        index = int(facts.get("DxgiAdapterNumber", position))
        memory = re.match(r"\d+", facts.get("DxgiVideoMemory", ""))
        discrete = facts.get("Discrete") == "1"
        devices.append(
            Device(
                provider,
                index,
                facts.get("Description") or f"{hardware.vendor} GPU",
                f"luid-{facts['LUID']}" if "LUID" in facts else f"gpu-{index}",
                hardware_gpu=True,
                discrete=discrete,
                # An integrated GPU reports only what is set aside for it, and borrows the rest.
                memory_mb=int(memory[0]) if memory and discrete else None,
            )
        )
    return sorted(devices, key=lambda device: (not device.discrete, device.index))
