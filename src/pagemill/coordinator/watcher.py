"""Scheduled ingestion: scan each watched folder when it is due, and act on the outcome of its jobs."""

import logging
import threading
import time
from collections import defaultdict
from contextlib import suppress
from functools import cached_property

from pagemill.coordinator.context import CoordinatorContext
from pagemill.db import documents, jobs, watches
from pagemill.db.database import Store
from pagemill.db.watches import WatchLease
from pagemill.discovery import watch_folders
from pagemill.discovery.watch_scan import MAX_JOB_FILES, ScanStoppedError, WatchScan
from pagemill.errors import NotFoundError, UsageError
from pagemill.export.manifest import open_manifest
from pagemill.export.manifest.base import Manifest
from pagemill.export.move import UnverifiedError
from pagemill.export.move_volumes import VolumeMover, stored_files
from pagemill.folder_identity import FolderIdentity
from pagemill.processes.periodic import PeriodicTask
from pagemill.settings import Settings
from pagemill.settings.ingest import IngestEntry
from pagemill.storage.checks import reason
from pagemill.storage.listing import is_folder
from pagemill.storage.locations import is_url, is_within, resolve, split_archive

log = logging.getLogger(__name__)

_POLL_SECONDS = 1
_RETRY_SECONDS = 30


def tasks(context: CoordinatorContext) -> list[PeriodicTask]:
    entries = context.settings.ingest if context.serving else ()
    watchers = [Watcher(context.settings, context.store, entry, context.stop) for entry in entries]
    context.problems.extend(watcher.problem for watcher in watchers)
    return [task for watcher in watchers for task in watcher.tasks()]


