"""Find the devices that are to have a worker each. Drivers are only ever loaded in child processes."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from pagemill.engine.types import SKIPPABLE, Device, EngineError
from pagemill.processes import targets
from pagemill.processes.child import Child, ChildDiedError, Failed, Parent
from pagemill.profiles import PROFILES

if TYPE_CHECKING:
    from pagemill.settings import Settings

log = logging.getLogger(__name__)

_LISTING_SECONDS = 60
_CALIBRATION_SECONDS = 600


class DeviceDiscovery:
    """Lists the devices from its creation on, while the caller does something else."""

    def __init__(self, settings: "Settings") -> None:
        self._settings = settings
        one = settings.device is not None or settings.provider == "cpu" or settings.low_impact
        self._listing = None if one else Child(targets.DEVICE_LISTING, settings.provider)

    def close(self) -> None:
        if self._listing:
            self._listing.kill()

    def each_worker(self) -> list["Settings"]:
        """With one device or none, selection stays with the worker, which reports errors with a trace."""
        devices = self._listing and _answer(self._listing, _LISTING_SECONDS)
        if not isinstance(devices, list) or len(devices) < 2:
            return [self._settings]
        if self._settings.provider == "auto":
            devices = list(self._worth_using(devices))
        pins = [{"provider": device.provider, "device": device.index} for device in devices]
        return [self._settings.model_copy(update=pin) for pin in pins] or [self._settings]

    def _worth_using(self, devices: list[Device]) -> Iterator[Device]:
        """A pinned worker names its provider, and so would skip the calibration that `auto` promises."""
        with ExitStack() as stack:
            children = [stack.enter_context(_calibrating(self._settings, device)) for device in devices]
            for device, child in zip(devices, children, strict=True):
                answer = _answer(child, _CALIBRATION_SECONDS)
                error = answer.error if isinstance(answer, Failed) else None
                if isinstance(error, EngineError) and error.reason in SKIPPABLE:
                    log.warning(
                        "Leaving out %s %d (%s): %s", device.provider, device.index, device.name, error
                    )
                else:
                    yield device


@contextmanager
def _calibrating(settings: "Settings", device: Device) -> Iterator[Child]:
    child = Child(targets.CALIBRATION, settings, device)
    try:
        yield child
    finally:
        child.kill()


def _answer(child: Child, seconds: float) -> Any:
    """None from a child that died or hung. A worker will meet the same fault, and report it."""
    try:
        return child.receive(seconds)
    except (TimeoutError, ChildDiedError):
        return None


def report_devices(parent: Parent, provider: str) -> None:
    from pagemill.engine.selection import list_devices

    parent.send(list_devices(provider))


def report_calibration(parent: Parent, settings: "Settings", device: Device) -> None:
    from pagemill.engine.selection import require_worth_using

    require_worth_using(
        device,
        PROFILES[settings.profile],
        model_dir=settings.model_dir,
        cache_dir=settings.cache_dir,
        vram_mb=settings.vram_mb,
    )
    parent.send(None)
