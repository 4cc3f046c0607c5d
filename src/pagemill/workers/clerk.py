"""The coordinator's child process, which opens the sources and writes the outputs."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NoReturn

from pagemill import page_ranges
from pagemill.errors import DocumentError, StoreUnavailableError
from pagemill.export.formats import Subject
from pagemill.export.manifest import Manifest
from pagemill.export.writer import Fate, finish_folder, write_outputs
from pagemill.jobs.sources import SourceGuard, fingerprint
from pagemill.processes.child import Parent
from pagemill.processes.sandbox import Progress, answer_calls
from pagemill.results import Page
from pagemill.settings import Settings
from pagemill.store import results
from pagemill.store.database import Store
from pagemill.store.documents import DocumentLease, Inspection

log = logging.getLogger(__name__)

# Reading a manifest of millions of lines takes minutes, and is no sign of a hang.
_MANIFEST_BYTES_PER_SECOND = 1 << 20


@dataclass(frozen=True)
class Inspect:
    held: DocumentLease


@dataclass(frozen=True)
class Export:
    held: DocumentLease
    fate: Fate


@dataclass(frozen=True)
class FinishFolder:
    folder: str
    job_id: str


def serve(parent: Parent, settings: Settings) -> NoReturn:
    answer_calls(parent, _Clerk(parent, settings).handle, StoreUnavailableError)


class _Clerk:
    def __init__(self, parent: Parent, settings: Settings) -> None:
        self._parent = parent
        self._settings = settings
        self._manifests = lru_cache(maxsize=8)(Manifest)

    @cached_property
    def _store(self) -> Store:
        return Store.open(self._settings)

    def handle(self, call: Inspect | Export | FinishFolder) -> object:
        match call:
            case Inspect(held):
                return self._inspect(held)
            case Export(held, fate):
                self._export(held, fate)
            case FinishFolder(folder, job_id):
                finish_folder(self._manifest(folder), job_id)
        return None

    def _inspect(self, held: DocumentLease) -> Inspection:
        # Imported here, so that a process that only exports does without the decoders.
        from pagemill.documents.reader import count_pages

        path = Path(held.document.location)
        found = None
        try:
            found = fingerprint(path, self._progress)
            # With this job's password, before any stored result is looked up.
            count = count_pages(path, held.password)
        except DocumentError as error:
            return Inspection(found, error=f"{error.code}: {error.message}")
        if numbers := page_ranges.select(held.request.pages, count):
            return Inspection(found, numbers)
        return Inspection(found, skip_reason=f"it has {count} pages, none of them in {held.request.pages}")

    def _export(self, held: DocumentLease, fate: Fate) -> None:
        def pages() -> Iterator[Page]:
            for count, page in enumerate(results.finished_pages(self._store, held.document.id), 1):
                if count % 16 == 0:
                    self._progress()
                yield page

        assert held.request.output is not None

        def source() -> Path:
            assert held.document.fingerprint is not None
            SourceGuard().check(Path(held.document.location), held.document.fingerprint, self._progress)
            return Path(held.document.location)

        subject = Subject(held.document, pages, source, log.warning, held.request.rotate_pages, held.password)
        write_outputs(self._manifest(held.request.output), subject, fate, held.request.formats)

    def _manifest(self, folder: str) -> Manifest:
        manifest = self._manifests(Path(folder))
        size = manifest.path.stat().st_size if manifest.path.exists() else 0
        self._parent.send(Progress(size / _MANIFEST_BYTES_PER_SECOND))
        manifest.refresh()
        return manifest

    def _progress(self) -> None:
        self._parent.send(Progress())
