"""Whether a GPU is worth using, measured once and remembered."""

import hashlib
import json
import time
from collections.abc import Callable
from dataclasses import astuple, dataclass

import psutil

from pagemill.cores import usable_cores
from pagemill.engine import self_test
from pagemill.engine.core import Engine
from pagemill.engine.graphs.cache import DerivedCache
from pagemill.engine.models import TRANSFORM_VERSION, Models
from pagemill.engine.providers import runtime
from pagemill.engine.types import Device, Reason

# A typical page: its detector input, and the length of its lines.
_PAGE_AREA = 960 * 736
_PAGE_LINE_PIXELS = 33_000
_RUNS = 3
_SECONDS_PER_MEASURE = 0.5
# A GPU that was merely busy gets another chance.
_REJECTION_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class Verdict:
    """`rejection` is None for a device that is to be used."""

    rejection: Reason | None
    detail: str


class Verdicts:
    """Verdicts by device, driver, runtime, models, precision and the cores that it was compared with."""

    def __init__(self, cache: DerivedCache, models: Models) -> None:
        self._cache = cache
        self._models = models

    def recall(self, device: Device) -> Verdict | None:
        if (stored := self._cache.read(self._name(device))) is None:
            return None
        made, rejection, detail = json.loads(stored)
        if rejection and time.time() - made > _REJECTION_SECONDS:
            return None
        return Verdict(rejection, f"{detail} (remembered)")

    def remember(self, device: Device, verdict: Verdict) -> None:
        self._cache.write(self._name(device), json.dumps([time.time(), *astuple(verdict)]).encode())

    def _name(self, device: Device) -> str:
        facts = (
            (device.provider, device.key, device.name, device.driver),
            (runtime.onnxruntime().__version__, runtime.package_version("onnxruntime-ep-webgpu")),
            ([model.graph.sha256 for model in self._models.profile.models], TRANSFORM_VERSION),
            self._models.may_round,
            _cores(),
        )
        return f"verdict-{hashlib.sha256(repr(facts).encode()).hexdigest()[:24]}"


def compare(gpu: Engine, one_core: Engine) -> Verdict:
    """Set a GPU against as many one-thread engines as there are cores."""
    gpu_rate, cpu_rate = 1 / page_seconds(gpu), _cores() / page_seconds(one_core)
    detail = f"about {gpu_rate:.1f} pages/s, against {cpu_rate:.1f} on {_cores()} cores"
    return Verdict("slower_than_cpu" if gpu_rate < cpu_rate else None, detail)


def page_seconds(engine: Engine) -> float:
    """The inference time of a typical page, scaled from the shapes that the self-test's image has warmed."""
    page, line = self_test.page(), self_test.line()
    width = int(line.shape[1])
    batch = [line] * engine.batch_size(engine.profile.recogniser, line.shape)
    pages = [page] * engine.batch_size(engine.profile.detector, page.shape)
    detecting = _fastest(lambda: engine.detect_tiles(pages)) * _PAGE_AREA / (page.size * len(pages))
    reading = _fastest(lambda: engine.recognise(batch)) * _PAGE_LINE_PIXELS / (width * len(batch))
    return detecting + reading


def _fastest(call: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < _RUNS and sum(times) < _SECONDS_PER_MEASURE:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def _cores() -> int:
    """A core's second thread adds little to arithmetic this dense."""
    return min(usable_cores(), psutil.cpu_count(logical=False) or usable_cores())
