"""Copies of remote sources and ZIP members, named by their SHA-256 and shared by the processes of a host."""

import hashlib
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from pagemill.settings import Settings
from pagemill.storage.confinement import cache_folder

# Pins and half-made copies this old were left by processes that have ended.
_STALE_SECONDS = 600
# Room is made in strides, since that means listing the folder.
_SHRINK_TO = 0.8


class SourceCache:
    """The least recently used copies go first. One that is in use stays, even beyond the limit."""

    def __init__(self, settings: Settings) -> None:
        self._folder = cache_folder(settings)
        self._limit = settings.source_cache_mb << 20
        self._work = self._folder / "work"
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._work.mkdir(exist_ok=True)

    def find(self, sha256: str, size: int) -> Path | None:
        """The copy, which stays until this thread asks for another."""
        self._pin(sha256)
        path = self._folder / sha256
        try:
            status = path.stat()
            # The time of access alone: a lane reopens a file whose time of change is new.
            os.utime(path, ns=(time.time_ns(), status.st_mtime_ns))
        except FileNotFoundError:
            return None
        return path if status.st_size == size else None

    def add(self, chunks: Iterable[bytes], size: int, on_progress: Callable[[], None]) -> Path:
        """Keep a download of `size` bytes. The name of the copy is its SHA-256."""
        self._reserve(size)
        draft = self._work / f"{secrets.token_hex(8)}.{size}.part"
        digest = hashlib.sha256()
        try:
            with draft.open("xb") as file:
                for chunk in chunks:
                    file.write(chunk)
                    digest.update(chunk)
                    on_progress()
                file.flush()
                os.fsync(file.fileno())
            path = self._folder / digest.hexdigest()
            if not self.find(path.name, size):
                draft.replace(path)
            return path
        finally:
            draft.unlink(missing_ok=True)

    @contextmanager
    def turn(self, sha256: str, on_progress: Callable[[], None]) -> Iterator[None]:
        """Wait for whoever is downloading this content. There are 256 locks, so none needs removing."""
        lock = FileLock(self._work / f"{sha256[:2]}.lock")
        while not lock.is_locked:
            with suppress(Timeout):
                lock.acquire(timeout=1)
            on_progress()
        try:
            yield
        finally:
            lock.release()

    def _pin(self, sha256: str) -> None:
        (self._work / f"{os.getpid()}-{threading.get_ident()}.pin").write_text(sha256)

    def _reserve(self, size: int) -> None:
        """The running total errs on the high side, and is put right whenever room is made."""
        self._pin("")
        tally = self._work / "bytes"
        with FileLock(self._work / "bytes.lock"):
            try:
                total = int(tally.read_text())
            except (FileNotFoundError, ValueError):
                total = self._shrink(self._limit)
            if total + size > self._limit:
                total = self._shrink(int(self._limit * _SHRINK_TO) - size)
            tally.write_text(str(total + size))

    def _shrink(self, target: int) -> int:
        """Returns the bytes that remain, downloads under way included."""
        pinned, total = set(), 0
        for path in (*self._work.glob("*.pin"), *self._work.glob("*.part")):
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - _STALE_SECONDS:
                    path.unlink()
                elif path.suffix == ".pin":
                    pinned.add(path.read_text())
                else:
                    total += int(path.name.split(".")[1])
        copies = []
        for path in self._folder.glob("[0-9a-f]" * 64):
            with suppress(FileNotFoundError):
                status = path.stat()
                copies.append((status.st_atime_ns, status.st_size, path))
                total += status.st_size
        for _, size, path in sorted(copies):
            if total > target and path.name not in pinned:
                # Windows refuses while the file is open.
                with suppress(OSError):
                    path.unlink()
                    total -= size
        return total
