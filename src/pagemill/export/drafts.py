"""Outputs in the making, in a folder that exists only while there are some.

An export holds a file lock beside its drafts, so those of a killed process are known by a free lock.
"""

import itertools
import os
import secrets
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from pagemill.storage.files import read_local
from pagemill.storage.locations import DRAFT_PREFIX


@dataclass(frozen=True)
class Draft:
    format: str
    suffix: str
    path: Path


class Drafts:
    """The files of one export, of which only the newest is open."""

    def __init__(self, folder: Path) -> None:
        self.made: list[Draft] = []
        self._folder = folder
        self._token = secrets.token_hex(8)
        self._numbers = itertools.count()
        self._lock = _lock(folder, self._token)
        self._open: BinaryIO | None = None

    def create(self, kind: str, suffix: str) -> BinaryIO:
        self.flush()
        self._open = self._new(kind, suffix)
        return self._open

    def add(self, kind: str, suffix: str, content: bytes | Path, progress: Callable[[], None]) -> None:
        """A whole file, or a copy of one. The one that is open stays open."""
        with self._new(kind, suffix) as file:
            if isinstance(content, bytes):
                file.write(content)
            else:
                for chunk in read_local(content):
                    file.write(chunk)
                    progress()
            _sync(file)

    def _new(self, kind: str, suffix: str) -> BinaryIO:
        if not self._lock.is_locked:
            self._begin()
        path = self._folder / f"{self._token}.{next(self._numbers)}.tmp"
        self.made.append(Draft(kind, suffix, path))
        return path.open("x+b")

    def _begin(self) -> None:
        while True:
            # Never its parents: the output folder may be away.
            with suppress(FileExistsError):
                self._folder.mkdir()
                # Whoever may write outputs may write drafts.
                with suppress(OSError):
                    shutil.copymode(self._folder.parent, self._folder)
            # Until it holds a file, another export may remove the folder.
            with suppress(FileNotFoundError):
                Path(self._lock.lock_file).touch()
                self._lock.acquire()
                return

    def flush(self) -> None:
        file, self._open = self._open, None
        if file is not None:
            with file:
                _sync(file)

    def discard(self, kind: str | None = None) -> None:
        """Those of one format, or all."""
        with suppress(OSError):
            self.flush()
        for draft in self.made:
            if kind in (None, draft.format):
                draft.path.unlink(missing_ok=True)
        self.made = [draft for draft in self.made if kind not in (None, draft.format)]

    def close(self) -> None:
        try:
            self.discard()
        finally:
            _release(self._lock)


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def _lock(folder: Path, token: str) -> FileLock:
    return FileLock(folder / f"{token}.lock")


def _release(lock: FileLock) -> None:
    lock.release()
    with suppress(OSError):
        Path(lock.lock_file).unlink(missing_ok=True)
        Path(lock.lock_file).parent.rmdir()


def sweep(folder: Path) -> None:
    """Remove the drafts of exporters that were killed, whatever their job."""
    for token in {path.name.partition(".")[0] for path in folder.glob("*.*")}:
        lock = _lock(folder, token)
        # Another user's drafts are left for that user's next job.
        with suppress(Timeout, FileNotFoundError, PermissionError):
            lock.acquire(blocking=False)
            try:
                for draft in folder.glob(f"{token}.*.tmp"):
                    draft.unlink()
            finally:
                _release(lock)
    with suppress(OSError):
        folder.rmdir()
    sweep_loose(folder)


def sweep_loose(folder: Path) -> None:
    """Remove drafts that lie among the outputs, where versions with store schema 0005 wrote them."""
    for draft in folder.glob(f"{DRAFT_PREFIX}*-*.tmp"):
        draft.unlink(missing_ok=True)
