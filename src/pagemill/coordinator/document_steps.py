"""Leased work on documents: inspecting new ones and exporting read ones."""

import errno
import logging
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, Self, TypeVar

from pagemill.db import document_leases, members, replacements
from pagemill.db.database import Store
from pagemill.db.document_leases import DocumentLease, Inspection
from pagemill.db.documents import DocumentOutcome
from pagemill.db.pages import MAX_FAULTS
from pagemill.db.results import outcomes_of
from pagemill.errors import DocumentError
from pagemill.export.calls import ExportDocument, FindReplacements
from pagemill.export.manifest.base import OutputAwayError
from pagemill.export.writer import SourceAwayError
from pagemill.processes.sandbox import ChildFailedError, Sandbox, SandboxClosedError
from pagemill.processes.targets import Target
from pagemill.settings import Settings
from pagemill.storage import retries

log = logging.getLogger(__name__)
T = TypeVar("T")

# Small files share a transaction, but a batch ends after a moment so that urgent jobs get their turn.
_BATCH = 32
_BATCH_SECONDS = 0.25
# While one job's documents trickle in, they get this long to gather, and longer if several came at once.
_GATHER_SECONDS, _LONG_GATHER_SECONDS = 0.1, 0.25
# A clerk that has had no rest for this long gets help, unless its batches are quick.
_OVERWORKED_SECONDS, _QUICK_SECONDS = 1, 0.1
# What no amount of waiting mends. A full or absent disk is waited for without limit.
_LASTING = (
    errno.ENAMETOOLONG,
    errno.ENOTDIR,
    errno.EISDIR,
    errno.EEXIST,
    errno.EINVAL,
    errno.EILSEQ,
)


