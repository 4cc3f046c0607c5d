"""The coordinator's child process, which opens the sources and writes the outputs."""

import importlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NoReturn

from pagemill import page_ranges, storage
from pagemill.db.database import Store
from pagemill.db.documents import DocumentLease, Inspection
from pagemill.db.records import Fingerprint
from pagemill.documents.limits import check_bytes
from pagemill.errors import DocumentError, StoreUnavailableError
from pagemill.export.manifest import open_manifest
from pagemill.export.manifest.base import Manifest
from pagemill.export.manifest.completeness import lost_documents, mark_finished
from pagemill.export.writer import DocumentOutcome, export_document, finish_folder
from pagemill.folder_identity import FolderIdentity
from pagemill.processes.child import Parent
from pagemill.processes.sandbox import Progress, answer_calls
from pagemill.request import MANIFEST_NAME
from pagemill.settings import Settings
from pagemill.storage.retries import patience
from pagemill.storage.sources import snapshot

# Beyond so many output folders in use, a job pays for reading its folder's manifest again.
_INDEXED_FOLDERS = 100


@dataclass(frozen=True)
class Inspect:
    held: DocumentLease


@dataclass(frozen=True)
class Export:
    held: DocumentLease
    outcome: DocumentOutcome


@dataclass(frozen=True)
class FinishFolder:
    """The answer lists the ids of the documents that must be exported again first."""

    folder: str
    job_id: str
    roots: tuple[str, ...] | None
    identity: FolderIdentity | None = None
    has_written: bool = False
    first_source: str = ""


def serve(parent: Parent, settings: Settings) -> NoReturn:
    answer_calls(parent, _Handler(parent, settings).handle, StoreUnavailableError)


def serve_with_decoders(parent: Parent, settings: Settings) -> NoReturn:
    """Load them while the workers start, rather than when the first document waits."""
    importlib.import_module("pagemill.documents.reader")
    serve(parent, settings)


class _Handler:
    def __init__(self, parent: Parent, settings: Settings) -> None:
        self._parent = parent
        self._settings = settings
        self._manifest = lru_cache(maxsize=_INDEXED_FOLDERS)(self._open_manifest)

    @cached_property
    def _store(self) -> Store:
        return Store.open(self._settings)

    def handle(self, call: Inspect | Export | FinishFolder) -> object:
        match call:
            case Inspect(held):
                return self._inspect(held)
            case Export(held, outcome):
                return self._export(held, outcome)
            case FinishFolder():
                # The job's documents have failed for the same reason, and say so.
                with suppress(storage.NotAllowedError):
                    return self._finish(call)
                return []

    def _finish(self, call: FinishFolder) -> list[int]:
        storage.confine(storage.join(call.folder, MANIFEST_NAME), call.roots, self._settings)
        manifest = self._manifest(call.folder)
        finish_folder(manifest, call.job_id, call.identity, call.has_written)
        if not (lost := lost_documents(self._store, manifest, call.job_id)):
            mark_finished(manifest, call.first_source, self._settings)
        return lost

    def _inspect(self, held: DocumentLease) -> Inspection:
        # Imported here, so that a process that only exports does without the decoders.
        from pagemill.documents.reader import count_pages

        found = None
        try:
            taken = snapshot(
                held.document.location, held.request.roots, self._settings, self._progress, check_bytes
            )
            found = Fingerprint(taken.sha256, taken.stamp.size, taken.stamp.modified_ns, taken.signature)
            try:
                # With this job's password, before any stored result is looked up.
                count = count_pages(taken.path, held.password)
            finally:
                taken.confirm()
        except DocumentError as error:
            return Inspection(found, error=f"{error.code}: {error.message}")
        if numbers := page_ranges.select(held.request.pages, count):
            return Inspection(found, numbers)
        return Inspection(found, skip_reason=f"it ends at page {count}, before {held.request.pages}")

    def _export(self, held: DocumentLease, outcome: DocumentOutcome) -> DocumentOutcome:
        def wait_for_source(error: OSError) -> bool:
            return held.blocked_seconds < patience(held.document.location, error, self._settings)

        assert held.request.output is not None
        return export_document(
            self._store,
            self._settings,
            self._manifest(held.request.output),
            held.document,
            held.request,
            password=held.password,
            outcome=outcome,
            progress=self._progress,
            wait_for_source=wait_for_source,
            has_written=held.job_has_written,
        )

    def _open_manifest(self, folder: str) -> Manifest:
        manifest = open_manifest(folder, self._settings)
        manifest.on_progress = self._progress
        return manifest

    def _progress(self) -> None:
        self._parent.send(Progress())
