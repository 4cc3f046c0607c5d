"""Keep a checked engine on the worker's device: rebuild it, quarantine it, or change its profile."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pagemill.db.fleet import DeviceEvent
from pagemill.db.records import PageLease
from pagemill.engine.types import DeviceFault, EngineError, FaultKind
from pagemill.errors import PagemillError
from pagemill.settings import Settings
from pagemill.worker.device_health import DeviceHealth
from pagemill.worker.device_lock import device_id
from pagemill.worker.engine_process import EngineProcess, StartCancelledError

log = logging.getLogger(__name__)

_START_FAULTS: dict[str, FaultKind] = {
    "output_check_failed": "wrong_output",
    "device_memory_insufficient": "out_of_memory",
}


def refusal_reason(error: Exception) -> str:
    """In one line, without the trace."""
    return " ".join(
        (f"{error.reason}: {error.detail}" if isinstance(error, EngineError) else str(error)).split()
    )


class DeviceUnavailableError(Exception):
    """The page must go back to the queue: the device is quarantined, changing profile or stopping."""


@dataclass(frozen=True)
class EngineUse:
    """A page's use of an engine. `fresh` says that the engine has done nothing but pass its check."""

    engine: EngineProcess
    fresh: bool


@dataclass(frozen=True)
class ProfileRefusal:
    at: float
    reason: str