class Watcher:
    """Any number may serve one entry: a lease gives them turns."""

    def __init__(self, settings: Settings, store: Store, entry: IngestEntry, stop: threading.Event) -> None:
        self._settings = settings
        self._store = store
        self._entry = entry
        self._stop = stop
        self._held: WatchLease | None = None
        # Monotonic times before which the scan, under "", or a job's moves are not tried again.
        self._not_before: dict[str, float] = {}
        self._complaints: set[str] = set()
        self._earlier_complaints: set[str] = set()
        self._problem = ""
        self._scanned_at = 0.0

    def tasks(self) -> list[PeriodicTask]:
        return [PeriodicTask("ingestion", self.step), PeriodicTask("ingestion lease", self._renew)]

    def problem(self) -> str:
        """Why the last scan failed, until one succeeds here or in another coordinator."""
        return self._problem

    def step(self) -> float:
        """Do whatever is due, and return the seconds to rest."""
        entry = self._entry
        seen = watches.state(self._store, entry.id, scan_at_once=entry.schedule is None)
        if seen.scanned_at != self._scanned_at:
            self._scanned_at, self._problem = seen.scanned_at, ""
        # However many times of the schedule have passed since the last scan, one scan makes up for them.
        scan = entry.next_run(seen.scanned_at) <= seen.now and self._may_try("")
        finished = list(filter(self._may_try, seen.finished_jobs))
        if seen.is_free and (scan or finished):
            self._held = watches.lease(self._store, entry.id, seen, self._settings.lease_seconds)
        if held := self._held:
            scanned_at = seen.scanned_at
            try:
                for job_id in finished:
                    self._close(held, job_id, seen.now)
                if scan and self._scan(held):
                    scanned_at = seen.now if entry.schedule else self._store.now()
            except (ScanStoppedError, watches.LeaseLostError):
                pass
            finally:
                self._held = None
                watches.release(self._store, held, scanned_at)
        return min(_POLL_SECONDS, entry.poll_seconds)

    @cached_property
    def _manifest(self) -> Manifest | None:
        return open_manifest(resolve(self._entry.output), self._settings) if self._entry.output else None

    def _renew(self) -> float:
        if held := self._held:
            watches.LEASES.renew(self._store, [held], self._settings.lease_seconds)
        return self._settings.lease_seconds / 3

    def _may_try(self, what: str) -> bool:
        return time.monotonic() >= self._not_before.get(what, 0)

    def _scan(self, held: WatchLease) -> bool:
        entry = self._entry
        self._earlier_complaints, self._complaints = self._complaints, set()
        is_output = self._manifest.is_ours if self._manifest else lambda location, seen_at: False
        try:
            self._check_prefix(held)
            identity = self._note_folders(held)
            scan = WatchScan(
                self._settings, self._store, entry, held, is_output, self._complain, self._stop, identity
            )
            # Files that are seen for the first time need a second look, and the next may be a night away.
            if scan.run() and entry.schedule:
                if self._stop.wait(entry.settle_seconds + 0.1):
                    raise ScanStoppedError
                scan.run()
        except (OSError, UsageError) as error:
            self._problem = f"cannot take files from {entry.source}: {reason(error)}"
            self._complain(self._problem)
            delay = _RETRY_SECONDS if entry.schedule else min(entry.poll_seconds, _RETRY_SECONDS)
            self._not_before[""] = time.monotonic() + delay
            return False
        return True

    def _check_prefix(self, held: WatchLease) -> None:
        """S3 lists a mistyped prefix as empty, so one that has never held a file counts as missing."""
        source = self._entry.source
        if not is_url(source) or watches.has_seen_files(self._store, held):
            return
        if not is_folder(resolve(source), self._settings):
            raise UsageError("it is an object, and a watch needs a prefix")

    def _note_folders(self, held: WatchLease) -> FolderIdentity | None:
        """Returns the output folder's. Reading goes on while the disk of `move_to` is away."""
        with suppress(OSError):
            watch_folders.check_disk(self._store, held, self._entry.move_to)
        return watch_folders.output_identity(self._store, held, self._entry.output)

    def _complain(self, message: str) -> None:
        """Once, not on every scan."""
        if message not in self._complaints and message not in self._earlier_complaints:
            log.warning("Will look again: %s", message)
        self._complaints.add(message)

    def _close(self, held: WatchLease, job_id: str, now: float) -> None:
        try:
            job = jobs.get(self._store, job_id)
        except NotFoundError:
            return
        with suppress(OSError):
            self._note_folders(held)
        taken = documents.listing(self._store, job_id, limit=MAX_JOB_FILES)
        failed = [document for document in taken if document.state in ("failed", "partial")]
        if (
            not self._move(held, job, taken)
            and now - (job.finished_at or 0) < self._settings.storage_patience_seconds
        ):
            self._not_before[job_id] = time.monotonic() + _RETRY_SECONDS
            return
        self._not_before.pop(job_id, None)
        unreadable = (document for document in failed if document.error_code == "source_unreadable")
        again = [file for document in unreadable for file in stored_files(self._store, document)]
        watches.close_job(self._store, held, job_id, again)
        for document in failed:
            log.warning("%s: %s", document.location, document.error, extra={"job": job_id})
        for document in taken:
            for warning in document.warnings:
                log.warning("%s: %s", document.location, warning, extra={"job": job_id})
        log.info("Job %s is %s: %d page(s) read", job_id, job.state, job.pages.done, extra={"job": job_id})

    def _move(self, held: WatchLease, job: jobs.Job, taken: list[documents.Document]) -> bool:
        """False if the storage stood in the way."""
        if self._entry.move_to is None or self._manifest is None:
            return True
        folder, source = resolve(self._entry.move_to), job.request.sources[0]
        mover = VolumeMover(self._store, self._settings, self._manifest, job.request.formats, source, folder)
        # The documents of one ZIP file move together.
        by_original: dict[str, list[documents.Document]] = defaultdict(list)
        for document in taken:
            if document.state != "skipped":
                by_original[split_archive(document.location)[0]].append(document)
        all_moved = True
        for original, held_in_it in by_original.items():
            if self._stop.is_set():
                raise ScanStoppedError
            # An earlier attempt may have moved it, out of the source or into a folder inside.
            if any(document.state != "done" for document in held_in_it) or not is_within(original, source):
                continue
            if is_within(folder, source) and is_within(original, folder):
                continue
            try:
                watch_folders.check_disk(self._store, held, self._entry.move_to)
                for document, location in zip(held_in_it, mover.move(original, held_in_it), strict=True):
                    watches.record_move(
                        self._store, held, document, location, stored_files(self._store, document)
                    )
            except (OSError, UnverifiedError) as error:
                log.warning("%s is not moved: %s", original, reason(error), extra={"job": job.id})
                all_moved &= isinstance(error, UnverifiedError)
        try:
            self._manifest.compact()
        except OSError as error:
            log.warning("Cannot finish the manifest in %s: %s", self._manifest.folder, reason(error))
            return False
        return all_moved
