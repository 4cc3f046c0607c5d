"""manifest.jsonl: a line per input, and the record of which files in the folder are pagemill's.

Lines are appended while jobs run, and a later line for an input supersedes an earlier one. `compact`
then leaves one per input.
"""

import errno
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pagemill.export.formats import json_bytes
from pagemill.output_names import fold
from pagemill.request import MANIFEST_NAME
from pagemill.store.scratch import ScratchMap

DRAFT_PREFIX = ".pagemill-"
_LOCK_SECONDS = 20

# One line, as parsed. Fields that a later version adds are carried along.
Entry = dict[str, Any]


def parse_entry(line: bytes) -> Entry | None:
    try:
        entry: Entry = json.loads(line)
        texts = [
            entry["location"],
            entry["path"],
            entry["name"] or "",
            *(o["path"] for o in entry["outputs"]),
        ]
    except (ValueError, KeyError, TypeError):
        return None
    return entry if all(isinstance(text, str) for text in texts) else None


class Manifest:
    """An index of the file that follows what other processes append, in bounded memory."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / MANIFEST_NAME
        self._index = ScratchMap()
        self._inode = 0
        self._end = 0
        self._last_line = b""
        self._superseded = 0

    def close(self) -> None:
        self._index.close()

    def is_ours(self, path: Path) -> bool:
        """Whether a file anywhere, given by its real path, is one that pagemill wrote into this folder."""
        if not path.is_relative_to(self.folder):
            return False
        if path == self.path or (path.parent == self.folder and path.name.startswith(DRAFT_PREFIX)):
            return True
        self.refresh()
        return self.lists(path.relative_to(self.folder).as_posix())

    def lists(self, file: str) -> bool:
        return self._index.get(f"exact:{file}") is not None

    def owner_of_file(self, file: str) -> str | None:
        return self._index.get(f"file:{fold(file)}")

    def owner_of_name(self, name: str) -> str | None:
        return self._index.get(f"name:{fold(name)}")

    def entry(self, location: str) -> Entry | None:
        if not (offset := self._index.get(f"input:{location}")):
            return None
        with self.path.open("rb") as file:
            file.seek(int(offset))
            return parse_entry(file.readline())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Exclude other writers, on this host or another, and catch up with them."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with _exclusive(self.path):
            self.refresh()
            yield

    def append(self, entry: Entry) -> None:
        """Add a line durably. The lock must be held."""
        with self.path.open("ab") as file:
            # Whatever follows the last whole line was cut short by a crash or a full disk.
            file.truncate(self._end)
            file.write(json_bytes(entry) + b"\n")
            file.flush()
            os.fsync(file.fileno())
        self.refresh()

    def compact(self) -> None:
        with self.locked():
            if not self._superseded:
                return
            draft = self.folder / f"{DRAFT_PREFIX}manifest.tmp"
            with self.path.open("rb") as old, draft.open("wb") as new:
                offset = 0
                for line in old:
                    entry = parse_entry(line)
                    current = entry is None or self._index.get(f"input:{entry['location']}") == str(offset)
                    if current and line.endswith(b"\n"):
                        new.write(line)
                    offset += len(line)
                new.flush()
                os.fsync(new.fileno())
            draft.replace(self.path)

    def refresh(self) -> None:
        try:
            file = self.path.open("rb")
        except FileNotFoundError:
            self._forget(0)
            return
        with file:
            inode = os.fstat(file.fileno()).st_ino
            file.seek(self._end - len(self._last_line))
            # Inode numbers are used again, so the last line that was read must be in its place too.
            if inode != self._inode or file.read(len(self._last_line)) != self._last_line:
                self._forget(inode)
                file.seek(0)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                if entry := parse_entry(line):
                    self._learn(entry)
                self._end += len(line)
                self._last_line = line

    def _forget(self, inode: int) -> None:
        if self._end:
            self._index.close()
            self._index = ScratchMap()
        self._inode, self._end, self._last_line, self._superseded = inode, 0, b"", 0

    def _learn(self, entry: Entry) -> None:
        location = entry["location"]
        self._superseded += bool(self._index.get(f"input:{location}"))
        if moved_from := entry.get("moved_from"):
            self._superseded += bool(self._index.get(f"input:{moved_from}"))
            self._index[f"input:{moved_from}"] = ""
        self._index[f"input:{location}"] = str(self._end)
        if entry["name"]:
            self._index[f"name:{fold(entry['name'])}"] = location
        for output in entry["outputs"]:
            self._index[f"file:{fold(output['path'])}"] = location
            self._index[f"exact:{output['path']}"] = ""


def _busy() -> OSError:
    return OSError(errno.EBUSY, "another process holds the manifest's lock")


if sys.platform == "win32":
    from filelock import FileLock, Timeout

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
