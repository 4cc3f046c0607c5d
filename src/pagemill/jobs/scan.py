"""One scan of a watched folder: make jobs of the files that are new or changed, and finished."""

import itertools
import logging
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from wcmatch import glob

from pagemill.anchors import Anchor
from pagemill.jobs.submit import checked
from pagemill.jobs.tree import Tree, TreeFile
from pagemill.jobs.walk import IsOutput, litter_reason, named
from pagemill.jobs.wholeness import is_whole
from pagemill.settings import Settings
from pagemill.settings.ingest import IngestEntry
from pagemill.storage.checks import reason
from pagemill.storage.files import stamp
from pagemill.storage.locations import Stamp, is_url, resolve
from pagemill.storage.writers import OpenForWriting
from pagemill.store import watches
from pagemill.store.database import Store
from pagemill.store.documents import Found

log = logging.getLogger(__name__)

_BATCH = 1000
# A job's files commit in one transaction, which must stay short.
MAX_JOB_FILES = 5000
_GLOBS = glob.GLOBSTAR | glob.MATCHBASE | glob.BRACE | glob.IGNORECASE | glob.DOTGLOB | glob.FORCEUNIX
# What copying programs call a file until it is whole, and where file servers keep previews and waste.
_PASSING = (".part", ".partial", ".filepart", ".crdownload", ".download", ".tmp", "~")
_HOUSEKEEPING = ("@eadir", "#recycle", "#snapshot", "$recycle.bin", "system volume information", "lost+found")


class StoppedError(Exception):
    """The coordinator is stopping."""


@dataclass(frozen=True)
class Scan:
    """`complain` is told why a location is passed over for now."""

    settings: Settings
    store: Store
    entry: IngestEntry
    held: watches.WatchLease
    is_output: IsOutput
    complain: Callable[[str], None]
    stop: threading.Event
    output_anchor: Anchor | None = None

    def run(self) -> bool:
        """Whether files were left only because they are so new. Raises OSError if the source is away."""
        # An object appears in S3 only when its upload is complete.
        settle = 0 if is_url(self.entry.source) else self.entry.settle_seconds
        files, ready, settling = self._files(), [], False
        while batch := list(itertools.islice(files, _BATCH)):
            waiting = watches.sight(self.store, self.held, {file.location: now for file, now in batch})
            writers, litter = OpenForWriting(), []
            for file, seen in batch:
                if (seconds := waiting.get(file.location)) is None:
                    continue
                self._check_stop()
                if self.is_output(file.real, file.seen_at):
                    litter.append(file.location)
                    continue
                if seconds < settle:
                    settling = True
                    continue
                try:
                    if litter_reason(file.location, self.settings):
                        litter.append(file.location)
                    elif is_url(file.location) or self._is_finished(file, seen, seconds, writers):
                        ready.append(Found(file.location, file.path, ""))
                except OSError as error:
                    self._unreadable(file, error)
            watches.ignore(self.store, self.held, litter)
            if len(ready) > MAX_JOB_FILES - _BATCH:
                self._take(ready)
        self._take(ready)
        return settling

    def _files(self) -> Iterator[tuple[TreeFile, Stamp]]:
        top = resolve(self.entry.source)
        included = _matcher(self.entry.include, default=True)
        excluded = _matcher(self.entry.exclude, default=False)
        ours = {resolve(place) for place in (self.entry.output, self.entry.move_to) if place}

        def give_up(location: str, error: OSError, seconds: float) -> bool:
            if location == top:
                raise _SourceAwayError(error)
            return False

        def enter(path: str, real: str) -> bool:
            self._check_stop()
            name = path.rpartition("/")[2].lower()
            return not (real in ours or name.startswith(".") or name in _HOUSEKEEPING or excluded(f"{path}/"))

        try:
            for file in Tree(self.settings, None, give_up, enter).files(top):
                self._check_stop()
                name = file.path.rpartition("/")[2].lower()
                if name.startswith((".", "~$")) or name.endswith(_PASSING) or excluded(file.path):
                    continue
                if isinstance(file, Found):
                    if file.error and name not in _HOUSEKEEPING:
                        self.complain(file.error)
                elif included(file.path):
                    try:
                        yield file, file.stamp or stamp(file.location, self.settings)
                    except OSError as error:
                        self._unreadable(file, error)
        except _SourceAwayError as away:
            raise away.args[0] from None

    def _is_finished(self, file: TreeFile, seen: Stamp, seconds: float, writers: OpenForWriting) -> bool:
        if file.location in writers:
            self.complain(f"{file.location} is still open for writing")
            return False
        if seconds < self.entry.incomplete_seconds and not is_whole(file.location):
            limit = self.entry.incomplete_seconds
            self.complain(f"{file.location} is cut short or damaged; it gets {limit:g} s to grow")
            return False
        return stamp(file.location, self.settings) == seen

    def _take(self, ready: list[Found]) -> None:
        if ready:
            request = checked(self.entry.request(self.settings.profile), self.settings)
            if self.output_anchor:
                request = request.model_copy(update={"output_anchor": self.output_anchor})
            job_id = watches.take(self.store, self.held, request, list(named(ready)))
            log.info(
                "Job %s takes %d file(s) from %s",
                job_id,
                len(ready),
                self.entry.source,
                extra={"job": job_id},
            )
            ready.clear()

    def _unreadable(self, file: TreeFile, error: OSError) -> None:
        self.complain(f"cannot read {file.location}: {reason(error)}")

    def _check_stop(self) -> None:
        if self.stop.is_set():
            raise StoppedError


class _SourceAwayError(Exception):
    """Carries an OSError past the tree, which would take it for one folder's trouble."""


def _matcher(patterns: tuple[str, ...], *, default: bool) -> Callable[[str], bool]:
    return glob.compile(patterns, flags=_GLOBS).match if patterns else lambda path: default
