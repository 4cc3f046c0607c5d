"""Export a job again, in other formats or to another folder, from its stored results."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import NoReturn

from pagemill.anchors import Anchor
from pagemill.errors import DocumentError, PagemillError, StoreUnavailableError
from pagemill.export.completeness import mark_finished
from pagemill.export.writer import Fate, export_document, finish_folder, open_manifest
from pagemill.processes.child import Parent
from pagemill.processes.sandbox import CasualtyError, Progress, Sandbox, answer_calls
from pagemill.request import AcceptedRequest
from pagemill.settings import Settings
from pagemill.storage.checks import reason
from pagemill.store import documents, exports, results
from pagemill.store.database import Store
from pagemill.store.documents import Document
from pagemill.store.jobs import Job
from pagemill.store.missing_pages import missing_pages

_LISTED = 256


@dataclass(frozen=True)
class Outcome:
    """`fate` is None for a document that is still being read, of which nothing is written."""

    path: str
    fate: Fate | None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Export:
    document: Document
    request: AcceptedRequest
    fate: Fate | None
    has_written: bool
    password: str | None = field(repr=False)


@dataclass(frozen=True)
class _Finish:
    folder: str
    job_id: str
    anchor: Anchor | None
    has_written: bool
    # The job's first source, if every one of its files has a line now.
    finished_source: str | None


def export_job(
    store: Store, settings: Settings, job: Job, request: AcceptedRequest, password: str | None
) -> Iterator[Outcome]:
    """Write each document as `request` says, in a child process, so that one bad file fails alone."""
    assert request.output is not None
    has_written = False
    with closing(Sandbox("pagemill.export.later:serve", settings)) as child:
        try:
            for document in _documents(store, job.id):
                is_unread = document.state in ("new", "reading")
                if is_unread and not job.is_final:
                    yield Outcome(document.path, None)
                    continue
                fate = _cut_short(store, document) if is_unread else None
                key = password or (None if job.is_final else exports.find(store, document.id).password)
                try:
                    yield child.call(_Export(document, request, fate, has_written, key))
                    has_written = True
                except (CasualtyError, DocumentError) as error:
                    failure = Fate("failed", f"no outputs: {error.message}")
                    with suppress(CasualtyError, DocumentError):
                        child.call(_Export(document, request, failure, has_written, None))
                    yield Outcome(document.path, failure)
            source = request.sources[0] if job.is_final and job.walked else None
            child.call(_Finish(request.output, job.id, request.output_anchor, has_written, source))
        except OSError as error:
            raise PagemillError(
                f"Cannot write to {request.output}: {reason(error)}. Mend that, and export again."
            ) from None


def _documents(store: Store, job_id: str) -> Iterator[Document]:
    after = 0
    while listed := documents.listing(store, job_id, after=after, limit=_LISTED):
        yield from listed
        after = listed[-1].id


def _cut_short(store: Store, document: Document) -> Fate:
    has_pages = next(results.finished_pages(store, document.id), None) is not None
    error = "the job was cancelled before this file was read"
    if not has_pages:
        return Fate("failed", f"{error}, so it has no outputs")
    return Fate("partial", f"{error} in full. {missing_pages(store, document).describe()}")


def serve(parent: Parent, settings: Settings) -> NoReturn:
    store = Store.open(settings)
    manifests = cache(lambda folder: open_manifest(folder, settings))

    def handle(call: _Export | _Finish) -> Outcome | None:
        if isinstance(call, _Finish):
            finish_folder(manifests(call.folder), call.job_id, call.anchor, call.has_written)
            if call.finished_source is not None:
                mark_finished(manifests(call.folder), call.finished_source, settings)
            manifests(call.folder).close()
            return None
        manifest = manifests(call.request.output)
        fate = export_document(
            store,
            settings,
            manifest,
            call.document,
            call.request,
            password=call.password,
            fate=call.fate,
            progress=lambda: parent.send(Progress()),
            has_written=call.has_written,
        )
        return Outcome(call.document.path, fate, fate.warnings)

    answer_calls(parent, handle, StoreUnavailableError)