class EngineSupervisor:
    """`run` has a thread of its own. Pages' threads use `turn`, and `isolate` after a fault."""

    def __init__(self, settings: Settings, engine: EngineProcess, on_change: Callable[[], None]) -> None:
        self.device = engine.ready.device
        self.profile = engine.profile
        self.state = "ready"
        self.detail = ""
        # For the store. Bounded, as the store may be away.
        self.events: deque[DeviceEvent] = deque(maxlen=1000)
        self.refused_profiles: dict[str, ProfileRefusal] = {}
        # Selection happened once: every later engine is made on the same provider and device.
        self.settings = settings.model_copy(
            update={"provider": self.device.provider, "device": self.device.index}
        )
        self._engine = engine
        self._on_change = on_change
        self._closed = threading.Event()
        self._changed = threading.Condition()
        self._turns = 0
        self._isolated = 0
        # Guarded by `_changed`.
        self._health = DeviceHealth(settings.quarantine_seconds)
        self._next_profile: str | None = None

    @property
    def accepting(self) -> bool:
        return self.state == "ready" and not self._isolated and self._next_profile is None

    @contextmanager
    def turn(self, profile: str, *, alone: bool = False) -> Iterator[EngineUse]:
        """Wait for the engine. While pages are isolated, only they run, one at a time."""
        with self._changed:
            while True:
                if self._closed.is_set() or self.state == "quarantined" or profile != self.profile:
                    raise DeviceUnavailableError
                busy = self._turns if alone else self._isolated
                if self.state == "ready" and not self._health.is_quarantine_due and not busy:
                    break
                self._changed.wait()
            turn = EngineUse(self._engine, fresh=not self._engine.used)
            self._engine.used, self._engine.used_alone = True, alone
            self._turns += 1
        try:
            yield turn
        finally:
            with self._changed:
                self._turns -= 1
                self._changed.notify_all()

    @contextmanager
    def isolate(self) -> Iterator[None]:
        with self._changed:
            self._isolated += 1
        try:
            yield
        finally:
            with self._changed:
                self._isolated -= 1
                self._changed.notify_all()

    def fault_of(self, engine: EngineProcess) -> DeviceFault:
        """Why a lane lost this engine."""
        with self._changed:
            if self._changed.wait_for(lambda: engine.fault or self._closed.is_set(), timeout=5):
                return engine.fault or DeviceFault("lost", "the worker stopped")
        engine.kill()
        return DeviceFault("lost", "the device process stopped serving its lanes")

    def page_read(self) -> None:
        with self._changed:
            self._health.page_read()

    def blame(
        self,
        page: PageLease,
        first: EngineProcess,
        fault: DeviceFault,
        try_control: Callable[[], bool | None],
    ) -> list[PageLease] | None:
        """For a page that broke `first` and then a fresh engine. See `DeviceHealth.judge`."""
        with self._changed:
            needs_control = self._health.page_failed_alone(page)
        control_failed = try_control() if needs_control else None
        with self._changed:
            refunds = self._health.judge(first, str(fault), control_failed)
            message = f"page {page.number} of {page.location} fails on a device that reads other pages"
            for _ in range(self._health.proven_failures(page) if refunds is None else 0):
                self._record("cleared", message)
        return refunds

    def switch(self, profile: str) -> None:
        """Change profile once the pages in flight have finished."""
        self._next_profile = profile

    def refuse(self, profile: str, error: Exception) -> None:
        log.warning("Cannot take the profile %s on %s: %s", profile, self.device.name, error)
        self.refused_profiles[profile] = ProfileRefusal(time.monotonic(), refusal_reason(error))
        self._on_change()

    def close(self) -> None:
        self._closed.set()
        self._set("stopped")

    def run(self) -> None:
        while not self._closed.is_set():
            if fault := self._engine.poll():
                with self._changed:
                    self._engine.fault = fault
                    is_isolated = bool(self._isolated) and self._engine.used_alone
                    self._health.engine_failed(self._engine, str(fault), under_isolated_page=is_isolated)
                    self._set("rebuilding", str(fault))
                    self._record(fault.kind, fault.message)
                self._rebuild()
            elif self._health.is_quarantine_due:
                self._rebuild()
            elif self._next_profile:
                self._change_profile(self._next_profile)
        self._engine.kill()

    def _rebuild(self) -> None:
        self._engine.kill()
        while not self._closed.is_set():
            self._serve_quarantine()
            try:
                self._start(self.profile)
            except StartCancelledError:
                return
            except (PagemillError, OSError) as error:
                kind = _START_FAULTS.get(error.reason, "lost") if isinstance(error, EngineError) else "lost"
                message = f"the new engine failed: {str(error).splitlines()[0]}"
                self._record(kind, message)
                with self._changed:
                    self.detail = f"{kind}: {message}"
                    self._health.start_failed(self.detail)
                self._closed.wait(0.5)
                continue
            with self._changed:
                if self._health.engine_started():
                    self._record("recovered", "the device passed the self-test")
                self._set("ready")
            return

    def _serve_quarantine(self) -> None:
        with self._changed:
            if (quarantine := self._health.next_quarantine()) is None:
                return
            if quarantine.is_new:
                self._record("quarantined", quarantine.reason)
            self._set("quarantined", quarantine.reason)
        self._closed.wait(quarantine.seconds)

    def _change_profile(self, profile: str) -> None:
        with self._changed:
            if self._turns or self._isolated:
                return
            self._set("rebuilding", f"changing to the profile {profile}")
        self._engine.kill()
        try:
            self._start(profile)
        except (PagemillError, OSError) as error:
            self.refuse(profile, error)
            self._rebuild()
        else:
            self.profile = profile
            self.refused_profiles.pop(profile, None)
            self._set("ready")
        self._next_profile = None

    def _start(self, profile: str) -> None:
        engine = EngineProcess(self.settings, profile, lambda claim: None, self._closed)
        # When a card drops off the bus, its index passes to the next one.
        if engine.ready.device.key != self.device.key:
            engine.kill()
            raise EngineError("adapter_unavailable", f"{self.device.name} is no longer there")
        self._engine = engine

    def _set(self, state: str, detail: str = "") -> None:
        with self._changed:
            self.state, self.detail = state, detail
            self._changed.notify_all()
        self._on_change()

    def _record(self, kind: str, message: str) -> None:
        log.warning(
            "Device %s: %s: %s",
            device_id(self.device),
            kind,
            message,
            extra={"device": device_id(self.device)},
        )
        self.events.append(DeviceEvent(device_id(self.device), kind, message))
        self._on_change()
