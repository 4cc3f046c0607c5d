"""Decide whether a device may be trusted: run the trials, and hold each figure against its limit."""

import hashlib
import json
import platform
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from pagemill.cores import usable_cores
from pagemill.diagnostics.meter import percentile
from pagemill.diagnostics.pages import overlay
from pagemill.diagnostics.trials import WARM_UPS, Endurance, Start
from pagemill.engine.graphs.cache import DerivedCache
from pagemill.engine.options import EngineOptions
from pagemill.engine.providers import placement, runtime
from pagemill.engine.registry import cache_folder, require_models
from pagemill.engine.types import Device, DeviceFault
from pagemill.errors import PagemillError
from pagemill.processes.child import Child, ChildDiedError, Failed
from pagemill.processes.targets import COLD_START_TRIAL, ENDURANCE_TRIAL, Target
from pagemill.profiles import PROFILES
from pagemill.results import Line, Precision
from pagemill.settings import Settings

# About two pixels of the detector's map.
_BOX_PIXELS = 5
_SUMMED_SPEED_UP, _PAGE_SPEED_UP, _FAST_PAGES, _SLOWEST_P95 = 1.1, 1.5, 2, 3
_FIRST_RESULT_SECONDS = 30
_GROWTH_MB = 128
_TRIAL_SECONDS = 1800


@dataclass(frozen=True)
class Plan:
    starts: int
    runs: int
    cycles: int
    strict: bool


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    detail: str


@dataclass(frozen=True)
class Timing:
    p50: float
    p95: float
    cpu_p50: float
    cpu_p95: float


@dataclass(frozen=True)
class Qualification:
    passed: bool
    device: Device
    profile: str
    precision: Precision
    graph_sha256: dict[str, str]
    processor: str
    software: dict[str, str | None]
    plan: dict[str, int]
    checks: list[Check]
    first_result_seconds: list[float]
    page_seconds: dict[str, Timing]
    endurance: Endurance
    overlays: list[str]


def qualify(settings: Settings, plan: Plan, target: Path, report: Callable[[str], None]) -> Qualification:
    """Write the report to `target`, and beside it an overlay of each page that was read differently."""
    require_models(PROFILES[settings.profile], EngineOptions.of(settings))
    starts: list[Start] = []
    firsts: list[float] = []
    for number in range(1, plan.starts + 1):
        report(f"Cold start {number} of {plan.starts}")
        began = time.time()
        starts.append(_trial(COLD_START_TRIAL, settings, plan.runs))
        firsts.append(round(starts[-1].first_result_at - began, 2))
        settings = settings.model_copy(update={"provider": starts[0].device.provider})
    report("The same pages on the processor")
    rival, reference = _on_processor(settings, plan.runs)
    report("Creating and closing engines")
    endurance: Endurance = _trial(ENDURANCE_TRIAL, settings, plan.cycles)

    timings = {name: _timing(name, starts, rival) for name in rival.seconds}
    agreement, overlays = _agreement(starts, reference, target)
    growth = endurance.rss_mb[-1] - endurance.rss_mb[0]
    checks = [
        *agreement,
        *(() if settings.provider == "cpu" else (*_speed(timings), *_placement(endurance, plan.strict))),
        Check(
            "first_result",
            max(firsts) <= _FIRST_RESULT_SECONDS,
            f"{max(firsts):.1f} s at the slowest start; at most {_FIRST_RESULT_SECONDS}",
        ),
        Check(
            "growth", growth <= _GROWTH_MB, f"{growth} MiB over {plan.cycles} cycles; at most {_GROWTH_MB}"
        ),
    ]
    packages = {name: runtime.package_version(name) for name in ("pagemill", "onnxruntime-ep-webgpu")}
    found = Qualification(
        passed=all(check.passed for check in checks),
        device=starts[0].device,
        profile=settings.profile,
        precision=starts[0].precision,
        graph_sha256=_hashes(starts[0].graph_ids, settings),
        processor=f"{reference.device.name}, {usable_cores()} cores",
        software={"system": platform.platform(), "onnxruntime": runtime.onnxruntime().__version__} | packages,
        plan=asdict(plan) | {"warm_ups": WARM_UPS},
        checks=checks,
        first_result_seconds=firsts,
        page_seconds=timings,
        endurance=endurance,
        overlays=overlays,
    )
    target.write_text(json.dumps(asdict(found), indent=1) + "\n", "utf-8")
    return found


