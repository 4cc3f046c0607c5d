"""Write a document's outputs: drafts first, then its manifest line, then the files in place.

In that order a crash can only leave a listed file missing, which the next attempt supplies. It never
leaves a file that pagemill would have to take for somebody else's.
"""

import errno
import hashlib
import posixpath
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path, PurePath
from typing import Any, TypeVar

from pagemill import storage
from pagemill.db import members, results, revisions
from pagemill.db.database import Store
from pagemill.db.documents import Document, DocumentOutcome
from pagemill.db.missing_pages import MissingPages, missing_pages
from pagemill.document_structure import in_document
from pagemill.errors import DocumentError
from pagemill.export.commit import NameChangedError, commit
from pagemill.export.corrected_outputs import OutputRevisions, Rewrite
from pagemill.export.drafting import Drafting
from pagemill.export.drafts import Drafts
from pagemill.export.formats.context import ExportContext
from pagemill.export.manifest.base import Manifest
from pagemill.export.manifest.completeness import mark_unfinished
from pagemill.export.manifest.index import Entry
from pagemill.export.manifest.naming import (
    earlier_entry,
    place_outputs,
)
from pagemill.export.output_options import OutputOptions
from pagemill.folder_identity import FolderIdentity
from pagemill.request import MANIFEST_NAME, AcceptedRequest
from pagemill.results import EngineInfo, Page, Provenance
from pagemill.settings import Settings
from pagemill.storage.confinement import is_upload
from pagemill.storage.locations import parent
from pagemill.storage.sources import Snapshot, admitted, verified
from pagemill.volumes.files import VolumeFiles

T = TypeVar("T")

# Each refusal means that another writer got its line in, so this many take a crowd.
_MAX_TURNS = 200


class SourceAwayError(OSError):
    """An output needs the original, which cannot be read just now."""


def export_document(
    store: Store,
    settings: Settings,
    manifest: Manifest,
    document: Document,
    request: AcceptedRequest,
    *,
    password: str | None = None,
    outcome: DocumentOutcome | None = None,
    progress: Callable[[], None] = lambda: None,
    wait_for_source: Callable[[OSError], bool] = lambda error: False,
    has_written: bool = False,
    rewrite: Rewrite | None = None,
) -> DocumentOutcome:
    """Write the request's formats and the manifest line, and return the outcome that the line states.

    A format that cannot be made leaves the document `partial`; so does an original that cannot be read,
    unless `wait_for_source` asks for SourceAwayError. A document with nothing read gets a line alone.
    `has_written` says that the folder must already know the job, or else it is away.
    In a `rewrite`, a format that cannot be made keeps its earlier files and gives a warning.
    Raises OSError, or DocumentError if the outputs would lie outside the request's roots.
    """

    def stream(read: Callable[[], Iterator[T]]) -> Iterator[T]:
        for count, page in enumerate(read(), 1):
            if count % 16 == 0:
                progress()
            yield page

    opened: list[Snapshot] = []

    def source() -> Path:
        assert document.fingerprint is not None
        try:
            if not opened:
                opened.append(
                    verified(document.location, document.fingerprint, request.roots, settings, progress)
                )
        except OSError as error:
            raise unreadable(document.location, error) from None
        return opened[-1].path

    def confirm_source() -> None:
        used = opened[:1]
        opened.clear()
        try:
            for found in used:
                found.confirm()
        except OSError as error:
            raise unreadable(document.location, error) from None

    def unreadable(location: str, error: OSError) -> Exception:
        message = f"cannot read {location}: {error.strerror or error}"
        if wait_for_source(error):
            return SourceAwayError(error.errno, message)
        return DocumentError("source_unreadable", message)

    def admit(file: str) -> None:
        # A key in S3 may hold anything, such as what Windows takes for a drive or a way up.
        if PurePath(file).anchor or ".." in PurePath(file).parts:
            raise DocumentError(
                "not_allowed", f"{file} would lie outside the output folder. Rename the file."
            )
        admitted(manifest.location_of(file), request.roots, settings)

    admit(MANIFEST_NAME)
    manifest.on_progress = progress
    _open_folder(manifest, document.job_id, request.output_identity, has_written)
    if not has_written:
        mark_unfinished(manifest, request.sources[0], settings)
    finished = results.FinishedPages(store, document.id)
    pages = partial(stream, finished.pages)
    read = outcome or results.outcome_of(store, document)
    missing = missing_pages(store, document) if read.state == "partial" else MissingPages()
    volume = VolumeFiles(store, settings, document, request.roots, progress, unreadable)
    context = ExportContext(
        document,
        in_document(pages, partial(stream, finished.layouts)) if document.pages_total > 1 else pages,
        source,
        password=password,
        progress=progress,
        texts=partial(stream, finished.texts),
        missing=missing,
        reading=partial(revisions.reading, store, document.id),
        volume=volume if document.volume else None,
        # An upload is deleted with its job.
        folder=None
        if is_upload(document.location, settings)
        else parent(manifest.location_of(document.output_name)),
    )
    asked, recorded = OutputOptions.of(request, settings), rewrite.options if rewrite else {}
    written = OutputRevisions(document, revisions.current_revisions(store, document.id), rewrite)

    def choose_name() -> str:
        with manifest.locked():
            earlier = earlier_entry(manifest, settings, document)
            return place_outputs(manifest, document, earlier, {d.suffix: "" for d in drafts.made}).name

    with closing(Drafts(manifest.drafts)) as drafts:
        drafting = Drafting(
            context, lambda kind: asked.as_recorded(recorded.get(kind)), drafts, confirm_source, choose_name
        )
        drafting.draft(request.formats if read.state in ("done", "partial") else ())
        if drafts.made:
            admit(posixpath.dirname(document.output_name))
        digest = cache(lambda draft: _sha256(draft.path, progress))
        for _ in range(_MAX_TURNS):
            failed = {kind: f"{error.code}: {error.message}" for kind, error in drafting.errors.items()}
            outcome, outdated = read, []
            if rewrite:
                rewrite.errors = drafting.errors
                outdated = [
                    f"The {kind} output lacks the last corrections: {why}" for kind, why in failed.items()
                ]
                failed = {}
            if failed:
                code = read.error_code or next(iter(drafting.errors.values())).code
                reasons = [f"no {kind} output: {reason}" for kind, reason in failed.items()]
                outcome = DocumentOutcome("partial", "; ".join(filter(None, [read.error, *reasons])), code)
            entry = _describe(document, outcome, stream(finished.outcomes))
            warnings = list(dict.fromkeys([*document.input_warnings, *drafting.warnings, *outdated]))
            entry |= {"warnings": warnings, "failed_formats": failed}
            if document.volume:
                entry |= _describe_volume(store, document)
            if drafting.empty_formats:
                entry["empty_formats"] = drafting.empty_formats
            digests = {draft: digest(draft) for draft in drafts.made}
            try:
                _retrying(
                    partial(
                        commit,
                        manifest,
                        settings,
                        document,
                        entry,
                        digests,
                        drafting.outcomes,
                        has_written,
                        written,
                    )
                )
            except NameChangedError as changed:
                drafting.rename(changed.name)
            else:
                return replace(outcome, warnings=tuple(entry["warnings"]))
    raise OSError(errno.EBUSY, "other processes keep taking the outputs' name")


