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
from pagemill.db import results
from pagemill.db.database import Store
from pagemill.db.documents import Document, DocumentOutcome
from pagemill.db.missing_pages import MissingPages, missing_pages
from pagemill.document_structure import in_document
from pagemill.errors import DocumentError, shorten
from pagemill.export.drafting import Drafting, FormatOutcome
from pagemill.export.drafts import Draft, Drafts
from pagemill.export.formats import FORMATS
from pagemill.export.formats.context import ExportContext
from pagemill.export.manifest.base import Manifest
from pagemill.export.manifest.completeness import mark_unfinished
from pagemill.export.manifest.index import Entry
from pagemill.export.manifest.naming import (
    Placement,
    earlier_entry,
    find_surplus,
    keep_figures,
    place_outputs,
)
from pagemill.folder_identity import FolderIdentity
from pagemill.nouns import plural
from pagemill.request import MANIFEST_NAME, AcceptedRequest
from pagemill.results import EngineInfo, Page, Provenance
from pagemill.settings import Settings
from pagemill.storage.files import remove
from pagemill.storage.sources import Snapshot, admitted, verified

T = TypeVar("T")

# Each refusal means that another writer got its line in, so this many take a crowd.
_MAX_TURNS = 200
_EARLIER_JOBS = 16


class SourceAwayError(OSError):
    """An output needs the original, which cannot be read just now."""


class _NameChangedError(Exception):
    """The name that drafts use in their links is not the one that the outputs can have."""

    def __init__(self, name: str) -> None:
        self.name = name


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
) -> DocumentOutcome:
    """Write the request's formats and the manifest line, and return the outcome that the line states.

    A format that cannot be made leaves the document `partial`; so does an original that cannot be read,
    unless `wait_for_source` asks for SourceAwayError. A document with nothing read gets a line alone.
    `has_written` says that the folder must already know the job, or else it is away.
    Raises OSError, or DocumentError if the outputs would lie outside the request's roots.
    """

    def stream(read: Callable[[Store, int], Iterator[T]]) -> Iterator[T]:
        for count, page in enumerate(read(store, document.id), 1):
            if count % 16 == 0:
                progress()
            yield page

    opened: list[Snapshot] = []

    def source() -> Path:
        assert document.fingerprint is not None
        try:
            opened.append(
                verified(document.location, document.fingerprint, request.roots, settings, progress)
            )
        except OSError as error:
            raise unreadable(error) from None
        return opened[-1].path

    def confirm_source() -> None:
        used = opened[:1]
        opened.clear()
        try:
            for found in used:
                found.confirm()
        except OSError as error:
            raise unreadable(error) from None

    def unreadable(error: OSError) -> Exception:
        message = f"cannot read {document.location}: {error.strerror or error}"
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
    pages, texts = (lambda: stream(results.finished_pages)), (lambda: stream(results.line_texts))
    read = outcome or results.outcome_of(store, document)
    missing = missing_pages(store, document) if read.state == "partial" else MissingPages()
    context = ExportContext(
        document,
        in_document(pages) if document.pages_total > 1 else pages,
        source,
        rotate_pages=request.rotate_pages,
        password=password,
        progress=progress,
        texts=texts,
        missing=missing,
    )

    def choose_name() -> str:
        with manifest.locked():
            earlier = earlier_entry(manifest, settings, document)
            return place_outputs(manifest, document, earlier, {d.suffix: "" for d in drafts.made}).name

    with closing(Drafts(manifest.drafts)) as drafts:
        drafting = Drafting(context, drafts, confirm_source, choose_name)
        drafting.draft(request.formats if read.state in ("done", "partial") else ())
        if drafts.made:
            admit(posixpath.dirname(document.output_name))
        digest = cache(lambda draft: _sha256(draft.path, progress))
        for _ in range(_MAX_TURNS):
            failed = {kind: f"{error.code}: {error.message}" for kind, error in drafting.errors.items()}
            outcome = read
            if failed:
                code = read.error_code or next(iter(drafting.errors.values())).code
                reasons = [f"no {kind} output: {reason}" for kind, reason in failed.items()]
                outcome = DocumentOutcome("partial", "; ".join(filter(None, [read.error, *reasons])), code)
            entry = _describe(document, outcome, stream(results.page_outcomes))
            warnings = list(dict.fromkeys([*document.input_warnings, *drafting.warnings]))
            entry |= {"warnings": warnings, "failed_formats": failed}
            if drafting.empty_formats:
                entry["empty_formats"] = drafting.empty_formats
            digests = {draft: digest(draft) for draft in drafts.made}
            try:
                _retrying(
                    partial(
                        _commit, manifest, settings, document, entry, digests, drafting.outcomes, has_written
                    )
                )
            except _NameChangedError as changed:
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


