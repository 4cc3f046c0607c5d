"""Which outputs in a folder are an input's own, and which name it may have there."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from pagemill import storage
from pagemill.export.manifest import Entry, Manifest
from pagemill.output_names import fold, output_names
from pagemill.request import MANIFEST_NAME
from pagemill.settings import Settings
from pagemill.store.documents import Document


def earlier_entry(manifest: Manifest, settings: Settings, document: Document) -> Entry | None:
    """This input's line from an earlier job, also if its archive has moved since."""
    if entry := manifest.entry(document.location):
        return entry
    if not document.fingerprint:
        return None
    for name in _names(document):
        if not (owner := manifest.owner_of_name(name)):
            # The first choice may have been somebody else's file.
            if name == document.output_name:
                continue
            break
        entry = manifest.entry(owner)
        same = entry and (entry["path"], entry.get("sha256")) == (document.path, document.fingerprint.sha256)
        # A manifest is only text in a folder, so what it says is no reason to call on a server.
        same_kind = storage.is_url(owner) <= storage.is_url(document.location)
        if same and same_kind and not storage.exists(owner, settings):
            return entry
    return None


def _names(document: Document) -> Iterator[str]:
    return itertools.dropwhile(lambda name: name != document.output_name, output_names(document.path))


def choose_name(manifest: Manifest, document: Document, earlier: Entry | None, suffixes: list[str]) -> str:
    """The name that the input had before, or else the best one that is free."""
    location = earlier["location"] if earlier else document.location

    def may_write(file: str) -> bool:
        if fold(file) == MANIFEST_NAME or manifest.owner_of_file(file) not in (None, location):
            return False
        return manifest.lists(file) or not manifest.holds(file)

    # The manifest may have been edited, so its name counts only in the folder where this input belongs.
    before = (earlier and earlier["name"]) or ""
    kept = [before] if before and Path(before).parent == Path(document.output_name).parent else []
    return next(
        name
        for name in itertools.chain(kept, _names(document))
        if manifest.owner_of_name(name) in (None, location) and all(may_write(name + s) for s in suffixes)
    )
