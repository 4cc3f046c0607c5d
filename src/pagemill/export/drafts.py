"""Outputs in the making, under names that nobody takes for outputs."""

import os
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from pagemill.storage.locations import DRAFT_PREFIX

_ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class Draft:
    format: str
    suffix: str
    path: Path


@dataclass
class Drafts:
    """The files of one export, of which only the newest is open."""

    folder: Path
    job_id: str
    made: list[Draft] = field(default_factory=list)
    _open: BinaryIO | None = None

    def create(self, kind: str, suffix: str) -> BinaryIO:
        self.flush()
        path = self.folder / f"{DRAFT_PREFIX}{self.job_id}-{secrets.token_hex(6)}.tmp"
        self.made.append(Draft(kind, suffix, path))
        self._open = path.open("x+b")
        return self._open

    def flush(self) -> None:
        file, self._open = self._open, None
        if file is not None:
            with file:
                file.flush()
                os.fsync(file.fileno())

    def discard(self, keep: int = 0) -> None:
        """All but the first `keep`."""
        with suppress(OSError):
            self.flush()
        while len(self.made) > keep:
            self.made.pop().path.unlink(missing_ok=True)


def sweep(folder: Path, job_id: str) -> None:
    """Remove the drafts of exporters that were killed: this job's, and any that are old."""
    for draft in folder.glob(f"{DRAFT_PREFIX}*.tmp"):
        with suppress(FileNotFoundError):
            ours = draft.name.startswith(f"{DRAFT_PREFIX}{job_id}-")
            if ours or draft.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                draft.unlink()
