"""Confine `auto` to the GPUs in CUDA_VISIBLE_DEVICES, which Vulkan and Direct3D ignore."""

import os

from pagemill.engine.provider import Provider
from pagemill.engine.providers.cuda_driver import Driver
from pagemill.engine.types import Device, EngineError


def visible_devices(source: Provider, devices: list[Device]) -> list[Device]:
    """Those of a provider's devices that the variable allows. Raises `EngineError` if none is safe to use."""
    value = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = [device for device in devices if device.hardware_gpu and device.provider != "cuda"]
    if value is None or not gpus:
        return devices
    allowed = _allowed_keys()
    hidden = [gpu for gpu in gpus if gpu.key not in allowed]
    visible = [device for device in devices if device not in hidden]
    if not visible:
        raise _refusal(value, "allows none of its GPUs")
    # A provider that cannot be pinned takes a discrete GPU before an integrated one.
    rivals = any(other.discrete >= device.discrete for other in hidden for device in visible)
    if rivals and (problem := source.pinning_problem()):
        raise _refusal(value, f"hides a GPU that it might take, because {problem}")
    return visible


def _allowed_keys() -> set[str]:
    """Only NVIDIA's driver knows which cards the numbers and UUIDs mean. It fails if they mean none."""
    try:
        return {device.key for device in Driver().devices()}
    except EngineError:
        return set()


def _refusal(value: str, problem: str) -> EngineError:
    return EngineError(
        "adapter_unavailable", f"CUDA_VISIBLE_DEVICES={value!r} {problem}. Unset it, or name the provider."
    )
