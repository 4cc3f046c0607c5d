"""The service that brings stored corrections to their jobs' output folders."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

from pagemill.db import exports, rewrites
from pagemill.db.database import Store
from pagemill.db.rewrites import RewriteLease
from pagemill.errors import DocumentError, NotFoundError, StoreUnavailableError
from pagemill.export.calls import RewriteOutputs, Rewritten
from pagemill.processes import targets
from pagemill.processes.periodic import PeriodicTask
from pagemill.processes.sandbox import ChildFailedError, Sandbox, SandboxClosedError
from pagemill.settings import Settings
from pagemill.storage import retries

log = logging.getLogger(__name__)

_IDLE_SECONDS = 0.5


class Rewriter:
    """Runs in threads from `start` to `close`. Its child process starts with the first work.

    Any number may run. One takes work only while `is_wanted` says so.
    """

    def __init__(
        self, settings: Settings, store: Store, is_wanted: Callable[[], bool] = lambda: True
    ) -> None:
        self._settings = settings
        self._store = store
        self._is_wanted = is_wanted
        self._process = Sandbox(targets.EXPORTER, settings)
        self._held: list[RewriteLease] = []
        self._tasks = PeriodicTask("rewrite", self._step), PeriodicTask("rewrite lease", self._renew)

    def start(self) -> None:
        for task in self._tasks:
            task.start()

    def close(self) -> None:
        for task in self._tasks:
            task.stop()
        self._process.close()
        for task in self._tasks:
            task.stop(1)

    def rewrite_one(self) -> bool:
        """False when there was nothing to do."""
        held = None
        if rewrites.is_due(self._store) and self._is_wanted():
            held = rewrites.lease(self._store, self._settings.lease_seconds)
        if held is None:
            return False
        self._held = [held]
        try:
            # The job may be deleted meanwhile.
            with suppress(NotFoundError):
                self._rewrite(held)
        finally:
            self._held = []
            with suppress(StoreUnavailableError):
                rewrites.release(self._store, held)
        return True

    def _step(self) -> float:
        began = time.monotonic()
        # Resting for as long as it took lets the corrections of a long document gather.
        return time.monotonic() - began if self.rewrite_one() else _IDLE_SECONDS

    def _renew(self) -> float:
        rewrites.LEASES.renew(self._store, self._held, self._settings.lease_seconds)
        return self._settings.lease_seconds / 3

    def _rewrite(self, held: RewriteLease) -> None:
        stored = exports.find(self._store, held.id)
        folder = stored.request.output
        assert folder is not None
        try:
            answer: Rewritten = self._process.call(RewriteOutputs(held.id, folder, stored.request.roots))
        except SandboxClosedError:
            return
        except OSError as error:
            problem = f"Cannot write corrections to {folder}: {error.strerror or error}."
            self._wait(held, problem, retries.retry_delay(held.blocked_seconds))
            return
        except (ChildFailedError, DocumentError) as error:
            warning = f"The corrections were not written to {folder}: {error.code}: {error.message}"
            answer = Rewritten((warning,), is_complete=False)
        waits = answer.is_source_away and held.blocked_seconds < self._settings.storage_patience_seconds
        rewrites.finish(self._store, stored.document, None if waits else held.requests, answer.warnings)
        if waits:
            self._wait(
                held, f"Cannot read the original {stored.document.location}.", 5 + held.blocked_seconds
            )
        elif not answer.is_complete:
            log.warning("%s: %s", stored.document.path, " ".join(answer.warnings))

    def _wait(self, held: RewriteLease, problem: str, delay: float) -> None:
        if not held.blocked_seconds:
            log.info("Will try again: %s", problem)
        rewrites.release(self._store, held, delay=delay, blocked_by=problem)
