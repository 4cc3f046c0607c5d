"""manifest.jsonl: a line per input, and the record of which files in the folder are pagemill's.

Lines are added while jobs run, and a later line for an input supersedes an earlier one. `compact`
then leaves one per input.
"""

import codecs
import errno
import hashlib
import json
import posixpath
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from pagemill.documents.sniff import HEAD_BYTES, skip_reason
from pagemill.export.drafts import sweep
from pagemill.export.formats.text import json_bytes
from pagemill.export.manifest.index import Entry, ManifestIndex
from pagemill.folder_identity import FolderIdentity
from pagemill.request import MANIFEST_NAME
from pagemill.storage.locations import DRAFT_PREFIX, join, relative_to

# What a superseded line is overwritten with. It then belongs to the next line, where JSON ignores it.
PADDING = b" \t"
_PROGRESS_LINES = 1000


class OutputAwayError(OSError):
    """The output folder has vanished, or another is in its place."""

    def __init__(self, message: str) -> None:
        super().__init__(errno.ENODEV, message)

    def __reduce__(self) -> tuple[type[Self], tuple[str | None]]:
        return type(self), (self.strerror,)

    def advice(self, folder: str | None, job_id: str, has_written: bool) -> str:
        """What a job that waits for the folder says."""
        way_out = (
            f"write the job's outputs there again: `pagemill export {job_id} -o FOLDER`, with its formats"
            if has_written
            else f"put an empty {MANIFEST_NAME} there"
        )
        return (
            f"output_away: the output folder {folder} is away: {self.strerror}. "
            f"Bring it back. If it is gone for good, {way_out}."
        )


@dataclass(frozen=True)
class FileContent:
    """What a file in the folder holds now. `is_scan` if a walk would take it for a document."""

    sha256: str
    is_scan: bool


def encode(entry: Entry) -> bytes:
    line = json_bytes(entry)
    # JSON allows these raw, but many readers of lines break at them.
    for separator in "\x85\u2028\u2029":
        line = line.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return line + b"\n"


def parse_entry(line: bytes) -> Entry | None:
    try:
        entry: Entry = json.loads(line.removeprefix(codecs.BOM_UTF8))
        texts = [
            entry["location"],
            entry["path"],
            entry["name"] or "",
            entry.get("moved_from") or "",
            *entry.get("earlier_jobs", ()),
            *(o["path"] for o in (*entry["outputs"], *entry.get("edited", ()))),
        ]
    except (ValueError, KeyError, TypeError):
        return None
    return entry if all(isinstance(text, str) for text in texts) else None


