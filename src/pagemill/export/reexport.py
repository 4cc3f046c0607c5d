"""Export a job again, in other formats or to another folder, from its stored results."""

from collections.abc import Iterator
from contextlib import closing, suppress

from pagemill.db import documents, exports, results
from pagemill.db.database import Store
from pagemill.db.documents import Document, DocumentOutcome
from pagemill.db.jobs import Job
from pagemill.db.missing_pages import missing_pages
from pagemill.errors import DocumentError, PagemillError
from pagemill.export.calls import ExportDocument, FinishFolder
from pagemill.processes import targets
from pagemill.processes.sandbox import ChildFailedError, Sandbox
from pagemill.request import AcceptedRequest
from pagemill.settings import Settings
from pagemill.storage.checks import reason

_LISTED = 256


def export_job(
    store: Store, settings: Settings, job: Job, request: AcceptedRequest, password: str | None
) -> Iterator[tuple[str, DocumentOutcome | None]]:
    """Write each document as `request` says. Yields its path and outcome: None if it is still being read."""
    assert request.output is not None
    has_written = False
    with closing(Sandbox(targets.EXPORTER, settings)) as child:
        try:
            for document in _documents(store, job.id):
                is_unread = document.state in ("new", "reading")
                if is_unread and not job.is_final:
                    yield document.path, None
                    continue
                outcome = _cut_short(store, document) if is_unread else None
                key = password or (None if job.is_final else exports.find(store, document.id).password)
                try:
                    outcome = child.call(ExportDocument(document, request, outcome, has_written, key))
                    has_written = True
                except (ChildFailedError, DocumentError) as error:
                    outcome = DocumentOutcome("failed", f"no outputs: {error.message}", error.code)
                    with suppress(ChildFailedError, DocumentError):
                        child.call(ExportDocument(document, request, outcome, has_written))
                yield document.path, outcome
            source = request.sources[0] if job.is_final and job.walked else None
            child.call(
                FinishFolder(request.output, job.id, None, request.output_identity, has_written, source)
            )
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
        return DocumentOutcome("failed", f"{error}, so it has no outputs", "cancelled")
    return DocumentOutcome(
        "partial", f"{error} in full. {missing_pages(store, document).describe()}", "cancelled"
    )
