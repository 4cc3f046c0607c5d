"""Move a volume's folder or a ZIP file away whole. Nothing is removed until all of it is in its new place."""

import os
import posixpath
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from pagemill import storage
from pagemill.db import members
from pagemill.db.database import Store
from pagemill.db.documents import Document
from pagemill.documents.sniff import RESOURCE_FILE, SIDECAR, SYSTEM_FILE, is_image_name, skip_reason
from pagemill.errors import DocumentError
from pagemill.export.manifest.base import Manifest
from pagemill.export.manifest.index import Entry
from pagemill.export.move import UnverifiedError, copy_file, hash_of, move_original, places, verify_outputs
from pagemill.export.writer import note_move
from pagemill.settings import Settings
from pagemill.storage.files import remove, stamp
from pagemill.storage.listing import list_folder
from pagemill.storage.locations import (
    Stamp,
    base_name,
    is_url,
    member_location,
    relative_to,
    resolve,
    split_archive,
)
from pagemill.volumes.checksums import is_checksum_file


def stored_files(store: Store, document: Document) -> list[str]:
    """The locations under which a watch knows a document's files."""
    archive, inner = split_archive(document.location)
    if inner or document.volume != "folder":
        return [archive]
    delivery = members.delivery(store, document.id)
    return [document.location_of(name) for name in (*delivery.images, *delivery.sidecars)]


def _is_sidecar(name: str) -> bool:
    return skip_reason(name, b"") in (SIDECAR, SYSTEM_FILE, RESOURCE_FILE) or is_checksum_file(name)


