"""Write a document's outputs: drafts first, then its manifest line, then the files in place.

In that order a crash can only leave a listed file missing, which the next attempt supplies. It never
leaves a file that pagemill would have to take for somebody else's.
"""

import errno
import hashlib
import posixpath
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import Any, TypeVar

from pagemill import storage
from pagemill.errors import DocumentError
from pagemill.export.drafts import Draft, Drafts, sweep
from pagemill.export.formats import WRITERS, Subject
from pagemill.export.manifest import Entry, Manifest
from pagemill.export.manifest_bucket import BucketManifest
from pagemill.export.manifest_folder import FolderManifest
from pagemill.export.naming import choose_name, earlier_entry
from pagemill.profiles import PIPELINE_VERSION, PROFILES
from pagemill.request import MANIFEST_NAME, AcceptedRequest
from pagemill.results import EngineInfo, Page
from pagemill.settings import Settings
from pagemill.storage.sources import admitted
from pagemill.store import results
from pagemill.store.database import Store
from pagemill.store.documents import Document, FinalState

T = TypeVar("T")

# Each refusal means that another writer got its line in, so this many take a crowd.
_MAX_TURNS = 200


@dataclass(frozen=True)
class Fate:
    state: FinalState
    error: str | None


class SourceAwayError(OSError):
    """An output needs the original, which cannot be read just now."""


def open_manifest(folder: str, settings: Settings) -> Manifest:
    """`folder` is a resolved location. Nothing is read or created yet."""
    return BucketManifest(folder, settings) if storage.is_url(folder) else FolderManifest(folder)


def fate_of(store: Store, document: Document) -> Fate:
    """How reading a document ended, once none of its pages is open."""
    if document.skip_reason:
        return Fate("skipped", None)
    if not document.pages_total:
        return Fate("failed", document.error)
    failed, first_error = results.failures(store, document.id)
    if not failed:
        return Fate("done", None)
    error = first_error if failed == 1 else f"{failed} pages failed; {first_error}"
    return Fate("failed" if failed == document.pages_total else "partial", error)


def export_document(
    store: Store,
    settings: Settings,
    manifest: Manifest,
    document: Document,
    request: AcceptedRequest,
    *,
    password: str | None = None,
    fate: Fate | None = None,
    progress: Callable[[], None] = lambda: None,
    wait_for_source: Callable[[OSError], bool] = lambda error: False,
) -> Fate:
    """Write the request's formats and the manifest line, and return the fate that the line states.

    A format that cannot be made leaves the document `partial`; so does an original that cannot be read,
    unless `wait_for_source` asks for SourceAwayError. A document with nothing read gets a line alone.
    Raises OSError, or DocumentError if the outputs would lie outside the request's roots.
    """

    def stream(read: Callable[[Store, int], Iterator[T]]) -> Iterator[T]:
        for count, page in enumerate(read(store, document.id), 1):
            if count % 16 == 0:
                progress()
            yield page

    def source() -> Path:
        assert document.fingerprint is not None
        try:
            return storage.local_source(
                document.location, document.fingerprint, request.roots, settings, progress
            )
        except OSError as error:
            message = f"cannot read {document.location}: {error.strerror or error}"
            if wait_for_source(error):
                raise SourceAwayError(error.errno, message) from None
            raise DocumentError("source_unreadable", message) from None

    def admit(file: str) -> None:
        # A key in S3 may hold anything, such as what Windows takes for a drive or a way up.
        if PurePath(file).anchor or ".." in PurePath(file).parts:
            raise DocumentError(
                "not_allowed", f"{file} would lie outside the output folder. Rename the file."
            )
        admitted(manifest.location_of(file), request.roots, settings)

    admit(MANIFEST_NAME)
    manifest.on_progress = progress
    manifest.drafts.mkdir(parents=True, exist_ok=True)
    warnings: list[str] = []
    pages, texts = (lambda: stream(results.finished_pages)), (lambda: stream(results.line_texts))
    subject = Subject(
        document, pages, source, warnings.append, request.rotate_pages, password, progress, texts
    )
    fate = fate or fate_of(store, document)
    drafts = Drafts(manifest.drafts, document.job_id)
    try:
        failed = (
            _draft(subject, request.formats, drafts, warnings) if fate.state in ("done", "partial") else {}
        )
        if failed:
            reasons = [f"no {kind} output: {reason}" for kind, reason in failed.items()]
            fate = Fate("partial", "; ".join(filter(None, [fate.error, *reasons])))
        entry = _describe(document, fate, stream(results.page_fates))
        entry |= {"warnings": list(dict.fromkeys(warnings)), "failed_formats": failed}
        if drafts.made:
            admit(posixpath.dirname(document.output_name))
        digests = {draft: _sha256(draft.path, progress) for draft in drafts.made}
        _retrying(lambda: _commit(manifest, settings, document, entry, digests))
    finally:
        drafts.discard()
    return fate


