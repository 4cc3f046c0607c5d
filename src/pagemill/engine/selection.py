"""Choose a provider and a device, once, and say how the choice was made."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.metadata import entry_points

from pagemill.engine.calibration import Verdict, Verdicts, compare
from pagemill.engine.core import Engine
from pagemill.engine.graphs.cache import DerivedCache
from pagemill.engine.models import Models
from pagemill.engine.options import EngineOptions
from pagemill.engine.provider import Limits, Provider
from pagemill.engine.providers.cpu import CpuProvider
from pagemill.engine.registry import cache_folder, model_folder, require_models
from pagemill.engine.types import SKIPPABLE, Device, DeviceFault, EngineError, FaultKind, Reason, TraceEntry
from pagemill.engine.visibility import visible_devices
from pagemill.errors import UsageError
from pagemill.profiles import Profile

log = logging.getLogger(__name__)

AUTO_ORDER = ("cuda", "webgpu", "directml", "cpu")
_GROUP = "pagemill.providers"
_BAD_OUTPUT: tuple[FaultKind, ...] = ("wrong_output", "non_finite")


def provider_names() -> list[str]:
    """Every registered provider, those of `auto` first."""
    return [*AUTO_ORDER, *sorted(entry_points(group=_GROUP).names - set(AUTO_ORDER))]


def open_engine(
    profile: Profile, options: EngineOptions, claim: Callable[[Device], None] | None = None
) -> Engine:
    """An engine that has passed the self-test, or an `EngineError` with the trace.

    `claim` is called before anything is loaded on a candidate, and its exceptions pass through.
    """
    provider, chain = options.provider, _chain(options.provider)
    require_models(profile, options)
    cache = DerivedCache(cache_folder(options.cache_dir))
    models, limits = _models(profile, options, cache), Limits(options.threads, options.vram_mb)
    trace: list[TraceEntry] = []
    for name in chain:
        candidate = None
        try:
            source, devices = find_devices(name)
            candidate = _pick(
                visible_devices(source, devices) if provider == "auto" else devices, options.device
            )
            if provider == "auto" and name != "cpu":
                engine, detail = _calibrate(source, candidate, models, limits, claim, Verdicts(cache, models))
            else:
                engine, detail = _open(source, candidate, models, limits, claim), "passed the self-test"
        except EngineError as error:
            moves_on = name != chain[-1] and error.reason in SKIPPABLE
            label = candidate.name if candidate else None
            if not moves_on:
                trace.append(TraceEntry(name, label, "fatal", error.reason, error.detail))
                raise EngineError(error.reason, error.detail, trace) from error
            trace.append(TraceEntry(name, label, "skipped", error.reason, error.detail))
        else:
            engine.trace = (*trace, TraceEntry(name, candidate.name, "selected", None, detail))
            return engine
    raise AssertionError("the last candidate is either selected or fatal")


def require_worth_using(device: Device, profile: Profile, options: EngineOptions) -> None:
    """Raise the `EngineError` for which `auto` would pass over this GPU, if there is one."""
    cache = DerivedCache(cache_folder(options.cache_dir))
    models = _models(profile, options, cache)
    verdicts = Verdicts(cache, models)
    if (verdict := verdicts.recall(device)) is None or verdict.rejection:
        source = find_devices(device.provider)[0]
        engine, _ = _calibrate(source, device, models, Limits(vram_mb=options.vram_mb), None, verdicts)
        engine.close()


def list_devices(provider: str) -> list[Device]:
    """The devices that should get a worker each."""
    *earlier, last = _chain(provider)
    for name in earlier:
        try:
            source, devices = find_devices(name)
            devices = visible_devices(source, devices)
        except EngineError as error:
            if error.reason not in SKIPPABLE:
                raise
            continue
        # Beside a discrete GPU, an integrated one would only take cores and memory bandwidth from its lanes.
        if gpus := [d for d in devices if d.discrete] or [d for d in devices if d.hardware_gpu]:
            return _pinnable(source, gpus)
    return _pinnable(*find_devices(last))


def find_devices(name: str) -> tuple[Provider, list[Device]]:
    """A provider and all its devices, of which there is at least one."""
    with _typed("package_corrupt", f"the provider {name} cannot be loaded; reinstall its package"):
        source = entry_points(group=_GROUP)[name].load()()
    if not isinstance(source, Provider):
        raise EngineError(
            "provider_abi_mismatch", f"{name} does not subclass {Provider.__module__}.Provider."
        )
    with _typed("internal_assertion_failed", f"{name} failed while listing its devices"):
        devices = source.devices()
    if not devices:
        raise EngineError("adapter_unavailable", f"{name} finds no device. Run `pagemill doctor`.")
    return source, devices


def _models(profile: Profile, options: EngineOptions, cache: DerivedCache) -> Models:
    folder, may_round = model_folder(options.model_dir), options.precision == "auto"
    return Models(profile, folder, cache, offline=options.offline, may_round=may_round)


def _chain(provider: str) -> tuple[str, ...]:
    if provider == "auto":
        return AUTO_ORDER
    if provider not in (names := provider_names()):
        raise UsageError(f"There is no provider {provider!r}. Choose from: auto, {', '.join(names)}.")
    return (provider,)


def _pick(devices: list[Device], index: int | None) -> Device:
    for device in devices:
        if index in (None, device.index):
            return device
    offered = ", ".join(f"{device.index} ({device.name})" for device in devices)
    raise EngineError("adapter_unavailable", f"{devices[0].provider} has no device {index}, only {offered}.")


def _pinnable(source: Provider, devices: list[Device]) -> list[Device]:
    if len(devices) > 1 and (problem := source.pinning_problem()):
        log.warning("Using one of %d %s devices: %s", len(devices), devices[0].provider, problem)
        return devices[:1]
    return devices


def _open(
    source: Provider, device: Device, models: Models, limits: Limits, claim: Callable[[Device], None] | None
) -> Engine:
    if claim is not None:
        claim(device)
    with (
        ExitStack() as undo,
        _typed("unrecoverable_load_failed", f"the models did not load on {device.name}"),
    ):
        engine = Engine(source.open(device, models, limits), device, models)
        undo.callback(engine.close)
        engine.check()
        undo.pop_all()
    return engine


def _calibrate(
    source: Provider,
    device: Device,
    models: Models,
    limits: Limits,
    claim: Callable[[Device], None] | None,
    verdicts: Verdicts,
) -> tuple[Engine, str]:
    """Open a GPU for `auto`, which takes none that is wrong or slower than the processor."""
    if not device.hardware_gpu:
        raise EngineError("slower_than_cpu", "a software adapter only imitates a GPU on the processor")
    verdict = verdicts.recall(device)
    if verdict and verdict.rejection:
        raise EngineError(verdict.rejection, verdict.detail)
    try:
        engine = _open(source, device, models, limits, claim)
    except EngineError as error:
        if error.reason == "output_check_failed":
            verdicts.remember(device, Verdict(error.reason, error.detail))
        raise
    with ExitStack() as undo, _typed("unrecoverable_load_failed", f"{device.name} failed in calibration"):
        undo.callback(engine.close)
        if verdict is None:
            cpu = CpuProvider()
            with closing(_open(cpu, cpu.devices()[0], models, Limits(threads=1), None)) as one_core:
                verdict = compare(engine, one_core)
            verdicts.remember(device, verdict)
        if verdict.rejection:
            raise EngineError(verdict.rejection, verdict.detail)
        undo.pop_all()
    return engine, verdict.detail


@contextmanager
def _typed(reason: Reason, what: str) -> Iterator[None]:
    """Give whatever no check foresaw a reason at which `auto` stops."""
    try:
        yield
    except EngineError:
        raise
    except Exception as error:
        if isinstance(error, DeviceFault) and error.kind in _BAD_OUTPUT:
            detail = f"{error.message}. Update the driver or use another provider."
            raise EngineError("output_check_failed", detail) from error
        raise EngineError(reason, f"{what}: {type(error).__name__}: {error}") from error
