"""Reading, writing and removing files at either kind of location."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from pagemill.settings import Settings
from pagemill.storage import archives, s3
from pagemill.storage.locations import DRAFT_PREFIX, Stamp, is_url, split_archive

CHUNK = 4 << 20


class Sink(Protocol):
    def write(self, data: bytes, /) -> int: ...


def stamp(location: str, settings: Settings) -> Stamp:
    if is_url(location):
        return s3.connect(settings).head(location).stamp
    status = os.stat(location)
    return Stamp(status.st_size, status.st_mtime_ns)


def exists(location: str, settings: Settings) -> bool:
    """Whether a file has this name. A broken link counts. For a member, its ZIP file does."""
    location = split_archive(location)[0]
    return s3.connect(settings).find(location) is not None if is_url(location) else os.path.lexists(location)


def read_head(location: str, count: int, settings: Settings) -> bytes:
    if split_archive(location)[1]:
        return next(archives.read_member(location, settings, count), b"")
    if is_url(location):
        return s3.connect(settings).read_head(location, count)
    with open(location, "rb", buffering=0) as file:
        return file.read(count)


def read_chunks(location: str, settings: Settings) -> Iterator[bytes]:
    """A damaged member of a ZIP file raises DocumentError."""
    if split_archive(location)[1]:
        yield from archives.read_member(location, settings)
    else:
        yield from s3.connect(settings).read(location) if is_url(location) else read_local(location)


def read_local(path: str | Path) -> Iterator[bytes]:
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(CHUNK):
            yield chunk


def sha256_of(location: str, settings: Settings) -> str:
    digest = hashlib.sha256()
    for chunk in read_chunks(location, settings):
        digest.update(chunk)
    return digest.hexdigest()


def open_write(location: str, settings: Settings) -> AbstractContextManager[Sink]:
    """The file appears, whole and durable, when the block ends without an exception. Memory stays flat."""
    return s3.connect(settings).open_write(location) if is_url(location) else open_local(Path(location))


@contextmanager
def open_local(path: Path) -> Iterator[Sink]:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Named after the file, so that the next attempt removes what a killed one left.
    draft = path.with_name(f"{DRAFT_PREFIX}{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}.tmp")
    draft.unlink(missing_ok=True)
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Make a new name outlast a power cut, where the system offers that."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def remove(location: str, settings: Settings) -> None:
    if is_url(location):
        s3.connect(settings).remove([location])
    else:
        Path(location).unlink(missing_ok=True)


def remove_tree(location: str, settings: Settings) -> None:
    """A folder that is not there is no error."""
    with suppress(FileNotFoundError):
        if is_url(location):
            client = s3.connect(settings)
            client.remove(found.url for found in client.descendants(location))
        else:
            shutil.rmtree(location)
