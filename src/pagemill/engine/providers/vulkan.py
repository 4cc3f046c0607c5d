"""Vulkan's devices, and how to hide all but one of them from a process."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pagemill.engine.types import EngineError

_INTEGRATED, _DISCRETE, _SOFTWARE = 1, 2, 4
_PROBE_SECONDS = 20
_MANIFESTS = {0x10DE: "*nvidia*", 0x1002: "*radeon*,*amd*", 0x8086: "*intel*"}


@dataclass(frozen=True)
class Adapter:
    name: str
    kind: int
    vendor: int
    product: int
    uuid: str
    driver: str
    pci: str
    memory_mb: int

    @property
    def hardware(self) -> bool:
        return self.kind != _SOFTWARE

    @property
    def discrete(self) -> bool:
        return self.kind == _DISCRETE

    @property
    def rank(self) -> int:
        """The order in which WebGPU prefers adapters when asked for high performance."""
        return {_DISCRETE: 0, _INTEGRATED: 1, _SOFTWARE: 3}.get(self.kind, 2)


def adapters(filters: Mapping[str, str] | None = None) -> list[Adapter]:
    """What a process with these extra variables sees, in WebGPU's order, each card once."""
    command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("vulkan_probe.py"))]
    environment = {**os.environ, **(filters or {})}
    try:
        probe = subprocess.run(
            command, env=environment, capture_output=True, timeout=_PROBE_SECONDS, check=True
        )
    except subprocess.SubprocessError as error:
        raise EngineError(
            "adapter_unavailable", "a Vulkan driver crashed or hung while listing devices. Try `vulkaninfo`."
        ) from error
    # Drivers may print too.
    line = next(line for line in probe.stdout.splitlines() if line.startswith((b"[{", b"[]")))
    cards: dict[str, Adapter] = {}
    for fields in json.loads(line):
        cards.setdefault(fields["uuid"], Adapter(**fields))
    return sorted(cards.values(), key=lambda adapter: adapter.rank)


def pin(wanted: Adapter, visible: list[Adapter]) -> dict[str, str] | None:
    """Variables under which WebGPU can only choose `wanted`, or None if there are none.

    Which filters work depends on the loader and the layers installed, so each is tried in a probe.
    """
    if _is_sure(wanted, visible):
        return {}
    candidates = [
        {"DRI_PRIME": f"pci-{wanted.pci}!"},
        {"MESA_VK_DEVICE_SELECT": f"{wanted.vendor:x}:{wanted.product:x}!"},
        {"VK_LOADER_VENDOR_ID_FILTER": hex(wanted.vendor), "VK_LOADER_DEVICE_ID_FILTER": hex(wanted.product)},
    ]
    if wanted.vendor in _MANIFESTS:
        candidates.append({"VK_LOADER_DRIVERS_SELECT": _MANIFESTS[wanted.vendor]})
    return next((filters for filters in candidates if _is_sure(wanted, adapters(filters))), None)


def _is_sure(wanted: Adapter, visible: list[Adapter]) -> bool:
    return [adapter.uuid for adapter in visible if adapter.rank <= wanted.rank] == [wanted.uuid]
