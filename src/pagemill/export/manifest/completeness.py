"""Whether an output folder holds the whole of a job. Its manifest alone cannot say what it lacks."""

import hashlib
import os
from collections.abc import Iterator

from pagemill import storage
from pagemill.db import documents
from pagemill.db.database import Store
from pagemill.export.manifest.base import Manifest
from pagemill.settings import Settings
from pagemill.storage.files import remove
from pagemill.storage.listing import list_folder
from pagemill.storage.locations import DRAFT_PREFIX

_MARKER = f"{DRAFT_PREFIX}unfinished-"
_BATCH = 256


def _marker(manifest: Manifest, source: str) -> str:
    """Named after the job's first source, so that a rerun of the same command finishes it."""
    return manifest.location_of(_MARKER + hashlib.sha256(os.fsencode(source)).hexdigest()[:12])


def mark_unfinished(manifest: Manifest, source: str, settings: Settings) -> None:
    if not storage.exists(marker := _marker(manifest, source), settings):
        if storage.is_url(marker):
            with storage.open_write(marker, settings) as sink:
                sink.write(os.fsencode(source))
        else:
            # Not through a draft, which several exporters would share, and whose folder would be made anew.
            with open(marker, "wb") as file:
                file.write(os.fsencode(source))


def mark_finished(manifest: Manifest, source: str, settings: Settings) -> None:
    remove(_marker(manifest, source), settings)


def unfinished(folder: str, settings: Settings) -> Iterator[tuple[str, str]]:
    """The marker's name and the first source of each job that began to write here and has not ended."""
    for child in list_folder(folder, settings):
        if child.name.startswith(_MARKER):
            yield child.name, os.fsdecode(b"".join(storage.read_chunks(child.location, settings)))


def lost_documents(store: Store, manifest: Manifest, job_id: str) -> list[int]:
    """The ids of exported documents that have no line, as when an older copy took the folder's place."""
    lost, after = [], 0
    while listed := documents.listing(store, job_id, after=after, limit=_BATCH):
        with manifest.locked():
            # A failed document's error may be that its line could not be written.
            for document in (d for d in listed if d.state != "failed"):
                entry = manifest.entry(document.location) or {}
                if job_id not in (entry.get("job"), *entry.get("earlier_jobs", ())):
                    lost.append(document.id)
        manifest.on_progress()
        after = listed[-1].id
    return lost