def _commit(
    manifest: Manifest,
    settings: Settings,
    document: Document,
    entry: Entry,
    digests: dict[Draft, str],
    formats: dict[str, FormatOutcome],
    has_written: bool,
) -> bool:
    """Once the line is in, `entry` has its warnings."""
    with manifest.locked():
        if has_written:
            manifest.require_job(document.job_id)
        earlier = earlier_entry(manifest, settings, document)
        line = entry | _inherited(manifest, document, earlier)
        placement = Placement("")
        if digests or (line["name"] and "empty_formats" in line):
            placement = _place(manifest, document, earlier, digests, formats)
            manifest.prepare(placement.name)
            line |= _with_outputs(line, placement, digests, formats)
            line["warnings"] += _losses(earlier, line) if earlier else []
        # Before the line that drops them, so that a crash leaves none of them unlisted.
        for file in placement.surplus:
            remove(manifest.location_of(file), settings)
        if not manifest.append(line):
            return False
        entry["warnings"] = line["warnings"]
        for file, name in (placement.edited | placement.with_figures).items():
            manifest.set_aside(file, name)
        # In S3 that made a copy, and a table that is no more has no successor to replace it.
        for file in placement.edited.keys() - {placement.name + draft.suffix for draft in digests}:
            remove(manifest.location_of(file), settings)
        for draft in digests:
            manifest.place(draft.path, placement.name + draft.suffix)
    return not (digests and manifest.overtaken(line))


def _place(
    manifest: Manifest,
    document: Document,
    earlier: Entry | None,
    digests: dict[Draft, str],
    formats: dict[str, FormatOutcome],
) -> Placement:
    by_suffix = {draft.suffix: digest for draft, digest in digests.items()}
    placement = place_outputs(manifest, document, earlier, by_suffix)
    if any(outcome.linked_name not in (None, placement.name) for outcome in formats.values()):
        raise _NameChangedError(placement.name)
    if earlier:
        whole = [kind for kind, outcome in formats.items() if not (outcome.error or outcome.lacks_figures)]
        find_surplus(manifest, placement, earlier, whole, by_suffix)
        lacking = (FORMATS[kind].suffix for kind, outcome in formats.items() if outcome.lacks_figures)
        keep_figures(manifest, placement, earlier, lacking)
    return placement


def _inherited(manifest: Manifest, document: Document, earlier: Entry | None) -> Entry:
    """What a line takes over from the one that it supersedes."""
    if earlier is None:
        return {"name": None, "outputs": []}
    jobs = dict.fromkeys([*earlier.get("earlier_jobs", ()), earlier.get("job")])
    optional = {
        "moved_from": earlier["location"] != document.location and earlier["location"],
        "earlier_jobs": [job for job in jobs if job and job != document.job_id][-_EARLIER_JOBS:],
        "edited": [kept for kept in earlier.get("edited", ()) if manifest.holds(kept["path"])],
    }
    return {"name": earlier["name"], "outputs": earlier["outputs"]} | {k: v for k, v in optional.items() if v}


def _with_outputs(
    line: Entry, placement: Placement, digests: dict[Draft, str], formats: dict[str, FormatOutcome]
) -> Entry:
    name = placement.name
    not_ours = {*placement.foreign, *placement.left_edited, *placement.edited, *placement.surplus}
    outputs = {output["path"]: output for output in line["outputs"] if output["path"] not in not_ours}
    for draft, digest in digests.items():
        path = name + draft.suffix
        outputs[path] = {"path": path, "format": draft.format, "sha256": digest, "job": line["job"]}
        if placement.replaced.get(path, digest) != digest:
            outputs[path]["replaces"] = placement.replaced[path]
        if formats[draft.format].lacks_figures:
            outputs[path]["lacks_figures"] = True
    warnings = [
        *line["warnings"],
        *(
            f"{file} had been edited. The edited file is kept as {to}."
            for file, to in placement.edited.items()
        ),
        *(
            f"{file} is now an input or another program's file, and is left alone. The outputs are {name}.*."
            for file in placement.foreign
        ),
        *(f"{file} had been edited, and is left alone." for file in placement.left_edited),
        *(f"The earlier {file} is kept as {to}." for file, to in placement.with_figures.items()),
    ]
    if placement.surplus:
        files = shorten(", ".join(placement.surplus), 300)
        warnings.append(
            f"These showed tables or figures that the result no longer has, and are removed: {files}."
        )
    changes = {"name": name, "outputs": list(outputs.values()), "warnings": list(dict.fromkeys(warnings))}
    edited = placement.edited | placement.with_figures | {file: file for file in placement.left_edited}
    if kept := [{"path": to, "output": file} for file, to in edited.items()]:
        changes["edited"] = [*line.get("edited", ()), *kept]
    return changes


def _losses(earlier: Entry, line: Entry) -> Iterator[str]:
    """Warnings about earlier outputs that had more pages, or that no longer describe the input."""

    def with_text(entry: Entry) -> set[int]:
        return {page.get("number") for page in entry.get("pages", ()) if page.get("status") != "failed"}

    if earlier.get("sha256") == line["sha256"]:
        if lost := with_text(earlier) - with_text(line):
            pages = plural(len(lost), "page")
            yield f"The outputs lack {pages} that those of job {earlier.get('job')} had."
    elif stale := [output["path"] for output in line["outputs"] if output.get("job") != line["job"]]:
        yield f"The input has changed since these were made: {shorten(', '.join(stale), 300)}."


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


def _describe_engine(engine: EngineInfo, provenance: Provenance | None) -> dict[str, Any]:
    return asdict(engine) | (provenance.to_json() | {"checksum": provenance.id} if provenance else {})