def finish_folder(
    manifest: Manifest, job_id: str, identity: FolderIdentity | None = None, has_written: bool = False
) -> None:
    """Leave one line per input, and no draft of an exporter that was killed."""
    _open_folder(manifest, job_id, identity, has_written)
    manifest.compact()
    manifest.sweep()


def _open_folder(manifest: Manifest, job_id: str, identity: FolderIdentity | None, has_written: bool) -> None:
    if not has_written:
        manifest.create(identity)
    # In S3 the drafts are elsewhere, and the check would cost requests.
    elif not (storage.is_url(manifest.folder) and manifest.index.knows_job(job_id)):
        with manifest.locked():
            manifest.require_job(job_id)


def note_move(manifest: Manifest, old: str, new: str) -> None:
    """An input has moved. It keeps its outputs, so the next file at the old location gets its own."""

    def attempt() -> bool:
        with manifest.locked():
            entry = manifest.entry(old)
            return entry is None or manifest.append(entry | {"location": new, "moved_from": old})

    _retrying(attempt)


def _retrying(attempt: Callable[[], bool]) -> None:
    if not any(attempt() for _ in range(_MAX_TURNS)):
        raise OSError(errno.EBUSY, "other processes keep writing to the manifest")


def _sha256(path: Path, progress: Callable[[], None]) -> str:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        if file.tell() > 1 << 20:
            progress()
    return digest


def _describe(document: Document, outcome: DocumentOutcome, pages: Iterator[Page]) -> Entry:
    outcomes = []
    engines: dict[tuple[EngineInfo, Provenance | None], None] = {}
    for page in pages:
        outcomes.append(
            {
                "number": page.number,
                "status": page.status,
                "flags": page.flags,
                "error": page.error,
                "error_code": page.error_code,
            }
        )
        if page.engine:
            engines[page.engine, page.provenance] = None
    return {
        "schema": 1,
        "path": document.path,
        "status": outcome.state,
        "error": outcome.error,
        "error_code": outcome.error_code,
        "skip_reason": document.skip_reason,
        "location": document.location,
        "sha256": document.fingerprint and document.fingerprint.sha256,
        "bytes": document.fingerprint and document.fingerprint.size,
        "job": document.job_id,
        "pages_total": document.pages_total,
        "pages": outcomes,
        "engines": [_describe_engine(*engine) for engine in engines],
    }


def _describe_volume(store: Store, document: Document) -> Entry:
    listed = [
        {
            "name": member.name,
            "sha256": member.sha256,
            "bytes": member.size,
            "first_page": member.first_page,
            "pages": member.page_count,
            "error_code": member.error_code,
        }
        for member in members.listing(store, document.id)
    ]
    sidecars = members.delivery(store, document.id).sidecars
    return {"volume": document.volume, "members": listed, "sidecars": sidecars}


def _describe_engine(engine: EngineInfo, provenance: Provenance | None) -> dict[str, Any]:
    return asdict(engine) | (provenance.to_json() | {"checksum": provenance.id} if provenance else {})
