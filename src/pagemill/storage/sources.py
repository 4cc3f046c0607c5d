"""Opening sources, so that text is only ever stored under the hash of the content that it came from."""

import errno
import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pagemill.errors import DocumentError
from pagemill.settings import Settings
from pagemill.storage import s3
from pagemill.storage.cache import SourceCache
from pagemill.storage.confinement import NotAllowedError, Roots, confine
from pagemill.storage.files import CHUNK, stamp
from pagemill.storage.locations import Stamp, is_url

OnProgress = Callable[[], None]

# Files that were touched or restored since their inspection are hashed again once, not for every page.
_rehashed: dict[tuple[str, Stamp], str] = {}
_MAX_REHASHED = 256


class Known(Protocol):
    @property
    def sha256(self) -> str: ...
    @property
    def size(self) -> int: ...
    @property
    def modified_ns(self) -> int: ...


@dataclass(frozen=True)
class Snapshot:
    """A source as it is now, and where on this host it can be read."""

    path: Path
    sha256: str
    stamp: Stamp


def admitted(location: str, roots: Roots, settings: Settings) -> str:
    """`confine` for a job that is under way, where a refusal fails one document."""
    try:
        return confine(location, roots, settings)
    except NotAllowedError as error:
        raise DocumentError("not_allowed", str(error)) from None


def snapshot(
    location: str,
    roots: Roots,
    settings: Settings,
    on_progress: OnProgress,
    check_size: Callable[[int], None] = lambda size: None,
) -> Snapshot:
    real = admitted(location, roots, settings)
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
    after = os.stat(admitted(real, roots, settings))
    if (before.st_ino, before.st_size, before.st_mtime_ns) != (
        after.st_ino,
        after.st_size,
        after.st_mtime_ns,
    ):
        raise OSError(errno.EBUSY, "it is still being written")
    return Snapshot(Path(real), digest.hexdigest(), Stamp(before.st_size, before.st_mtime_ns))


def local_source(
    location: str,
    fingerprint: Known,
    roots: Roots,
    settings: Settings,
    on_progress: OnProgress = lambda: None,
) -> Path:
    """A local file with the fingerprint's content. Cheap when nothing has changed, so call it for each use.

    Raises DocumentError (`not_allowed`, `source_changed`), or OSError if the storage fails.
    """
    real = admitted(location, roots, settings)
    if is_url(real):
        return _cached(real, fingerprint, settings, on_progress)
    now = stamp(real, settings)
    if now.size != fingerprint.size:
        raise _changed()
    if now.modified_ns != fingerprint.modified_ns:
        if (sha256 := _rehashed.get((real, now))) is None:
            if len(_rehashed) >= _MAX_REHASHED:
                _rehashed.clear()
            found = snapshot(real, roots, settings, on_progress)
            sha256 = _rehashed[real, found.stamp] = found.sha256
        if sha256 != fingerprint.sha256:
            raise _changed()
    return Path(real)


def _cached(url: str, known: Known, settings: Settings, on_progress: OnProgress) -> Path:
    cache = SourceCache(settings)
    if path := cache.find(known.sha256, known.size):
        return path
    with cache.turn(known.sha256, on_progress):
        if path := cache.find(known.sha256, known.size):
            return path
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
