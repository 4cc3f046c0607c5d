"""Keep a checked engine on the worker's device: rebuild it, quarantine it, or change its profile."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pagemill.db.fleet import DeviceEvent
from pagemill.engine.types import DeviceFault, EngineError, FaultKind
from pagemill.errors import PagemillError
from pagemill.settings import Settings
from pagemill.worker.device_lock import device_id
from pagemill.worker.engine_process import EngineProcess, StartCancelledError

log = logging.getLogger(__name__)

# So many failures within so many seconds, that no page took the blame for, quarantine the device.
MAX_FAILURES = 3
_FAILURE_SECONDS = 600
_MAX_BACK_OFF = 20
_START_FAULTS: dict[str, FaultKind] = {
    "output_check_failed": "wrong_output",
    "device_memory_insufficient": "out_of_memory",
}


class DeviceUnavailableError(Exception):
    """The page must go back to the queue: the device is quarantined, changing profile or stopping."""


@dataclass(frozen=True)
class EngineUse:
    """A page's use of an engine. `fresh` says that the engine has done nothing but pass its check."""

    engine: EngineProcess
    fresh: bool


class EngineSupervisor:
    """`run` has a thread of its own. Pages' threads use `turn`, and `isolate` after a fault."""

    def __init__(self, settings: Settings, engine: EngineProcess, on_change: Callable[[], None]) -> None:
        self.device = engine.ready.device
        self.profile = engine.profile
        self.state = "ready"
        self.detail = ""
        # For the store. Bounded, as the store may be away.
        self.events: deque[DeviceEvent] = deque(maxlen=1000)
        self.refused_profiles: dict[str, float] = {}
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
        self._failures: dict[object, float] = {}
        self._back_off = 1
        self._probed_at = 0.0
        self._quarantine_reason: str | None = None
        self._next_profile: str | None = None

    @property
    def accepting(self) -> bool:
        return self.state == "ready" and not self._isolated and self._next_profile is None

    @contextmanager
    def turn(self, profile: str, *, alone: bool = False) -> Iterator[EngineUse]:
        """Wait for the engine. While pages are under suspicion, only they run, one at a time."""
        with self._changed:
            while True:
                if self._closed.is_set() or self.state == "quarantined" or profile != self.profile:
                    raise DeviceUnavailableError
                busy = self._turns if alone else self._isolated
                if self.state == "ready" and self._quarantine_reason is None and not busy:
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

    def clear(self, engine: EngineProcess, message: str) -> None:
        """A page took the blame for this engine's failure."""
        with self._changed:
            self._failures.pop(engine, None)
        self._record("cleared", message)

    def quarantine_device(self, reason: str) -> None:
        with self._changed:
            self._quarantine_reason = reason

    def switch(self, profile: str) -> None:
        """Change profile once the pages in flight have finished."""
        self._next_profile = profile

    def close(self) -> None:
        self._closed.set()
        self._set("stopped")

    def run(self) -> None:
        while not self._closed.is_set():
            if fault := self._engine.poll():
                with self._changed:
                    self._engine.fault = fault
                    # A isolate that runs alone is expected to break the engine again.
                    if not (self._isolated and self._engine.used_alone):
                        self._failures[self._engine] = time.monotonic()
                    self._set("rebuilding", str(fault))
                self._record(fault.kind, fault.message)
                self._rebuild()
            elif self._quarantine_reason:
                self._rebuild()
            elif self._next_profile:
                self._change_profile(self._next_profile)
        self._engine.kill()

    def _rebuild(self) -> None:
        self._engine.kill()
        while not self._closed.is_set():
            if reason := self._reason_for_quarantine():
                self._quarantine(reason)
            try:
                self._start(self.profile)
            except StartCancelledError:
                return
            except (PagemillError, OSError) as error:
                kind = _START_FAULTS.get(error.reason, "lost") if isinstance(error, EngineError) else "lost"
                message = f"the new engine failed: {str(error).splitlines()[0]}"
                self._record(kind, message)
                with self._changed:
                    self._failures[object()] = time.monotonic()
                    self.detail = f"{kind}: {message}"
                    self._quarantine_reason = (
                        self.detail if self.state == "quarantined" else self._quarantine_reason
                    )
                self._closed.wait(0.5)
                continue
            if self.state == "quarantined":
                self._record("recovered", "the device passed the self-test")
                self._probed_at = time.monotonic()
            self._set("ready")
            return

    def _reason_for_quarantine(self) -> str | None:
        with self._changed:
            recent = time.monotonic() - _FAILURE_SECONDS
            self._failures = {cause: at for cause, at in self._failures.items() if at > recent}
            if len(self._failures) >= MAX_FAILURES:
                return f"repeated failures, the last being {self.detail}"
            return self._quarantine_reason

    def _quarantine(self, reason: str) -> None:
        if self.state != "quarantined":
            self._record("quarantined", reason)
            if time.monotonic() - self._probed_at > _FAILURE_SECONDS:
                self._back_off = 1
        with self._changed:
            self._failures.clear()
            self._quarantine_reason = None
            self._set("quarantined", reason)
        self._closed.wait(self._back_off * self.settings.quarantine_seconds)
        self._back_off = min(2 * self._back_off, _MAX_BACK_OFF)

    def _change_profile(self, profile: str) -> None:
        with self._changed:
            if self._turns or self._isolated:
                return
            self._set("rebuilding", f"changing to the profile {profile}")
        self._engine.kill()
        try:
            self._start(profile)
        except (PagemillError, OSError) as error:
            log.warning("Cannot load the profile %s on %s: %s", profile, self.device.name, error)
            self.refused_profiles[profile] = time.monotonic()
            self._rebuild()
        else:
            self.profile = profile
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
