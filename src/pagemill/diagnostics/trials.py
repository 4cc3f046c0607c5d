"""What `qualify` runs on a device, each time in a new process."""

import gc
import os
import time
from contextlib import closing
from dataclasses import dataclass
from functools import cache

import psutil

from pagemill.diagnostics.pages import built_in
from pagemill.engine.core import Engine
from pagemill.engine.options import EngineOptions
from pagemill.engine.providers import placement
from pagemill.engine.selection import find_devices, open_engine
from pagemill.engine.types import Device, DeviceFault
from pagemill.ocr.pipeline import read_page
from pagemill.processes.child import Parent
from pagemill.profiles import PROFILES
from pagemill.results import Line, Precision
from pagemill.settings import Settings
from pagemill.worker.device_lock import DeviceLock, LockHolder

WARM_UPS = 2


@dataclass(frozen=True)
class Start:
    """One cold start. `readings` has each page's distinct results, and `seconds` its timed runs."""

    device: Device
    graph_ids: tuple[str, ...]
    first_result_at: float
    readings: dict[str, list[tuple[Line, ...]]]
    seconds: dict[str, list[float]]
    precision: Precision = "fp32"


@dataclass(frozen=True)
class Endurance:
    """`operators` counts nodes by execution provider and type. It is empty without ONNX Runtime."""

    operators: dict[str, dict[str, int]]
    declared_on_cpu: list[str]
    rss_mb: list[int]


def cold_start(parent: Parent, settings: Settings, runs: int) -> None:
    try:
        parent.send(_read_pages(_open(settings), runs))
    except DeviceFault as fault:
        parent.send(fault)


def endurance(parent: Parent, settings: Settings, cycles: int) -> None:
    # This first engine also loads the libraries, which is no growth.
    with placement.recording() as recorder, closing(_open(settings)):
        operators = recorder.operators()
    sizes = [_resident_mb()]
    for _ in range(cycles):
        _open(settings).close()
        sizes.append(_resident_mb())
    declared = find_devices(settings.provider)[0].operators_on_cpu
    parent.send(Endurance(operators, sorted(declared), sizes))


def _read_pages(engine: Engine, runs: int) -> Start:
    engine.warm_up()
    first: float | None = None
    readings: dict[str, list[tuple[Line, ...]]] = {}
    seconds: dict[str, list[float]] = {}
    for name, page in built_in().items():
        results, times = [], []
        for _ in range(WARM_UPS + runs):
            began = time.perf_counter()
            results.append(read_page(page, engine, engine.profile).lines)
            times.append(round(time.perf_counter() - began, 4))
            first = first or time.time()
        readings[name], seconds[name] = list(dict.fromkeys(results)), times[WARM_UPS:]
    assert first is not None
    return Start(engine.device, engine.graph_ids, first, readings, seconds, engine.config.precision)


def _open(settings: Settings) -> Engine:
    def claim(device: Device) -> None:
        if device.hardware_gpu:
            _lock(device, str(settings.home))

    return open_engine(PROFILES[settings.profile], EngineOptions.of(settings), claim)


@cache
def _lock(device: Device, home: str) -> DeviceLock:
    """Held until the process ends: a worker on the same card would spoil the timings."""
    return DeviceLock(device, LockHolder(os.getpid(), home, "", []))


def _resident_mb() -> int:
    gc.collect()
    return int(psutil.Process().memory_info().rss) >> 20
