"""One scan of a watched folder: make jobs of the files that are new or changed, and finished.

Files that are no documents are in the jobs too, as skipped, so that the manifest accounts for them.
"""

import itertools
import logging
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from pagemill.db import watches
from pagemill.db.database import Store
from pagemill.db.documents import Found
from pagemill.discovery.tree import TreeFile
from pagemill.discovery.truncation import is_whole
from pagemill.discovery.walk import IsOutput, ignore_reason, named
from pagemill.discovery.watched_tree import ListedFile, listed_files
from pagemill.discovery.watched_volumes import Taken, WatchedVolumes, folder_of
from pagemill.folder_identity import FolderIdentity
from pagemill.jobs.submit import checked
from pagemill.settings import Settings
from pagemill.settings.ingest import IngestEntry
from pagemill.storage.checks import reason
from pagemill.storage.files import stamp
from pagemill.storage.locations import Stamp, base_name, is_url, resolve
from pagemill.storage.writers import OpenForWriting

log = logging.getLogger(__name__)

_BATCH = 1000
# A job's files commit in one transaction, which must stay short.
MAX_JOB_FILES = 5000


class ScanStoppedError(Exception):
    """The coordinator is stopping."""


@dataclass(frozen=True)
class WatchScan:
    """`complain` is told why a location is passed over for now."""

    settings: Settings
    store: Store
    entry: IngestEntry
    held: watches.WatchLease
    is_output: IsOutput
    complain: Callable[[str], None]
    stop: threading.Event
    output_identity: FolderIdentity | None = None

    def run(self) -> bool:
        """Whether files were left only because they are so new. Raises OSError if the source is away."""
        entry = self.entry
        files = listed_files(entry, self.settings, self.complain, self._check_stop)
        volumes = WatchedVolumes(resolve(entry.source), self.settings, self.is_output, self.complain)
        batches: Iterator[list[ListedFile]] = iter(lambda: list(itertools.islice(files, _BATCH)), [])
        if self._reads_volumes:
            batches = (list(listed) for _, listed in itertools.groupby(files, folder_of))
        ready, settling = Taken(), False
        for batch in batches:
            found, arriving, is_settling = self._sort_out(batch)
            settling |= is_settling
            taken = volumes.take(batch, found, arriving) if self._reads_volumes else Taken(found)
            # A file that keeps changing, such as a log, would otherwise make a job on every scan.
            skipped = [file.location for file in taken.documents if file.skip_reason]
            known = watches.listed_as_skipped(self.store, self.held, skipped) if skipped else set()
            watches.ignore(self.store, self.held, known)
            ready.documents += (file for file in taken.documents if file.location not in known)
            ready.covered += taken.covered
            if len(ready.documents) > MAX_JOB_FILES - _BATCH:
                self._take(ready)
                ready = Taken()
        self._take(ready)
        return settling

    @cached_property
    def _reads_volumes(self) -> bool:
        return self.entry.request(self.settings.profile).volumes

    def _sort_out(self, batch: list[ListedFile]) -> tuple[list[Found], set[str], bool]:
        """The new files that are finished, the locations of the others, and whether any is settling."""
        # An object appears in S3 only when its upload is complete, but a volume is many objects.
        settle = 0 if is_url(self.entry.source) and not self._reads_volumes else self.entry.settle_seconds
        waiting: dict[str, float] = {}
        for start in range(0, len(batch), _BATCH):
            stamps = {seen.file.location: seen.stamp for seen in batch[start : start + _BATCH]}
            waiting |= watches.sight(self.store, self.held, stamps)
        writers, outputs, found, arriving, settling = OpenForWriting(), [], [], set(), False
        for seen in batch:
            file = seen.file
            if (seconds := waiting.get(file.location)) is None:
                continue
            self._check_stop()
            if isinstance(file, TreeFile) and self.is_output(file.real, file.seen_at):
                outputs.append(file.location)
            elif seen.may_be_temporary and seconds < self.entry.incomplete_seconds:
                # A hidden file that has stopped changing is litter, not a copy in progress.
                if seconds < settle or not base_name(file.location).startswith("."):
                    arriving.add(file.location)
            elif seconds >= settle and (document := self._examine(seen, seconds, writers)):
                found.append(document)
            else:
                settling |= seconds < settle
                arriving.add(file.location)
        watches.ignore(self.store, self.held, outputs)
        return found, arriving, settling

    def _examine(self, seen: ListedFile, seconds: float, writers: OpenForWriting) -> Found | None:
        """The file as its job is to list it, or None to leave it for a later scan."""
        location = seen.file.location
        try:
            why = seen.skip_reason or ignore_reason(location, self.settings, volumes=self._reads_volumes)
            if why or is_url(location) or self._is_finished(location, seen.stamp, seconds, writers):
                return Found(location, seen.file.path, "", skip_reason=why)
        except OSError as error:
            self.complain(f"cannot read {location}: {reason(error)}")
        return None

    def _is_finished(self, location: str, seen: Stamp, seconds: float, writers: OpenForWriting) -> bool:
        if location in writers:
            self.complain(f"{location} is still open for writing")
            return False
        if seconds < self.entry.incomplete_seconds and not is_whole(location):
            limit = self.entry.incomplete_seconds
            self.complain(f"{location} is cut short or damaged; it gets {limit:g} s to grow")
            return False
        return stamp(location, self.settings) == seen

    def _take(self, taken: Taken) -> None:
        if not (ready := taken.documents):
            watches.ignore(self.store, self.held, taken.covered)
        else:
            request = checked(self.entry.request(self.settings.profile), self.settings)
            if self.output_identity:
                request = request.model_copy(update={"output_identity": self.output_identity})
            job_id = watches.take(self.store, self.held, request, list(named(ready)), taken.covered)
            log.info(
                "Job %s takes %d file(s) from %s",
                job_id,
                len(ready),
                self.entry.source,
                extra={"job": job_id},
            )
            for file in ready:
                if file.skip_reason:
                    log.info("%s is skipped: %s", file.location, file.skip_reason, extra={"job": job_id})

    def _check_stop(self) -> None:
        if self.stop.is_set():
            raise ScanStoppedError
