"""Opening sources, so that text is only ever stored under the hash of the content that it came from."""

import errno
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pagemill.errors import DocumentError
from pagemill.settings import Settings
from pagemill.storage import archives, s3
from pagemill.storage.cache import SourceCache
from pagemill.storage.confinement import NotAllowedError, Roots, confine
from pagemill.storage.files import CHUNK, stamp
from pagemill.storage.locations import Stamp, is_url, split_archive

OnProgress = Callable[[], None]

# Files that were touched or restored since their inspection are hashed again once, not for every page.
_rehashed: dict[tuple[str, Stamp | str | None], str] = {}
_MAX_REHASHED = 256


class KnownContent(Protocol):
    @property
    def sha256(self) -> str: ...
    @property
    def size(self) -> int: ...
    @property
    def signature(self) -> str | None: ...


@dataclass(frozen=True)
class Snapshot:
    """A source as it is now, and where on this host it can be read.

    `signature` changes with any write to the file, and with any other file in its place. A copy of an object
    in S3, or of a member of a ZIP file, needs none.
    """

    path: Path
    sha256: str
    stamp: Stamp
    signature: str | None = None

    def confirm(self) -> None:
        """Call after reading `path`. Raises OSError unless it has been the hashed file all along."""
        if self.signature is not None and _signature(_status(self.path)) != self.signature:
            raise OSError(errno.EBUSY, "it changed while it was being read")


def _signature(status: os.stat_result) -> str:
    # A program can set a file's size and date, but not its number or its time of change.
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _status(path: str | Path) -> os.stat_result:
    """Of the opened file, which makes a network share ask its server. A pipe does not block."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0))
    try:
        return os.fstat(descriptor)
    finally:
        os.close(descriptor)


def admitted(location: str, roots: Roots, settings: Settings) -> str:
    """`confine` for a job that is under way, where a refusal fails one document."""
    outer, inner = split_archive(location)
    try:
        real = confine(outer, roots, settings)
    except NotAllowedError as error:
        raise DocumentError("not_allowed", str(error)) from None
    # A ZIP file keeps its own name, as that of a link's target may lack the extension.
    return location if inner else real


def signature_of(location: str, roots: Roots, settings: Settings) -> str:
    """A cheap text that changes when the content does."""
    real = admitted(location, roots, settings)
    if split_archive(real)[1]:
        entry = archives.member_entry(real, settings)
        return f"{entry.CRC}:{entry.file_size}"
    return s3.connect(settings).head(real).etag if is_url(real) else _signature(_status(real))


def snapshot(
    location: str,
    roots: Roots,
    settings: Settings,
    on_progress: OnProgress,
    check_size: Callable[[int], None] = lambda size: None,
) -> Snapshot:
    real = admitted(location, roots, settings)
    if split_archive(real)[1]:
        size = archives.member_entry(real, settings).file_size
        check_size(size)
        path = SourceCache(settings).add(archives.read_member(real, settings), size, on_progress)
        return Snapshot(path, path.name, _stamp(path.stat()))
    if is_url(real):
        client = s3.connect(settings)
        found = client.head(real)
        check_size(found.stamp.size)
        path = SourceCache(settings).add(client.read(real, IfMatch=found.etag), found.stamp.size, on_progress)
        return Snapshot(path, path.name, found.stamp)
    digest = hashlib.sha256()
    with open(real, "rb", buffering=0) as file:
        before = os.fstat(file.fileno())
        check_size(before.st_size)
        while chunk := file.read(CHUNK):
            digest.update(chunk)
            if len(chunk) == CHUNK:
                on_progress()
    # Admitted again, in case a link took the file's place between the check and the opening.
    if _signature(_status(admitted(real, roots, settings))) != _signature(before):
        raise OSError(errno.EBUSY, "it is still being written")
    return Snapshot(Path(real), digest.hexdigest(), _stamp(before), _signature(before))


def _stamp(status: os.stat_result) -> Stamp:
    return Stamp(status.st_size, status.st_mtime_ns)


@contextmanager
def reading_source(
    location: str, fingerprint: KnownContent, roots: Roots, settings: Settings, on_progress: OnProgress
) -> Iterator[Path]:
    """`verified`, and checked again when the block ends, which covers a change in the middle of decoding."""
    found = verified(location, fingerprint, roots, settings, on_progress)
    try:
        yield found.path
    except DocumentError:
        found.confirm()
        raise
    found.confirm()


def verified(
    location: str, fingerprint: KnownContent, roots: Roots, settings: Settings, on_progress: OnProgress
) -> Snapshot:
    """A local file with the fingerprint's content. Cheap when nothing has changed, so call it for each use.

    Raises DocumentError (`not_allowed`, `source_changed`), or OSError if the storage fails.
    """
    real = admitted(location, roots, settings)
    if is_url(real) or split_archive(real)[1]:
        copy = _cached(real, fingerprint, settings, on_progress)
        return Snapshot(copy, fingerprint.sha256, _stamp(copy.stat()))
    status = _status(real)
    if status.st_size != fingerprint.size:
        raise _changed()
    signature = _signature(status)
    sha256 = fingerprint.sha256 if signature == fingerprint.signature else _rehashed.get((real, signature))
    if sha256 is None:
        if len(_rehashed) >= _MAX_REHASHED:
            _rehashed.clear()
        found = snapshot(real, roots, settings, on_progress)
        _rehashed[real, found.signature] = found.sha256
    else:
        found = Snapshot(Path(real), sha256, _stamp(status), signature)
    if found.sha256 != fingerprint.sha256:
        raise _changed()
    return found


def _cached(url: str, known: KnownContent, settings: Settings, on_progress: OnProgress) -> Path:
    cache = SourceCache(settings)
    if path := cache.find(known.sha256, known.size):
        return path
    with cache.turn(known.sha256, on_progress):
        if path := cache.find(known.sha256, known.size):
            return path
        if not split_archive(url)[1]:
            now = stamp(url, settings)
            if now.size != known.size or _rehashed.get((url, now), known.sha256) != known.sha256:
                raise _changed()
        found = snapshot(url, None, settings, on_progress)
    if found.sha256 != known.sha256:
        _rehashed[url, found.stamp] = found.sha256
        raise _changed()
    return found.path


def _changed() -> DocumentError:
    return DocumentError("source_changed", "The file changed after it was submitted. Submit it again.")
