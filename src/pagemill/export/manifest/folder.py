"""The manifest of a folder on a disk or share: a file that writers lock and append to."""

import errno
import os
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import BinaryIO

from pagemill.export.drafts import Drafts, sweep_loose
from pagemill.export.manifest.base import PADDING, Manifest, OutputAwayError, encode, parse_entry
from pagemill.export.manifest.index import Entry
from pagemill.folder_identity import FolderIdentity
from pagemill.request import MANIFEST_NAME
from pagemill.storage.files import open_local, read_local, sync_folder
from pagemill.storage.locations import DRAFT_PREFIX

_LOCK_SECONDS = 20
# The file is written anew once this share of it is padding, which spreads that cost evenly over the jobs.
_MAX_WASTE = 0.1


class FolderManifest(Manifest):
    def __init__(self, folder: str) -> None:
        super().__init__(folder, drafts=Path(folder, f"{DRAFT_PREFIX}drafts"))
        self._path = Path(folder, MANIFEST_NAME)
        self._inode = 0
        self._last_line = b""
        self._has_empty_line = False
        self._swept_loose = False

    def create(self, identity: FolderIdentity | None) -> None:
        if self._path.exists():
            return
        if identity and not identity.is_present():
            raise OutputAwayError(f"{identity.folder} is gone, or is not the folder that it was")
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.touch()
        sync_folder(self._path.parent)

    def holds(self, file: str) -> bool:
        return os.path.lexists(Path(self.folder, file))

    def prepare(self, file: str) -> None:
        for parent in reversed(Path(file).parents[:-1]):
            Path(self.folder, parent).mkdir(exist_ok=True)

    def place(self, draft: Path, file: str) -> None:
        try:
            draft.replace(Path(self.folder, file))
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            # The subfolder is on another disk.
            with draft.open("rb") as content, open_local(Path(self.folder, file)) as sink:
                shutil.copyfileobj(content, sink)

    def set_aside(self, file: str, name: str) -> None:
        Path(self.folder, file).rename(Path(self.folder, name))

    def sweep(self) -> None:
        super().sweep()
        # Once, as it lists the whole folder.
        if not self._swept_loose:
            sweep_loose(Path(self.folder))
            self._swept_loose = True

    @contextmanager
    def locked(self) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                stack.enter_context(_exclusive(self._path))
            except FileNotFoundError:
                self._start_over()
                raise OutputAwayError(f"its {MANIFEST_NAME} is gone") from None
            self.refresh()
            yield

    def append(self, entry: Entry) -> bool:
        with self._path.open("r+b") as file:
            # Whatever follows the last whole line was cut short by a crash or a full disk.
            file.truncate(self._end)
            file.seek(self._end)
            file.write(b"\n" * (self._last_line[-1:] not in b"\n") + encode(entry))
            file.flush()
            os.fsync(file.fileno())
        self.refresh()
        return True

    def compact(self) -> None:
        with self.locked():
            is_untidy = self._has_empty_line or self._path.stat().st_size != self._end
            if is_untidy or self.index.wasted > _MAX_WASTE * self._end:
                self._rewrite()
            elif self.index.superseded:
                self._pad_superseded()

    def _rewrite(self) -> None:
        with closing(Drafts(self.drafts)) as drafts:
            drafts.create("manifest", "").writelines(self._current_lines())
            drafts.flush()
            drafts.made[0].path.replace(self._path)
        sync_folder(self._path.parent)
        self._start_over()

    def _pad_superseded(self) -> None:
        """The line breaks go last, so that a power cut cannot join half a line to a current one."""
        line_ends = []
        with self._path.open("r+b") as file:
            for offset in self.index.superseded:
                file.seek(offset)
                line = file.readline()
                # Another writer may have done it.
                entry = parse_entry(line) if line[:1] not in PADDING else None
                if entry and self.index.offset(entry["location"]) != offset:
                    file.seek(offset)
                    file.write(_padding(line)[:-1])
                    line_ends.append(file.tell())
            file.flush()
            os.fsync(file.fileno())
            for offset in line_ends:
                file.seek(offset)
                file.write(b" ")
        del self.index.superseded[:]

    def _catch_up(self) -> None:
        try:
            file = self._path.open("rb")
        except FileNotFoundError:
            self._start_over()
            return
        with file:
            inode = os.fstat(file.fileno()).st_ino
            file.seek(self._end - len(self._last_line))
            # Inode numbers are used again, so the last line that was read must be in its place too.
            found = file.read(len(self._last_line))
            if inode != self._inode or found not in (self._last_line, _padding(self._last_line)):
                self._start_over()
                self._inode = inode
                file.seek(0)
            for line in file:
                # An editor may have dropped the last line break.
                if not line.endswith(b"\n") and not parse_entry(line):
                    break
                self._learn(line)
                self._last_line = line.lstrip(PADDING)
                self._has_empty_line |= line.isspace()

    def _start_over(self) -> None:
        self._forget()
        self._inode, self._last_line, self._has_empty_line = 0, b"", False

    def _chunks(self, file: str) -> Iterator[bytes] | None:
        path = Path(self.folder, file)
        return read_local(path) if path.is_file() and not path.is_symlink() else None

    def _reading(self) -> BinaryIO:
        return self._path.open("rb")


def _padding(line: bytes) -> bytes:
    """As long as the line. It spells the line's CRC, by which a writer still finds its place in the file."""
    bits = f"{zlib.crc32(line):032b}".encode()
    return bits.translate(bytes.maketrans(b"01", PADDING)).ljust(len(line))


def _busy() -> OSError:
    return OSError(errno.EBUSY, "another process holds the manifest's lock")


if sys.platform == "win32":
    from filelock import FileLock, Timeout

    @contextmanager
    def _exclusive(path: Path) -> Iterator[None]:
        # Windows cannot replace a file that is open, so the lock is a file of its own.
        path.stat()
        try:
            with FileLock(path.with_name(f"{DRAFT_PREFIX}lock"), timeout=_LOCK_SECONDS):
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
            with path.open("r+b") as file:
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
