"""The worker's handle on one device process, from its start to its first fault."""

import threading
from collections.abc import Callable

from pagemill.engine.types import DeviceFault, EngineError
from pagemill.errors import StartError
from pagemill.processes import targets
from pagemill.processes.child import Child, ChildDiedError, Failed
from pagemill.settings import Settings
from pagemill.worker.protocol import ClaimDevice, EngineReady, Heartbeat

_POLL_SECONDS = 0.25
# Starting may include calibration and the first use of every shape.
_START_SECONDS = 600


class StartCancelledError(StartError):
    """The worker was told to stop while an engine was starting."""


class EngineProcess:
    """Once made, it has passed the self-test. Raises StartError otherwise."""

    def __init__(
        self, settings: Settings, profile: str, claim: Callable[[ClaimDevice], None], stop: threading.Event
    ) -> None:
        self.profile = profile
        # Whether any page has been sent to it, and whether the latest one had it to itself.
        self.used = False
        self.used_alone = False
        self.fault: DeviceFault | None = None
        self._timeout = settings.device_timeout_seconds
        self._quiet = 0.0
        self._call: int | None = None
        self._child = Child(targets.DEVICE, settings, profile, own_session=settings.low_impact)
        try:
            self.ready = self._await_start(claim, stop)
        except BaseException:
            self._child.kill()
            raise

    def _await_start(self, claim: Callable[[ClaimDevice], None], stop: threading.Event) -> EngineReady:
        for _ in range(int(min(_START_SECONDS, max(60, 10 * self._timeout)) / _POLL_SECONDS)):
            if stop.is_set():
                raise StartCancelledError("Stopped before the engine was ready.")
            try:
                message = self._child.receive(_POLL_SECONDS)
            except TimeoutError:
                continue
            except ChildDiedError as error:
                raise EngineError("unrecoverable_load_failed", f"The device process {error}.") from None
            if isinstance(message, EngineReady):
                return message
            if isinstance(message, Failed):
                raise message.error
            claim(message)
            self._child.send(None)
        raise EngineError("unrecoverable_load_failed", "The device process hung while starting.")

    def poll(self) -> DeviceFault | None:
        """Wait a moment for signs of life. Time counts in polls, so a frozen worker blames no device."""
        try:
            message = self._child.receive(_POLL_SECONDS)
        except ChildDiedError as error:
            return DeviceFault("lost", f"the device process {error}")
        except TimeoutError:
            self._quiet += _POLL_SECONDS
        else:
            if isinstance(message, DeviceFault):
                return message
            if isinstance(message, Heartbeat) and (
                message.busy_with is None or message.busy_with != self._call
            ):
                self._call, self._quiet = message.busy_with, 0
            else:
                self._quiet += _POLL_SECONDS
        if self._quiet > self._timeout:
            return DeviceFault(
                "hang", f"no answer in {self._timeout:g} s (the setting device_timeout_seconds)"
            )
        return None

    def kill(self) -> None:
        self._child.kill()
