"""Find the devices that are to have a worker each. Drivers are only ever loaded in child processes."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from pagemill.engine.options import EngineOptions
from pagemill.engine.types import SKIPPABLE, Device, EngineError
from pagemill.processes import targets
from pagemill.processes.child import Child, ChildDiedError, Failed, Parent
from pagemill.profiles import PROFILES
from pagemill.settings import Settings

log = logging.getLogger(__name__)

_LISTING_SECONDS = 60
_CALIBRATION_SECONDS = 600


def worker_settings(settings: Settings) -> list[Settings]:
    """One for each worker. With one device or none, the worker selects, and reports errors with a trace."""
    if settings.device is not None or settings.provider == "cpu" or settings.low_impact:
        return [settings]
    with Child(targets.DEVICE_LISTING, settings.provider) as listing:
        devices = _answer(listing, _LISTING_SECONDS)
    if not isinstance(devices, list) or len(devices) < 2:
        return [settings]
    if settings.provider == "auto":
        devices = list(_worth_using(settings, devices))
    pins = [{"provider": device.provider, "device": device.index} for device in devices]
    return [settings.model_copy(update=pin) for pin in pins] or [settings]


def _worth_using(settings: Settings, devices: list[Device]) -> Iterator[Device]:
    """A pinned worker names its provider, and so would skip the calibration that `auto` promises."""
    with ExitStack() as stack:
        children = [stack.enter_context(Child(targets.CALIBRATION, settings, device)) for device in devices]
        for device, child in zip(devices, children, strict=True):
            answer = _answer(child, _CALIBRATION_SECONDS)
            error = answer.error if isinstance(answer, Failed) else None
            if isinstance(error, EngineError) and error.reason in SKIPPABLE:
                log.warning("Leaving out %s %d (%s): %s", device.provider, device.index, device.name, error)
            else:
                yield device


def _answer(child: Child, seconds: float) -> Any:
    """None from a child that died or hung. A worker will meet the same fault, and report it."""
    try:
        return child.receive(seconds)
    except (TimeoutError, ChildDiedError):
        return None


def report_devices(parent: Parent, provider: str) -> None:
    from pagemill.engine.selection import list_devices

    parent.send(list_devices(provider))


def report_calibration(parent: Parent, settings: Settings, device: Device) -> None:
    from pagemill.engine.selection import require_worth_using

    require_worth_using(device, PROFILES[settings.profile], EngineOptions.of(settings))
    parent.send(None)