class DocumentSteps:
    """One thread's worth: a child process, and the leases that the coordinator renews for it.

    One that `helps` another takes no work, and so has no process, until that one is first overworked.
    """

    def __init__(self, settings: Settings, store: Store, target: Target, helps: Self | None = None) -> None:
        self.held: Sequence[DocumentLease] = ()
        self.process = Sandbox(target, settings)
        self._settings = settings
        self._store = store
        self._last_logged = ""
        self._last_job = ""
        self._helps = helps
        self._busy_since = math.inf

    def inspect_some(self) -> float | None:
        """The seconds to rest, or None when there was nothing to do."""
        if not (leases := self._lease("new")):
            return None
        return self._batch(leases, self._inspect, partial(document_leases.record_inspections, self._store))

    def export_some(self) -> float | None:
        if not (leases := self._lease("read")):
            return None
        read = outcomes_of(self._store, [held.document for held in leases])
        record = partial(document_leases.record_exports, self._store)
        return self._batch(leases, lambda held: self._export(held, read[held.id]), record)

    def _lease(self, state: Literal["new", "read"]) -> list[DocumentLease]:
        now = time.monotonic()
        if self._helps and now < self._helps._busy_since + _OVERWORKED_SECONDS:
            return []
        self._helps = None
        leases = document_leases.lease(self._store, state, _BATCH, self._settings.lease_seconds)
        self._busy_since = min(self._busy_since, now) if leases else math.inf
        return leases

    def _batch(
        self,
        leases: Sequence[DocumentLease],
        work: Callable[[DocumentLease], T | None],
        record: Callable[[list[tuple[DocumentLease, T]]], None],
    ) -> float:
        self.held, left = leases, list(leases)
        done: list[tuple[DocumentLease, T]] = []
        began = time.monotonic()
        try:
            try:
                while left and time.monotonic() < began + _BATCH_SECONDS:
                    if (outcome := work(left[0])) is not None:
                        done.append((left[0], outcome))
                    del left[0]
            except SandboxClosedError:
                pass
            record(done)
            document_leases.put_back(self._store, left)
        finally:
            self.held = ()
        last_job, self._last_job = self._last_job, leases[0].document.job_id
        seconds = time.monotonic() - began
        has_more = left or len(leases) == _BATCH or last_job != self._last_job
        if not has_more or seconds < _QUICK_SECONDS:
            self._busy_since = math.inf
        return 0 if has_more else (_LONG_GATHER_SECONDS if leases[1:] else _GATHER_SECONDS) - seconds

    def _inspect(self, held: DocumentLease) -> Inspection | None:
        path = held.document.location
        call = (held, members.delivery(self._store, held.id)) if held.document.volume else held
        try:
            inspection: Inspection = self.process.call(call)
        except ChildFailedError as error:
            message = self._charge(held, error)
            return Inspection(None, error=message, error_code=error.code) if message else None
        except OSError as error:
            message = f"source_unreadable: cannot read {path}: {error.strerror or error}"
            if held.blocked_seconds >= retries.patience(path, error, self._settings):
                return Inspection(None, error=message, error_code="source_unreadable")
            self._wait(held, message)
            return None
        return inspection

    def _export(self, held: DocumentLease, read: DocumentOutcome) -> DocumentOutcome | None:
        if self._reads_again(held):
            return None
        outcome = self._write(held, read)
        # A scan that is replaced during the export fails the formats that show it.
        return None if outcome and outcome.state == "partial" and self._reads_again(held) else outcome

    def _reads_again(self, held: DocumentLease) -> bool:
        """Whether members of a volume have been replaced, whose pages are now queued."""
        if not (held.document.volume and held.document.pages_total):
            return False
        try:
            replaced = self.process.call(FindReplacements(held.document, held.request))
        except ChildFailedError as error:
            log.warning("Cannot look for replaced scans in %s: %s", held.document.path, error.message)
            return False
        if replaced:
            replacements.read_again(self._store, held, replaced)
        return bool(replaced)

    def _write(self, held: DocumentLease, outcome: DocumentOutcome) -> DocumentOutcome | None:
        if held.request.output is None:
            return outcome
        call = ExportDocument(
            held.document, held.request, outcome, held.job_has_written, held.password, held.blocked_seconds
        )
        try:
            written: DocumentOutcome = self.process.call(call)
            return written
        except DocumentError as error:
            code, message = error.code, f"{error.code}: {error.message}"
        except ChildFailedError as error:
            code, message = error.code, self._charge(held, error)
            if not message:
                return None
        except OutputAwayError as error:
            self._wait(held, error.advice(held.request.output, held.document.job_id, held.job_has_written))
            return None
        except SourceAwayError as error:
            self._wait(held, f"source_unreadable: {error.strerror}")
            return None
        except OSError as error:
            code = "output_unwritable"
            message = f"{code}: cannot write to {held.request.output}: {error.strerror or error}"
            is_refused = retries.is_final_refusal(error, held.blocked_seconds, self._settings)
            if error.errno not in _LASTING and not is_refused:
                self._wait(held, message)
                return None
        # The outputs cannot be made, but the manifest must still account for the input.
        failure = DocumentOutcome("failed", message, code)
        try:
            self.process.call(replace(call, outcome=failure))
        except (ChildFailedError, DocumentError, OSError) as error:
            log.warning("Cannot note %s in the manifest: %s", held.document.path, error)
        return failure

    def _charge(self, held: DocumentLease, error: ChildFailedError) -> str:
        """The document's final error, or "" if it gets another attempt."""
        if held.faults + 1 >= MAX_FAULTS:
            return f"set aside after {MAX_FAULTS} attempts: {error.code}: {error.message}"
        document_leases.release(self._store, held, delay=1, fault=True)
        return ""

    def _wait(self, held: DocumentLease, message: str) -> None:
        if not held.blocked_seconds and message != self._last_logged:
            self._last_logged = message
            log.info("Will try again: %s", message, extra={"job": held.document.job_id})
        document_leases.release(
            self._store, held, delay=retries.retry_delay(held.blocked_seconds), blocked_by=message
        )


def team(settings: Settings, store: Store, target: Target, count: int) -> list[DocumentSteps]:
    """Each helps the one before it."""
    clerks = [DocumentSteps(settings, store, target)]
    while len(clerks) < count:
        clerks.append(DocumentSteps(settings, store, target, helps=clerks[-1]))
    return clerks
