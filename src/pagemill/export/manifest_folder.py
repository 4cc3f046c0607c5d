"""The manifest of a folder on a disk or share: a file that writers lock and append to."""

import errno
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pagemill.export.manifest import Entry, Manifest, encode
from pagemill.request import MANIFEST_NAME
from pagemill.storage.files import open_local

_LOCK_SECONDS = 20


class FolderManifest(Manifest):
    def __init__(self, folder: str) -> None:
        super().__init__(folder, drafts=Path(folder))
        self._path = Path(folder, MANIFEST_NAME)
        self._inode = 0
        self._last_line = b""

    def holds(self, file: str) -> bool:
        return os.path.lexists(Path(self.folder, file))

    def prepare(self, file: str) -> None:
        Path(self.folder, file).parent.mkdir(parents=True, exist_ok=True)

    def place(self, draft: Path, file: str) -> None:
        try:
            draft.replace(Path(self.folder, file))
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            # The subfolder is on another disk.
            with draft.open("rb") as content, open_local(Path(self.folder, file)) as sink:
                shutil.copyfileobj(content, sink)

    @contextmanager
    def locked(self) -> Iterator[None]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with _exclusive(self._path):
            self.refresh()
            yield

    def append(self, entry: Entry) -> bool:
        with self._path.open("ab") as file:
            # Whatever follows the last line break was cut short by a crash or a full disk.
            file.truncate(self._end)
            file.write(encode(entry))
            file.flush()
            os.fsync(file.fileno())
        self.refresh()
        return True

    def compact(self) -> None:
        with self.locked():
            if not self._superseded and self._path.stat().st_size == self._end:
                return
            with open_local(self._path) as sink:
                for line in self._current_lines():
                    sink.write(line)

    def _catch_up(self) -> None:
        try:
            file = self._path.open("rb")
        except FileNotFoundError:
            self._start_over(0)
            return
        with file:
            inode = os.fstat(file.fileno()).st_ino
            file.seek(self._end - len(self._last_line))
            # Inode numbers are used again, so the last line that was read must be in its place too.
            if inode != self._inode or file.read(len(self._last_line)) != self._last_line:
                self._start_over(inode)
                file.seek(0)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._learn(line)
                self._last_line = line

    def _start_over(self, inode: int) -> None:
        self._forget()
        self._inode, self._last_line = inode, b""

    def _reading(self) -> BinaryIO:
        return self._path.open("rb")


def _busy() -> OSError:
    return OSError(errno.EBUSY, "another process holds the manifest's lock")


if sys.platform == "win32":
    from filelock import FileLock, Timeout

    from pagemill.storage.locations import DRAFT_PREFIX

    @contextmanager
    def _exclusive(path: Path) -> Iterator[None]:
        # Windows cannot replace a file that is open, so the lock is a file of its own.
        try:
            with FileLock(path.with_name(f"{DRAFT_PREFIX}lock"), timeout=_LOCK_SECONDS):
                path.touch()
                yield
        except Timeout:
            raise _busy() from None

else:
    import fcntl
    import time

    @contextmanager
    def _exclusive(path: Path) -> Iterator[None]:
        deadline = time.monotonic() + _LOCK_SECONDS
        while time.monotonic() < deadline:
            with path.open("ab") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    time.sleep(0.002)
                    continue
                # Compaction may have replaced the file since it was opened.
                if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    yield
                    return
        raise _busy()
