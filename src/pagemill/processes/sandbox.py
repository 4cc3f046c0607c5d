"""A child process for native code: each call has a deadline and a memory limit, and may crash it."""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import psutil

from pagemill.errors import DocumentError
from pagemill.processes.child import Child, ChildDiedError, Failed, Parent
from pagemill.processes.targets import Target
from pagemill.settings import Settings

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25
# A child reports progress no more often than this, so every deadline is that much longer.
QUIET_SECONDS = 0.25
_START_SECONDS = 120
_IDLE_SECONDS = 0.5


@dataclass(frozen=True)
class Progress:
    """From the child: start the deadline anew, with so much time added."""

    extra_seconds: float = 0


class ProgressReporter:
    """In the child: call it as often as there is progress. Each message wakes two threads of the parent."""

    def __init__(self, parent: Parent) -> None:
        self._parent = parent
        self._quiet_until = 0.0

    def __call__(self) -> None:
        if (now := time.monotonic()) >= self._quiet_until:
            self._quiet_until = now + QUIET_SECONDS
            self._parent.send(Progress())

    def expect_wait(self, seconds: float) -> None:
        """Add so much to the deadline, until the next progress."""
        self._quiet_until = 0
        self._parent.send(Progress(seconds))


@dataclass(frozen=True)
class _Started:
    # Not always `Child.pid`: on Windows that is a virtual environment's launcher.
    pid: int


@dataclass(frozen=True)
class _Raised:
    error: Exception


class ChildFailedError(Exception):
    """The call ended its process, or would have: `crash`, `hang`, `out_of_memory` or `error`."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message


class SandboxClosedError(Exception):
    """The process was ended from outside or did not start, through no fault of the call."""


class Sandbox:
    """One caller at a time. A process that has ended is replaced before the next call."""

    def __init__(self, target: Target, settings: Settings, *, own_session: bool = False) -> None:
        self._own_session = own_session
        self._target = target
        self._settings = settings
        self._child: Child | None = None
        self._ready: Child | None = None
        self._interpreter_pid = 0
        self._closed = False
        self._lock = threading.Lock()

    def start(self) -> Child:
        with self._lock:
            if self._closed:
                raise SandboxClosedError
            if self._child is None or not self._child.alive:
                self._child = Child(self._target, self._settings, own_session=self._own_session)
            return self._child

    def close(self) -> None:
        with self._lock:
            self._closed = True
        if self._child is not None:
            self._child.kill()

    def call(self, request: object) -> Any:
        """The child's answer. Its DocumentError or OSError is raised here."""
        child = self.start()
        if child is not self._ready:
            self._await_start(child)
        child.send(request)
        try:
            answer = self._await(child)
            if isinstance(answer, _Raised | Failed):
                raise answer.error
            return answer
        except ChildFailedError:
            child.kill()
            if self._closed:
                raise SandboxClosedError from None
            raise

    def _await_start(self, child: Child) -> None:
        try:
            message = child.receive(_START_SECONDS)
        except (TimeoutError, ChildDiedError):
            message = None
        if not isinstance(message, _Started):
            child.kill()
            if not self._closed:
                log.warning("The %s process did not start", self._target.label)
                time.sleep(1)
            raise SandboxClosedError
        self._ready, self._interpreter_pid = child, message.pid

    def _await(self, child: Child) -> Any:
        limit = self._settings.page_timeout_seconds
        left = limit + QUIET_SECONDS
        # Counted in polls, not by the clock, so that time for which this process was frozen does not count.
        while left > 0:
            try:
                message = child.receive(_POLL_SECONDS)
            except ChildDiedError as error:
                raise ChildFailedError("crash", f"the process {error}") from None
            except TimeoutError:
                left -= _POLL_SECONDS
                self._check_memory()
                continue
            if not isinstance(message, Progress):
                return message
            left = limit + QUIET_SECONDS + message.extra_seconds
        raise ChildFailedError("hang", f"no progress in {limit:g} s (the setting page_timeout_seconds)")

    def _check_memory(self) -> None:
        limit = self._settings.lane_memory_mb
        with suppress(psutil.Error):
            if psutil.Process(self._interpreter_pid).memory_info().rss > limit << 20:
                raise ChildFailedError(
                    "out_of_memory", f"it took over {limit} MB (the setting lane_memory_mb)"
                )


def answer_calls(
    parent: Parent,
    handle: Callable[[Any], object],
    *expected: type[Exception],
    on_idle: Callable[[], None] = lambda: None,
) -> NoReturn:
    """The child's loop. Exceptions of the `expected` classes also reach the caller as they are.

    `on_idle` is called once whenever the calls pause.
    """
    # Should the machine run out of memory first, Linux is to choose this process and not its worker.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    passed_on: tuple[type[Exception], ...] = (DocumentError, OSError, *expected)
    parent.send(_Started(os.getpid()))
    while True:
        try:
            request = parent.receive(_IDLE_SECONDS)
        except TimeoutError:
            on_idle()
            request = parent.receive()
        try:
            parent.send(handle(request))
        except passed_on as error:
            parent.send(_Raised(error))
        except MemoryError:
            parent.send(_Raised(ChildFailedError("out_of_memory", "there was not enough memory")))
        except Exception as error:
            # The frames alone: an exception's text may quote the document.
            name = type(error).__name__
            log.error("Unexpected %s", name, exc_info=Exception(name).with_traceback(error.__traceback__))
            parent.send(_Raised(ChildFailedError("error", f"{type(error).__name__}: {error}")))
        del request