def _on_processor(settings: Settings, runs: int) -> tuple[Start, Start]:
    """As it would really run, for its speed; and in single precision, for its text."""
    settings = settings.model_copy(update={"provider": "cpu", "device": None})
    rival: Start = _trial(COLD_START_TRIAL, settings, runs)
    if rival.precision == "fp32":
        return rival, rival
    return rival, _trial(COLD_START_TRIAL, settings.model_copy(update={"precision": "fp32"}), 1)


def _trial(target: Target, settings: Settings, count: int) -> Any:
    child = Child(target, settings, count)
    try:
        answer = child.receive(_TRIAL_SECONDS)
    except TimeoutError:
        answer = DeviceFault("hang", f"no answer in {_TRIAL_SECONDS} s")
    except ChildDiedError as error:
        answer = DeviceFault("lost", f"the device process {error}")
    finally:
        child.kill()
    if isinstance(answer, Failed):
        raise answer.error
    if isinstance(answer, DeviceFault):
        raise PagemillError(
            f"{settings.provider} is not qualified ({answer}). Update its driver, or avoid it."
        )
    return answer


def _hashes(graph_ids: tuple[str, ...], settings: Settings) -> dict[str, str]:
    cache = DerivedCache(cache_folder(settings.cache_dir))
    return {name: hashlib.sha256(graph).hexdigest() for name in graph_ids if (graph := cache.read(name))}


def _timing(name: str, starts: list[Start], rival: Start) -> Timing:
    own = [seconds for start in starts for seconds in start.seconds[name]]
    return Timing(*(percentile(times, rank) for times in (own, rival.seconds[name]) for rank in (50, 95)))


def _agreement(starts: list[Start], reference: Start, target: Path) -> tuple[list[Check], list[str]]:
    misread: set[str] = set()
    shift, overlays = 0, {}
    for name, (expected, *_) in reference.readings.items():
        for found in (reading for start in starts for reading in start.readings[name]):
            if [line.text for line in found] != [line.text for line in expected]:
                misread.add(name)
            shift = max(shift, *(_shift(line, found) for line in expected))
            missing, extra = _unmatched(expected, found), _unmatched(found, expected)
            if missing or extra or name in misread:
                overlays[name] = f"{target.stem}.{name}.png"
                overlay(name, missing, extra, target.with_name(overlays[name]))
    text = f"differs on {', '.join(sorted(misread))}" if misread else "equal to the processor's in every run"
    boxes = f"a corner is up to {shift} px from the processor's; at most {_BOX_PIXELS}"
    return [Check("text", not misread, text), Check("boxes", shift <= _BOX_PIXELS, boxes)], [
        *overlays.values()
    ]


def _unmatched(lines: tuple[Line, ...], others: tuple[Line, ...]) -> list[Line]:
    known = {(other.text, other.quad) for other in others}
    return [line for line in lines if (line.text, line.quad) not in known]


def _shift(line: Line, others: tuple[Line, ...]) -> int:
    """How far the nearest of `others` lies, by its farthest corner."""

    def distance(other: Line) -> int:
        return max(
            abs(a - b) for p, q in zip(line.quad, other.quad, strict=True) for a, b in zip(p, q, strict=True)
        )

    return min(map(distance, others), default=max(map(max, line.quad)))


def _speed(timings: dict[str, Timing]) -> Iterator[Check]:
    pages = timings.values()
    summed = sum(page.cpu_p50 for page in pages) / sum(page.p50 for page in pages)
    yield Check(
        "speed_up",
        summed >= _SUMMED_SPEED_UP,
        f"{summed:.2f} times the processor by summed P50; at least {_SUMMED_SPEED_UP}",
    )
    each = [page.cpu_p50 / page.p50 for page in pages]
    yield Check(
        "fast_pages",
        sum(ratio >= _PAGE_SPEED_UP for ratio in each) >= _FAST_PAGES,
        f"{', '.join(f'{ratio:.2f}' for ratio in each)} times; at least {_PAGE_SPEED_UP} on {_FAST_PAGES}",
    )
    worst = max(page.p95 / page.cpu_p95 for page in pages)
    yield Check(
        "slowest_runs",
        worst <= _SLOWEST_P95,
        f"P95 up to {worst:.2f} of the processor's; at most {_SLOWEST_P95}",
    )


def _placement(endurance: Endurance, strict: bool) -> Iterator[Check]:
    if endurance.operators:
        on_cpu = set(endurance.operators.get(placement.CPU, ()))
        allowed = set(() if strict else endurance.declared_on_cpu)
        listed = (", ".join(sorted(types)) or "none" for types in (on_cpu, allowed))
        yield Check("placement", on_cpu <= allowed, "on the processor: {}; allowed: {}".format(*listed))
    elif strict:
        yield Check("placement", False, "this provider's runtime does not say where operators run")
