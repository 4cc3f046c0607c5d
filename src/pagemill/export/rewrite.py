"""Bring a document's corrections to the outputs that a folder has of it. This runs in the export process."""

from collections.abc import Callable
from dataclasses import replace

from pagemill.db import exports, revisions
from pagemill.db.database import Store
from pagemill.db.documents import Document, DocumentOutcome
from pagemill.db.review import page_numbers
from pagemill.export.calls import RewriteOutputs, Rewritten
from pagemill.export.corrected_outputs import Rewrite
from pagemill.export.formats import FORMATS
from pagemill.export.manifest.base import Manifest
from pagemill.export.manifest.index import Entry
from pagemill.export.writer import export_document
from pagemill.request import MANIFEST_NAME
from pagemill.settings import Settings
from pagemill.storage.sources import admitted

# A correction that arrives meanwhile brings on another turn.
_TURNS = 3


def rewrite_outputs(
    store: Store, settings: Settings, manifest: Manifest, call: RewriteOutputs, progress: Callable[[], None]
) -> Rewritten:
    """Raises OSError, or DocumentError if the folder lies outside the call's roots."""
    stored = exports.find(store, call.document_id)
    admitted(manifest.location_of(MANIFEST_NAME), call.roots, settings)
    with manifest.locked():
        manifest.require_job(stored.document.job_id)
        entry = _own_entry(manifest, stored.document)
    if entry is None or not entry["outputs"]:
        return _refused(f"{manifest.folder} lists no outputs of this file as the job read it")
    is_own = entry.get("job") == stored.document.job_id
    if not is_own and {p.get("number") for p in entry["pages"]} - set(page_numbers(store, call.document_id)):
        return _refused(f"the outputs are now those of job {entry.get('job')}, which read more pages")

    listed = {*(output.get("format") for output in entry["outputs"]), *entry.get("empty_formats", ())}
    formats = tuple(format for format in FORMATS if format in listed)
    request = stored.request.model_copy(
        update={"output": call.folder, "formats": formats, "roots": call.roots}
    )
    options = {str(o.get("format")): o["options"] for o in entry["outputs"] if "options" in o}
    outcome = None
    if is_own and entry.get("status") == "partial":
        outcome = DocumentOutcome("partial", entry.get("error"), entry.get("error_code"))
    for _ in range(_TURNS):
        before, rewrite = revisions.current_revisions(store, call.document_id), Rewrite(call.taken, options)
        written = export_document(
            store,
            settings,
            manifest,
            replace(stored.document, location=entry["location"]),
            request,
            password=call.password or stored.password,
            outcome=outcome,
            progress=progress,
            has_written=True,
            rewrite=rewrite,
        )
        if revisions.current_revisions(store, call.document_id) == before:
            break
    manifest.compact()
    codes = {error.code for error in rewrite.errors.values()}
    return Rewritten(written.warnings, is_complete=not codes, is_source_away="source_unreadable" in codes)


def _refused(reason: str) -> Rewritten:
    advice = "Export the job to another folder."
    return Rewritten((f"The corrections were not written, as {reason}. {advice}",), is_complete=False)


def _own_entry(manifest: Manifest, document: Document) -> Entry | None:
    """The original may have moved since, and another may have taken its place."""
    sha256 = document.fingerprint.sha256 if document.fingerprint else None
    for location in (document.location, *reversed(manifest.index.copies(document.path, sha256))):
        if (entry := manifest.entry(location)) and entry.get("sha256") == sha256:
            jobs = entry.get("job"), *entry.get("earlier_jobs", ()), *(o.get("job") for o in entry["outputs"])
            if document.job_id in jobs:
                return entry
    return None