def finish_folder(manifest: Manifest, job_id: str) -> None:
    """Leave one line per input, and no draft of an exporter that was killed."""
    manifest.compact()
    sweep(manifest.drafts, job_id)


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


def _draft(subject: Subject, formats: Iterable[str], drafts: Drafts, warnings: list[str]) -> dict[str, str]:
    """Returns the reason for each format that could not be made."""
    failed = {}
    for kind in formats:
        made, warned = len(drafts.made), len(warnings)
        try:
            WRITERS[kind](subject, partial(drafts.create, kind))
            drafts.flush()
        except DocumentError as error:
            drafts.discard(keep=made)
            del warnings[warned:]
            failed[kind] = f"{error.code}: {error.message}"
    return failed


def _commit(
    manifest: Manifest, settings: Settings, document: Document, entry: Entry, digests: dict[Draft, str]
) -> bool:
    with manifest.locked():
        earlier = earlier_entry(manifest, settings, document)
        name = earlier["name"] if earlier else None
        outputs = {output["path"]: output for output in earlier["outputs"]} if earlier else {}
        if digests:
            name = choose_name(manifest, document, earlier, [draft.suffix for draft in digests])
            manifest.prepare(name)
        for draft, digest in digests.items():
            path = f"{name}{draft.suffix}"
            outputs[path] = {"path": path, "format": draft.format, "sha256": digest, "job": document.job_id}
        if earlier and earlier["location"] != document.location:
            entry = entry | {"moved_from": earlier["location"]}
        entry = entry | {"name": name, "outputs": list(outputs.values())}
        if not manifest.append(entry):
            return False
        for draft in digests:
            manifest.place(draft.path, f"{name}{draft.suffix}")
    return not (digests and manifest.overtaken(entry))


def _sha256(path: Path, progress: Callable[[], None]) -> str:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        if file.tell() > 1 << 20:
            progress()
    return digest


def _describe(document: Document, fate: Fate, pages: Iterator[Page]) -> Entry:
    fates = []
    engines: dict[EngineInfo, None] = {}
    for page in pages:
        fates.append({"number": page.number, "status": page.status, "flags": page.flags, "error": page.error})
        if page.engine:
            engines[page.engine] = None
    return {
        "schema": 1,
        "path": document.path,
        "status": fate.state,
        "error": fate.error,
        "skip_reason": document.skip_reason,
        "location": document.location,
        "sha256": document.fingerprint and document.fingerprint.sha256,
        "bytes": document.fingerprint and document.fingerprint.size,
        "job": document.job_id,
        "pages_total": document.pages_total,
        "pages": fates,
        "engines": [_describe_engine(engine) for engine in engines],
    }


def _describe_engine(engine: EngineInfo) -> dict[str, Any]:
    models = {model.name: model.graph.sha256 for model in PROFILES[engine.profile].models}
    return asdict(engine) | {"pipeline": PIPELINE_VERSION, "models": models}
