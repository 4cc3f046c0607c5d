"""manifest.jsonl: a line per input, and the record of which files in the folder are pagemill's.

Lines are added while jobs run, and a later line for an input supersedes an earlier one. `compact`
then leaves one per input.
"""

import codecs
import json
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any, Self

from pagemill.export.formats import json_bytes
from pagemill.output_names import fold
from pagemill.request import MANIFEST_NAME
from pagemill.storage.locations import DRAFT_PREFIX, join, relative_to
from pagemill.store.scratch import ScratchMap

# One line, as parsed. Fields that a later version adds are carried along.
Entry = dict[str, Any]

_PROGRESS_LINES = 1000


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
            *(o["path"] for o in entry["outputs"]),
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
        self._index = ScratchMap()
        self._end = 0
        self._lines = 0
        self._superseded = 0
        self._refreshed_at = float("-inf")

    def close(self) -> None:
        self._index.close()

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
        if not (offset := self._index.get(f"input:{location}")):
            return None
        with self._reading() as file:
            file.seek(int(offset))
            return parse_entry(file.readline())

    def location_of(self, file: str) -> str:
        return join(self.folder, file)

    def is_ours(self, location: str, seen_at: float) -> bool:
        """Whether pagemill wrote the file that was at a resolved location at a time of `time.monotonic`."""
        if not (file := relative_to(location, self.folder)):
            return False
        if file == MANIFEST_NAME or f"/{DRAFT_PREFIX}" in f"/{file}":
            return True
        # A line is written before its files, so an index that is newer than the sighting knows.
        if self._refreshed_at <= seen_at:
            self.refresh()
        return self.lists(file)

    def lists(self, file: str) -> bool:
        return self._index.get(f"exact:{file}") is not None

    def owner_of_file(self, file: str) -> str | None:
        return self._index.get(f"file:{fold(file)}")

    def owner_of_name(self, name: str) -> str | None:
        return self._index.get(f"name:{fold(name)}")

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
                entry = parse_entry(line)
                if entry is None or self._index.get(f"input:{entry['location']}") == str(offset):
                    yield line
                offset += len(line)
                self._count_line()

    def _forget(self) -> None:
        if self._end:
            self._index.close()
            self._index = ScratchMap()
        self._end = self._superseded = 0

    def _learn(self, line: bytes) -> None:
        if entry := parse_entry(line):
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
        self._end += len(line)
        self._count_line()

    def _count_line(self) -> None:
        self._lines += 1
        if self._lines % _PROGRESS_LINES == 0:
            self.on_progress()
