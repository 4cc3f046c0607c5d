"""The child process in which every output is made, so that one bad file cannot harm its caller."""

import gc
import math
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import NoReturn

from pagemill import storage
from pagemill.db import members
from pagemill.db.database import Store
from pagemill.db.documents import DocumentOutcome
from pagemill.db.replacements import Replacements, reviewed_members
from pagemill.errors import NotFoundError, StoreUnavailableError
from pagemill.export.calls import (
    ExportDocument,
    FindReplacements,
    FinishFolder,
    OpenOriginal,
    RenderImage,
    RenderOutput,
    RewriteOutputs,
)
from pagemill.export.manifest import open_manifest
from pagemill.export.manifest.base import Manifest
from pagemill.export.manifest.completeness import lost_documents, mark_finished
from pagemill.export.render import Rendering
from pagemill.export.rewrite import rewrite_outputs
from pagemill.export.writer import export_document, finish_folder
from pagemill.processes.child import Parent
from pagemill.processes.sandbox import ProgressReporter, answer_calls
from pagemill.request import MANIFEST_NAME
from pagemill.settings import Settings
from pagemill.storage.retries import patience

# Beyond so many output folders in use, a job pays for reading its folder's manifest again.
_INDEXED_FOLDERS = 100


def serve(parent: Parent, settings: Settings) -> NoReturn:
    # A page is thousands of small objects with no cycles among them.
    gc.set_threshold(20_000)
    answer_calls(parent, _Exporter(parent, settings).handle, StoreUnavailableError, NotFoundError)


class _Exporter:
    def __init__(self, parent: Parent, settings: Settings) -> None:
        self._progress = ProgressReporter(parent)
        self._settings = settings
        self._manifest = lru_cache(maxsize=_INDEXED_FOLDERS)(self._open_manifest)

    @cached_property
    def _store(self) -> Store:
        return Store.open(self._settings)

    def handle(
        self,
        call: ExportDocument
        | FindReplacements
        | RewriteOutputs
        | FinishFolder
        | RenderOutput
        | RenderImage
        | OpenOriginal,
    ) -> object:
        match call:
            case ExportDocument():
                return self._export(call)
            case FindReplacements():
                return self._replacements(call)
            case RewriteOutputs():
                manifest = self._manifest(call.folder)
                return rewrite_outputs(self._store, self._settings, manifest, call, self._progress)
            case FinishFolder():
                # The job's documents have failed for the same reason, and say so.
                with suppress(storage.NotAllowedError):
                    return self._finish(call)
                return []
            case RenderOutput() | RenderImage() | OpenOriginal():
                return Rendering(self._store, self._settings, self._progress).handle(call)

    def _export(self, call: ExportDocument) -> DocumentOutcome:
        def wait_for_source(error: OSError) -> bool:
            waited = call.waited_seconds
            return waited is not None and waited < patience(call.document.location, error, self._settings)

        assert call.request.output is not None
        return export_document(
            self._store,
            self._settings,
            self._manifest(call.request.output),
            call.document,
            call.request,
            password=call.password,
            outcome=call.outcome,
            progress=self._progress,
            wait_for_source=wait_for_source,
            has_written=call.has_written,
        )

    def _replacements(self, call: FindReplacements) -> Replacements | None:
        # Imported here, so that exports of text do without the decoders.
        from pagemill.volumes.inspection import VolumeInspector

        store, document = self._store, call.document
        delivery = members.delivery(store, document.id)
        volume = VolumeInspector(document, delivery, call.request, self._settings, self._progress, math.inf)
        return volume.replacements(members.listing(store, document.id), reviewed_members(store, document.id))

    def _finish(self, call: FinishFolder) -> list[int]:
        storage.confine(storage.join(call.folder, MANIFEST_NAME), call.roots, self._settings)
        manifest = self._manifest(call.folder)
        finish_folder(manifest, call.job_id, call.identity, call.has_written)
        if call.finished_source is None:
            return []
        if not (lost := lost_documents(self._store, manifest, call.job_id)):
            mark_finished(manifest, call.finished_source, self._settings)
        return lost

    def _open_manifest(self, folder: str) -> Manifest:
        manifest = open_manifest(folder, self._settings)
        manifest.on_progress = self._progress
        return manifest
