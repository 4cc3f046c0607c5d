"""Export a job again, in other formats or to another folder, from its stored results."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import NoReturn

from pagemill.db import documents, exports, results
from pagemill.db.database import Store
from pagemill.db.documents import Document
from pagemill.db.jobs import Job
from pagemill.db.missing_pages import missing_pages
from pagemill.errors import DocumentError, PagemillError, StoreUnavailableError
from pagemill.export.manifest import open_manifest
from pagemill.export.manifest.completeness import mark_finished
from pagemill.export.writer import DocumentOutcome, export_document, finish_folder
from pagemill.folder_identity import FolderIdentity
from pagemill.processes import targets
from pagemill.processes.child import Parent
from pagemill.processes.sandbox import ChildFailedError, Progress, Sandbox, answer_calls
from pagemill.request import AcceptedRequest
from pagemill.settings import Settings
from pagemill.storage.checks import reason

_LISTED = 256


@dataclass(frozen=True)
class ReexportResult:
    """`outcome` is None for a document that is still being read, of which nothing is written."""

    path: str
    outcome: DocumentOutcome | None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Export:
    document: Document
    request: AcceptedRequest
    outcome: DocumentOutcome | None
    has_written: bool
    password: str | None = field(repr=False)


@dataclass(frozen=True)
class _Finish:
    folder: str
    job_id: str
    identity: FolderIdentity | None
    has_written: bool
    # The job's first source, if every one of its files has a line now.
    finished_source: str | None


def export_job(
    store: Store, settings: Settings, job: Job, request: AcceptedRequest, password: str | None
) -> Iterator[ReexportResult]:
    """Write each document as `request` says, in a child process, so that one bad file fails alone."""
    assert request.output is not None
    has_written = False
    with closing(Sandbox(targets.REEXPORTER, settings)) as child:
        try:
            for document in _documents(store, job.id):
                is_unread = document.state in ("new", "reading")
                if is_unread and not job.is_final:
                    yield ReexportResult(document.path, None)
                    continue
                outcome = _cut_short(store, document) if is_unread else None
                key = password or (None if job.is_final else exports.find(store, document.id).password)
                try:
                    yield child.call(_Export(document, request, outcome, has_written, key))
                    has_written = True
                except (ChildFailedError, DocumentError) as error:
                    failure = DocumentOutcome("failed", f"no outputs: {error.message}")
                    with suppress(ChildFailedError, DocumentError):
                        child.call(_Export(document, request, failure, has_written, None))
                    yield ReexportResult(document.path, failure)
            source = request.sources[0] if job.is_final and job.walked else None
            child.call(_Finish(request.output, job.id, request.output_identity, has_written, source))
        except OSError as error:
            raise PagemillError(
                f"Cannot write to {request.output}: {reason(error)}. Mend that, and export again."
            ) from None


def _documents(store: Store, job_id: str) -> Iterator[Document]:
    after = 0
    while listed := documents.listing(store, job_id, after=after, limit=_LISTED):
        yield from listed
        after = listed[-1].id


def _cut_short(store: Store, document: Document) -> DocumentOutcome:
    has_pages = next(results.finished_pages(store, document.id), None) is not None
    error = "the job was cancelled before this file was read"
    if not has_pages:
        return DocumentOutcome("failed", f"{error}, so it has no outputs")
    return DocumentOutcome("partial", f"{error} in full. {missing_pages(store, document).describe()}")


def serve(parent: Parent, settings: Settings) -> NoReturn:
    store = Store.open(settings)
    manifests = cache(lambda folder: open_manifest(folder, settings))

    def handle(call: _Export | _Finish) -> ReexportResult | None:
        if isinstance(call, _Finish):
            finish_folder(manifests(call.folder), call.job_id, call.identity, call.has_written)
            if call.finished_source is not None:
                mark_finished(manifests(call.folder), call.finished_source, settings)
            manifests(call.folder).close()
            return None
        manifest = manifests(call.request.output)
        outcome = export_document(
            store,
            settings,
            manifest,
            call.document,
            call.request,
            password=call.password,
            outcome=call.outcome,
            progress=lambda: parent.send(Progress()),
            has_written=call.has_written,
        )
        return ReexportResult(call.document.path, outcome, outcome.warnings)

    answer_calls(parent, handle, StoreUnavailableError)