class Manifest(ABC):
    """An output folder, and an index of its manifest that follows other writers in bounded memory.

    A `file` is a path below the folder, with forward slashes. Every method may raise OSError.
    """

    def __init__(self, folder: str, drafts: Path) -> None:
        self.folder = folder
        self.drafts = drafts
        # Reading millions of lines takes minutes, and is no sign of a hang.
        self.on_progress: Callable[[], None] = lambda: None
        self.index = ManifestIndex()
        self._end = 0
        self._lines = 0
        self._refreshed_at = float("-inf")

    def close(self) -> None:
        self.index.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def refresh(self) -> None:
        began = time.monotonic()
        self._catch_up()
        self._refreshed_at = began

    def entries(self) -> Iterator[Entry]:
        """The current line of each input."""
        self.refresh()
        return (entry for line in self._current_lines() if (entry := parse_entry(line)))

    def entry(self, location: str) -> Entry | None:
        """Under `locked`, since compaction moves the lines."""
        for _ in range(2):
            if (offset := self.index.offset(location)) is None:
                return None
            with self._reading() as file:
                file.seek(offset)
                entry = parse_entry(file.readline())
            if entry and entry["location"] == location:
                return entry
            self._start_over()
            self.refresh()
        raise OSError(errno.EBUSY, "another program keeps changing the manifest")

    def location_of(self, file: str) -> str:
        return join(self.folder, file)

    def is_ours(self, location: str, seen_at: float) -> bool:
        """Whether the file at a resolved location is no input, because pagemill wrote it.

        `seen_at` is when it was listed, by `time.monotonic`. An edited text output is still no input.
        """
        if not (file := relative_to(location, self.folder)):
            return False
        if file == MANIFEST_NAME or f"/{DRAFT_PREFIX}" in f"/{file}":
            return True
        # A line is written before its files, so an index that is newer than the sighting knows.
        if self._refreshed_at <= seen_at:
            self._follow()
        if not self.index.knows_file(file):
            return False
        try:
            content = self.content(file)
        except OSError:
            # As an input it is waited for, and reported if it stays unreadable.
            return False
        if content is None or not content.is_scan or content.sha256 in self.index.hashes(file):
            return True
        # Another job may have replaced it since.
        self._follow()
        return content.sha256 in self.index.hashes(file)

    def _follow(self) -> None:
        with suppress(OutputAwayError), self.locked():
            pass

    def content(self, file: str) -> FileContent | None:
        """None if there is no plain file of this name."""
        digest, head = hashlib.sha256(), b""
        if (chunks := self._chunks(file)) is None:
            return None
        for count, chunk in enumerate(chunks):
            digest.update(chunk)
            head += chunk[: HEAD_BYTES - len(head)]
            if count:
                self.on_progress()
        return FileContent(digest.hexdigest(), skip_reason(posixpath.basename(file), head) is None)

    def require_job(self, job_id: str) -> None:
        """Under `locked`, for a job that has written here: the folder must be the one that it wrote to."""
        if not self.index.knows_job(job_id):
            raise OutputAwayError("it is another folder than the one that this job began to write to")

    def sweep(self) -> None:
        """Remove the drafts of exporters that were killed."""
        sweep(self.drafts)

    @abstractmethod
    def create(self, identity: FolderIdentity | None) -> None:
        """Make the folder if it is new. Nothing else does, so that none appears on a bare mount point."""

    @abstractmethod
    def holds(self, file: str) -> bool:
        """Whether anything has this name, listed or not."""

    @abstractmethod
    def prepare(self, file: str) -> None:
        """Make the folders that a file needs."""

    @abstractmethod
    def place(self, draft: Path, file: str) -> None:
        """Make a finished draft appear under its name in one step."""

    @abstractmethod
    def set_aside(self, file: str, name: str) -> None:
        """Keep a file's content under a free name, before the file is replaced."""

    @abstractmethod
    def locked(self) -> AbstractContextManager[None]:
        """Catch up with other writers, on this host or another, and exclude them if the storage can."""

    @abstractmethod
    def append(self, entry: Entry) -> bool:
        """Add a line durably, under `locked`. False if another writer came between: decide again."""

    @abstractmethod
    def compact(self) -> None: ...

    @abstractmethod
    def _catch_up(self) -> None:
        """Hand each new line to `_learn`, after `_forget` if the manifest was replaced."""

    @abstractmethod
    def _start_over(self) -> None:
        """Read the whole manifest at the next `_catch_up`."""

    @abstractmethod
    def _chunks(self, file: str) -> Iterator[bytes] | None: ...

    @abstractmethod
    def _reading(self) -> AbstractContextManager[IO[bytes]]:
        """The lines that were learnt."""

    def overtaken(self, entry: Entry) -> bool:
        """Whether another writer has since listed other content for the files of a line just placed."""
        return False

    def _current_lines(self) -> Iterator[bytes]:
        """Lines that pagemill cannot read are somebody's notes, and are kept."""
        if not self._end:
            return
        with self._reading() as file:
            offset = 0
            while offset < self._end:
                file.seek(offset)
                if not (line := file.readline()):
                    return
                offset += len(line)
                line = line.lstrip(PADDING)
                entry = parse_entry(line)
                if self.index.offset(entry["location"]) == offset - len(line) if entry else line.strip():
                    yield line.removesuffix(b"\n") + b"\n"
                self._count_line()

    def _forget(self) -> None:
        if self._end:
            self.index.close()
            self.index = ManifestIndex()
        self._end = 0

    def _learn(self, line: bytes) -> None:
        self._end += len(line)
        text = line.lstrip(PADDING)
        self.index.wasted += len(line) - len(text)
        if entry := parse_entry(text):
            self.index.add(entry, self._end - len(text), len(text))
        self._count_line()

    def _count_line(self) -> None:
        self._lines += 1
        if self._lines % _PROGRESS_LINES == 0:
            self.on_progress()
