"""Scheduled ingestion: scan each watched folder when it is due, and act on the outcome of its jobs."""

import logging
import threading
import time
from contextlib import suppress
from functools import cached_property

from pagemill.anchors import Anchor
from pagemill.errors import NotFoundError, UsageError
from pagemill.export.manifest import Manifest
from pagemill.export.shelving import UnverifiedError, shelve
from pagemill.export.writer import open_manifest
from pagemill.jobs import watch_anchors
from pagemill.jobs.scan import MAX_JOB_FILES, Scan, StoppedError
from pagemill.settings import Settings
from pagemill.settings.ingest import IngestEntry
from pagemill.storage.checks import reason
from pagemill.storage.locations import is_within, resolve
from pagemill.store import documents, jobs, watches
from pagemill.store.database import Store
from pagemill.store.watches import WatchLease
from pagemill.workers.duties import Office
from pagemill.workers.lifeline import Loop

log = logging.getLogger(__name__)

_LOOK_SECONDS = 1
_RETRY_SECONDS = 30


def loops(office: Office) -> list[Loop]:
    entries = office.settings.ingest if office.serving else ()
    watchers = [Watcher(office.settings, office.store, entry, office.stop) for entry in entries]
    office.troubles.extend(watcher.trouble for watcher in watchers)
    return [loop for watcher in watchers for loop in watcher.loops()]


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
        self._trouble = ""
        self._scanned_at = 0.0

    def loops(self) -> list[Loop]:
        return [Loop("ingestion", self.step), Loop("ingestion lease", self._renew)]

    def trouble(self) -> str:
        """Why the last scan failed, until one succeeds here or in another coordinator."""
        return self._trouble

    def step(self) -> float:
        """Do whatever is due, and return the seconds to rest."""
        entry = self._entry
        seen = watches.state(self._store, entry.id, scan_at_once=entry.schedule is None)
        if seen.scanned_at != self._scanned_at:
            self._scanned_at, self._trouble = seen.scanned_at, ""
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
            except (StoppedError, watches.LeaseLostError):
                pass
            finally:
                self._held = None
                watches.release(self._store, held, scanned_at)
        return min(_LOOK_SECONDS, entry.poll_seconds)

    @cached_property
    def _manifest(self) -> Manifest | None:
        return open_manifest(resolve(self._entry.output), self._settings) if self._entry.output else None

    def _renew(self) -> float:
        if held := self._held:
            watches.renew(self._store, held, self._settings.lease_seconds)
        return self._settings.lease_seconds / 3

    def _may_try(self, what: str) -> bool:
        return time.monotonic() >= self._not_before.get(what, 0)

    def _scan(self, held: WatchLease) -> bool:
        entry = self._entry
        self._earlier_complaints, self._complaints = self._complaints, set()
        is_output = self._manifest.is_ours if self._manifest else lambda location, seen_at: False
        try:
            anchor = self._note_anchors(held)
            scan = Scan(
                self._settings, self._store, entry, held, is_output, self._complain, self._stop, anchor
            )
            # Files that are seen for the first time need a second look, and the next may be a night away.
            if scan.run() and entry.schedule:
                if self._stop.wait(entry.settle_seconds + 0.1):
                    raise StoppedError
                scan.run()
        except (OSError, UsageError) as error:
            self._trouble = f"cannot take files from {entry.source}: {reason(error)}"
            self._complain(self._trouble)
            delay = _RETRY_SECONDS if entry.schedule else min(entry.poll_seconds, _RETRY_SECONDS)
            self._not_before[""] = time.monotonic() + delay
            return False
        return True

    def _note_anchors(self, held: WatchLease) -> Anchor | None:
        """Returns the output folder's. Reading goes on while the disk of `move_to` is away."""
        with suppress(OSError):
            watch_anchors.check_disk(self._store, held, self._entry.move_to)
        return watch_anchors.output_anchor(self._store, held, self._entry.output)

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
            self._note_anchors(held)
        taken = documents.listing(self._store, job_id, limit=MAX_JOB_FILES)
        failed = [document for document in taken if document.state in ("failed", "partial")]
        if (
            not self._move(held, job, taken)
            and now - (job.finished_at or 0) < self._settings.storage_patience_seconds
        ):
            self._not_before[job_id] = time.monotonic() + _RETRY_SECONDS
            return
        self._not_before.pop(job_id, None)
        again = [d.location for d in failed if "source_unreadable" in (d.error or "")]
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
        all_moved = True
        for document in taken:
            if self._stop.is_set():
                raise StoppedError
            # An earlier attempt may have moved it, out of the source or into a folder inside.
            if document.state != "done" or not is_within(document.location, source):
                continue
            if is_within(folder, source) and is_within(document.location, folder):
                continue
            try:
                watch_anchors.check_disk(self._store, held, self._entry.move_to)
                location = shelve(self._manifest, document, job.request.formats, folder, self._settings)
                watches.record_move(self._store, held, document, location)
            except (OSError, UnverifiedError) as error:
                log.warning("%s is not moved: %s", document.location, reason(error), extra={"job": job.id})
                all_moved &= isinstance(error, UnverifiedError)
        try:
            self._manifest.compact()
        except OSError as error:
            log.warning("Cannot finish the manifest in %s: %s", self._manifest.folder, reason(error))
            return False
        return all_moved
