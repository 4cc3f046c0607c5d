"""Knowing a source file by its content, and how long to wait for one that cannot be read."""

import errno
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from pagemill.documents.limits import check_bytes
from pagemill.errors import DocumentError
from pagemill.settings import Settings
from pagemill.store.records import Fingerprint

_CHUNK = 4 << 20


def fingerprint(path: Path, on_progress: Callable[[], None] = lambda: None) -> Fingerprint:
    digest = hashlib.sha256()
    with path.open("rb", buffering=0) as file:
        before = os.fstat(file.fileno())
        check_bytes(before.st_size)
        while chunk := file.read(_CHUNK):
            digest.update(chunk)
            if len(chunk) == _CHUNK:
                on_progress()
    found = Fingerprint(digest.hexdigest(), before.st_size, before.st_mtime_ns)
    if not looks_unchanged(path, found):
        raise OSError(errno.EBUSY, "it is still being written")
    return found


def looks_unchanged(path: Path, known: Fingerprint) -> bool:
    now = path.stat()
    return (now.st_size, now.st_mtime_ns) == (known.size, known.modified_ns)


class SourceGuard:
    """Makes sure that text is only ever stored under the hash of the content that it came from."""

    def __init__(self) -> None:
        self._rehashed: tuple[Path, Fingerprint] | None = None

    def check(self, path: Path, known: Fingerprint, on_progress: Callable[[], None] = lambda: None) -> None:
        if looks_unchanged(path, known):
            return
        # It may only have been touched or restored. Hash it again, but once and not for every page.
        if not (self._rehashed and self._rehashed[0] == path and looks_unchanged(path, self._rehashed[1])):
            self._rehashed = path, fingerprint(path, on_progress)
        if self._rehashed[1].sha256 != known.sha256:
            raise DocumentError("source_changed", "The file changed after it was submitted. Submit it again.")


def patience(path: Path, error: OSError, settings: Settings) -> float:
    """Seconds to keep trying: short if this one file is the trouble, long if its storage is."""
    about_the_file = (errno.ENOENT, errno.EACCES, errno.EPERM, errno.EBUSY)
    if error.errno in (errno.EISDIR, errno.ENAMETOOLONG):
        return 0
    if error.errno in about_the_file and os.path.isdir(path.parent):
        return settings.source_patience_seconds
    return settings.storage_patience_seconds


def retry_delay(blocked_seconds: float) -> float:
    return min(1 + blocked_seconds / 4, 30)
