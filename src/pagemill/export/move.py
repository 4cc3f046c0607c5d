"""Move an original away once its outputs are verified. Cut short at any step, it can be done again."""

import itertools
import os
import posixpath
import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path, PurePath

from pagemill import storage
from pagemill.db.documents import Document
from pagemill.export.manifest.base import Manifest
from pagemill.export.manifest.index import Entry
from pagemill.export.writer import note_move
from pagemill.settings import Settings
from pagemill.storage.files import remove, stamp, sync_folder
from pagemill.storage.locations import resolve


class UnverifiedError(Exception):
    """The original stays where it is, for the reason given."""


def move_original(
    manifest: Manifest, document: Document, formats: Collection[str], folder: str, settings: Settings
) -> str:
    """Returns the new location, where no file is ever replaced. Raises OSError or UnverifiedError."""
    assert document.fingerprint is not None
    old, sha256 = document.location, document.fingerprint.sha256
    with manifest.locked():
        entry = manifest.entry(old)
    for new in places(folder, document.path):
        with manifest.locked():
            there = manifest.entry(new)
        if there is not None and (there.get("moved_from"), there.get("job")) == (old, document.job_id):
            entry = there
            break
        if there is None and (not storage.exists(new, settings) or hash_of(new, settings) == sha256):
            break
    verify_outputs(manifest, entry, document, formats, settings)
    if not storage.exists(old, settings) and hash_of(new, settings) == sha256:
        return new
    if resolve(old) != old:
        raise UnverifiedError("it is reached through a link")
    if resolve(new) == old:
        raise UnverifiedError("move_to leads back to the source")

    before = stamp(old, settings)
    if hash_of(old, settings) != sha256:
        raise UnverifiedError("it has changed since it was read")
    if not storage.exists(new, settings):
        copy_file(old, new, settings)
    if hash_of(new, settings) != sha256 or stamp(old, settings) != before:
        remove(new, settings)
        raise UnverifiedError("it changed while it was being moved")
    if entry is not there:
        note_move(manifest, old, new)
    remove(old, settings)
    return new


def places(folder: str, path: str) -> Iterator[str]:
    if PurePath(path).anchor or ".." in PurePath(path).parts:
        raise UnverifiedError("its name would lead out of the folder move_to")
    stem, extension = (path[:-1], "") if path.endswith("/") else posixpath.splitext(path)
    yield storage.join(folder, stem + extension)
    for number in itertools.count(2):
        yield storage.join(folder, f"{stem}-{number}{extension}")


def verify_outputs(
    manifest: Manifest, entry: Entry | None, document: Document, formats: Collection[str], settings: Settings
) -> None:
    if entry is None or (entry.get("job"), entry.get("status")) != (document.job_id, "done"):
        raise UnverifiedError("the manifest does not list it as done by this job")
    outputs = [output for output in entry["outputs"] if output.get("job") == document.job_id]
    for kind in set(formats) - {output["format"] for output in outputs} - set(entry.get("empty_formats", ())):
        raise UnverifiedError(f"the manifest lists no {kind} output for it")
    for output in outputs:
        if hash_of(manifest.location_of(output["path"]), settings) != output["sha256"]:
            raise UnverifiedError(f"its output {output['path']} is missing or altered")


def hash_of(location: str, settings: Settings) -> str | None:
    try:
        return storage.sha256_of(location, settings)
    except (FileNotFoundError, IsADirectoryError):
        return None


def copy_file(old: str, new: str, settings: Settings) -> None:
    on_disks = not (storage.is_url(old) or storage.is_url(new))
    if on_disks:
        Path(new).parent.mkdir(parents=True, exist_ok=True)
        # A second name costs nothing, where the file system has such.
        with suppress(OSError):
            os.link(old, new)
            sync_folder(Path(new).parent)
            return
    with storage.open_write(new, settings) as sink:
        for chunk in storage.read_chunks(old, settings):
            sink.write(chunk)
    if on_disks:
        with suppress(OSError):
            shutil.copystat(old, new)