@dataclass(frozen=True)
class VolumeMover:
    """Its moves raise OSError or UnverifiedError, and can be made again if they were cut short."""

    store: Store
    settings: Settings
    manifest: Manifest
    formats: Collection[str]
    source: str
    move_to: str

    def move(self, original: str, documents: Sequence[Document]) -> list[str]:
        """A file or a folder, and the documents in it. Returns the new location of each."""
        first = documents[0]
        if first.volume == "zip" or first.location != original:
            return self._move_archive(original, documents)
        if first.volume:
            return [self._move_folder(first)]
        return [move_original(self.manifest, first, self.formats, self.move_to, self.settings)]

    def _move_folder(self, volume: Document) -> str:
        delivery = members.delivery(self.store, volume.id)
        names = (*delivery.images, *delivery.sidecars)
        self._refuse_new_pages(volume, set(names))

        def files_at(place: str) -> dict[str, str]:
            return {volume.location_of(name): storage.join(place, name) for name in names}

        new = self._place(volume, places(self.move_to, volume.naming_path), files_at)
        moved = replace(volume, location=new)
        self._move([(volume, moved)], files_at(new))
        # Other volumes may need these too.
        for name in delivery.above:
            if not storage.exists(moved.location_of(name), self.settings):
                with suppress(FileNotFoundError):
                    copy_file(volume.location_of(name), moved.location_of(name), self.settings)
        self._move_leftovers(volume, moved, max((name.count("../") for name in delivery.above), default=0))
        return new

    def _move_archive(self, archive: str, documents: Sequence[Document]) -> list[str]:
        path = relative_to(archive, self.source) or base_name(archive)
        inner = documents[0].location.removeprefix(archive)
        candidates = (place + inner for place in places(self.move_to, path))
        first = self._place(documents[0], candidates, lambda place: {archive: split_archive(place)[0]})
        new = split_archive(first)[0]
        moves = [(d, replace(d, location=new + d.location.removeprefix(archive))) for d in documents]
        sidecars = {archive + suffix: new + suffix for suffix in (".md5", ".sha256")}
        self._move(moves, {archive: new} | {old: to for old, to in sidecars.items() if self._fits(old, to)})
        return [moved.location for _, moved in moves]

    def _refuse_new_pages(self, volume: Document, known: set[str]) -> None:
        listed_at = time.monotonic()
        with suppress(FileNotFoundError):
            for file in list_folder(volume.location, self.settings):
                is_new = is_image_name(file.name) and not file.is_folder and file.name not in known
                if is_new and not self.manifest.is_ours(file.location, listed_at):
                    raise UnverifiedError(f"{file.name} in it was not read with it")

    def _entry(self, location: str) -> Entry | None:
        with self.manifest.locked():
            return self.manifest.entry(location)

    def _has_moved(self, document: Document, new: str) -> bool:
        there = self._entry(new) or {}
        return (there.get("moved_from"), there.get("job")) == (document.location, document.job_id)

    def _place(
        self, document: Document, candidates: Iterator[str], files_at: Callable[[str], Mapping[str, str]]
    ) -> str:
        def is_free(place: str) -> bool:
            return self._entry(place) is None and all(self._fits(*pair) for pair in files_at(place).items())

        return next(place for place in candidates if self._has_moved(document, place) or is_free(place))

    def _fits(self, old: str, new: str) -> bool:
        """Whether a move would replace nothing else."""
        if not storage.exists(new, self.settings):
            return True
        return hash_of(new, self.settings) == hash_of(old, self.settings)

    def _move(self, moves: Sequence[tuple[Document, Document]], files: Mapping[str, str]) -> None:
        unnoted = [(old, new) for old, new in moves if not self._has_moved(old, new.location)]
        for old, new in moves:
            entry = self._entry(old.location if (old, new) in unnoted else new.location)
            verify_outputs(self.manifest, entry, old, self.formats, self.settings)
        stamps: dict[str, Stamp] = {}
        made = []
        try:
            for file, to in files.items():
                if storage.exists(file, self.settings):
                    if resolve(file) != file or resolve(to) == file:
                        raise UnverifiedError("it is reached through a link, or move_to leads back to it")
                    stamps[file] = stamp(file, self.settings)
                    if not storage.exists(to, self.settings):
                        copy_file(file, to, self.settings)
                        made.append(to)
            for _, new in moves:
                self._require_as_read(new)
            if not all(self._fits(f, files[f]) and stamp(f, self.settings) == stamps[f] for f in stamps):
                raise UnverifiedError("it changed while it was being moved")
        except UnverifiedError:
            for copy in made:
                remove(copy, self.settings)
            raise
        for old, new in unnoted:
            note_move(self.manifest, old.location, new.location)
        for file in stamps:
            remove(file, self.settings)

    def _require_as_read(self, document: Document) -> None:
        expected = {document.location: document.fingerprint and document.fingerprint.sha256}
        if document.volume:
            expected = {
                document.location_of(m.name): m.sha256 for m in members.listing(self.store, document.id)
            }
        with suppress(DocumentError):
            if all(hash_of(location, self.settings) == sha256 for location, sha256 in expected.items()):
                return
        raise UnverifiedError("it has changed since it was read")

    def _move_leftovers(self, volume: Document, moved: Document, levels: int) -> None:
        """The volume's folder and `levels` above it, such as its bag, while they hold only sidecars."""
        folder, new = volume.location, moved.location
        for _ in range(levels + 1):
            if not relative_to(folder, self.source) or (names := self._only_sidecars(folder)) is None:
                return
            for name in names:
                old, to = storage.join(folder, name), storage.join(new, name)
                if resolve(old) == old and self._fits(old, to):
                    if not storage.exists(to, self.settings):
                        copy_file(old, to, self.settings)
                    if self._fits(old, to):
                        remove(old, self.settings)
            for emptied, *_rest in () if is_url(folder) else os.walk(folder, topdown=False):
                with suppress(OSError):
                    os.rmdir(emptied)
            folder, new = (member_location(place, "../", is_archive=False) for place in (folder, new))

    def _only_sidecars(self, top: str) -> list[str] | None:
        """The files in and below a folder, or None if any is something else or is pagemill's."""
        names, folders = [], [""]
        while folders:
            folder = folders.pop()
            with suppress(FileNotFoundError):
                for child in list_folder(storage.join(top, folder) if folder else top, self.settings):
                    name = posixpath.join(folder, child.name)
                    if os.path.islink(child.location) or child.location in (
                        self.manifest.folder,
                        self.move_to,
                    ):
                        return None
                    if child.is_folder:
                        folders.append(name)
                    elif _is_sidecar(child.name) and not self.manifest.is_ours(
                        child.location, time.monotonic()
                    ):
                        names.append(name)
                    else:
                        return None
        return names
