"""Leased work on jobs: walking their sources, and finishing them."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from pagemill.db import control, documents, jobs
from pagemill.db.database import Store, retry_while_unavailable
from pagemill.db.jobs import JobLease
from pagemill.discovery.tree import Tree
from pagemill.discovery.walk import walk
from pagemill.errors import StoreUnavailableError
from pagemill.export.calls import FinishFolder
from pagemill.export.manifest import open_manifest
from pagemill.export.manifest.base import OutputAwayError
from pagemill.processes.sandbox import ChildFailedError, SandboxClosedError
from pagemill.settings import Settings
from pagemill.storage import retries
from pagemill.storage.s3 import S3RefusedError

log = logging.getLogger(__name__)

_MAX_THREADS = 32
_BATCH = 500
_BATCH_SECONDS = 0.2
_RETRY_SECONDS = 2


class _InterruptedError(Exception):
    """The job was paused or cancelled, or the coordinator is stopping."""


class JobSteps:
    """Each job gets a thread, so that a walk of millions of files holds up no other."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        stop: threading.Event,
        finish_folder: Callable[[FinishFolder], list[int]],
        on_found: Callable[[], None],
    ) -> None:
        self._settings = settings
        self._store = store
        self._stop = stop
        self._finish_folder = finish_folder
        self._on_found = on_found
        self._threads: dict[JobLease, threading.Thread] = {}
        # By job, the monotonic time of the first in a row of refusals.
        self._refused_at: dict[str, float] = {}

    @property
    def held(self) -> list[JobLease]:
        return list(self._threads)

    def start_one(self) -> bool:
        if len(self._threads) >= _MAX_THREADS:
            return False
        held = jobs.lease(self._store, self._settings.lease_seconds)
        if held is not None:
            thread = threading.Thread(target=self._run, args=(held,), daemon=True)
            self._threads[held] = thread
            thread.start()
        return held is not None

    def join(self, deadline: float) -> None:
        for thread in list(self._threads.values()):
            thread.join(max(0, deadline - time.monotonic()))

    def _run(self, held: JobLease) -> None:
        # Should the store be away, the lease runs out and the step is taken again.
        with suppress(StoreUnavailableError), ExitStack() as stack:
            stack.callback(self._threads.pop, held)
            refused_at = self._refused_at.pop(held.id, None)
            try:
                self._finish(held) if held.walked else self._walk(held)
            except (_InterruptedError, SandboxClosedError):
                jobs.release(self._store, held)
            except OutputAwayError as error:
                message = error.advice(held.request.output, held.id, held.has_written)
                jobs.release(self._store, held, delay=_RETRY_SECONDS, error=message)
            except (OSError, ChildFailedError) as error:
                step = f"finish the manifest in {held.request.output}" if held.walked else "list the sources"
                message, refused_at = f"cannot {step}: {error}", refused_at or time.monotonic()
                if retries.is_final_refusal(error, time.monotonic() - refused_at, self._settings):
                    control.fail(self._store, held, message)
                    return
                if isinstance(error, S3RefusedError):
                    self._refused_at[held.id] = refused_at
                jobs.release(self._store, held, delay=_RETRY_SECONDS, error=message)

    def _finish(self, held: JobLease) -> None:
        request = held.request
        if request.output is not None:
            identity, source = request.output_identity, request.sources[0]
            call = FinishFolder(request.output, held.id, request.roots, identity, held.has_written, source)
            if lost := self._finish_folder(call):
                message = "%s has lost the outputs of %d file(s). Writing them again."
                log.warning(message, request.output, len(lost), extra={"job": held.id})
                documents.export_again(self._store, held, lost)
                jobs.release(self._store, held)
                return
        jobs.finish(self._store, held)

    def _walk(self, held: JobLease) -> None:
        batch: list[documents.Found] = []

        def flush() -> None:
            if self._stop.is_set() or not retry_while_unavailable(
                lambda: documents.add(self._store, held, batch), self._stop
            ):
                raise _InterruptedError
            batch.clear()
            self._on_found()

        def wait(path: str, error: OSError, seconds: float) -> bool:
            if seconds >= retries.patience(path, error, self._settings):
                return False
            flush()
            jobs.note(self._store, held, f"source_unreadable: cannot open {path}: {error.strerror}")
            self._stop.wait(retries.retry_delay(seconds))
            return True

        with ExitStack() as stack:
            output = held.request.output
            manifest = stack.enter_context(open_manifest(output, self._settings)) if output else None
            is_output = manifest.is_ours if manifest else lambda location, seen_at: False
            flushed_at = time.monotonic()
            tree = Tree(self._settings, held.request.roots, wait)
            for file in walk(held.request.sources, tree, is_output, volumes=held.request.volumes):
                batch.append(file)
                if len(batch) >= _BATCH or time.monotonic() - flushed_at > _BATCH_SECONDS:
                    flush()
                    flushed_at = time.monotonic()
        flush()
        jobs.end_walk(self._store, held)
