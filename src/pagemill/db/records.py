"""The records that lanes fill in for the store. Importing them loads no SQL library."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from pagemill.db import codec
from pagemill.page_confidence import word_count
from pagemill.request import ReadOptions
from pagemill.results import Flag, Page, Provenance, ReadStatus

_STRUCTURE_STAGES = ("detect_tables", "recognise_tables", "detect_layout")


@dataclass(frozen=True)
class Fingerprint:
    """A file's content, and the cheap signs that it has not changed.

    Only a `signature` vouches for the content: another file may have the same size and date.
    """

    sha256: str
    size: int
    modified_ns: int
    signature: str | None = None


def volume_sha256(members: Iterable[str | None]) -> str:
    """The hash of its members' hashes in order, one on each line, with "-" for one that is missing."""
    return hashlib.sha256("".join(f"{sha256 or '-'}\n" for sha256 in members).encode()).hexdigest()


@dataclass(frozen=True)
class PageMetrics:
    """What a page cost. `batch_rows` is its share of the recogniser's rows, padding included."""

    device_id: str = ""
    cpu_seconds: float = 0
    busy_seconds: float = 0
    lines: int = 0
    batch_rows: float = 0
    stage_seconds: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def total(cls, pages: Sequence[Self]) -> Self:
        """Of pages that one device read."""
        stages: dict[str, float] = defaultdict(float)
        for page in pages:
            for name, seconds in page.stage_seconds.items():
                stages[name] += seconds
        return cls(
            pages[0].device_id,
            sum(page.cpu_seconds for page in pages),
            sum(page.busy_seconds for page in pages),
            sum(page.lines for page in pages),
            sum(page.batch_rows for page in pages),
            stages,
        )

    def seconds_in(self, stage: str) -> float:
        """With its parts: `detect` includes `detect_tables`."""
        return sum(seconds for name, seconds in self.stage_seconds.items() if name.partition("_")[0] == stage)

    @property
    def structure_seconds(self) -> float:
        return sum(self.stage_seconds.get(name, 0) for name in _STRUCTURE_STAGES)


@dataclass(frozen=True)
class PackedPage:
    """A page as a lane hands it over, ready to be stored."""

    status: ReadStatus
    flags: tuple[Flag, ...]
    body: bytes
    confidence: float | None
    words: int
    recogniser: str | None = None
    advice: str | None = None
    # What only the lane knows of it: the precision, and Tesseract's part.
    provenance: Provenance | None = None
    # The data that the lane had, if more might have let it read the page.
    language_data: str | None = None

    @classmethod
    def of(cls, page: Page, language_data: str | None = None) -> Self:
        return cls(
            page.status,
            page.flags,
            codec.pack(page),
            page.confidence,
            word_count(page),
            page.recogniser,
            page.advice,
            page.provenance,
            language_data,
        )


@dataclass(frozen=True)
class PageLease:
    """The right to read a page, and all that reading it takes."""

    id: int
    attempt: int
    job_id: str
    document_id: int
    number: int
    profile: str
    location: str
    fingerprint: Fingerprint
    options: ReadOptions
    roots: tuple[str, ...] | None
    blocked_seconds: float
    password: str | None = field(repr=False)
    # In a volume, how many of its pages come before the file at `location`.
    pages_before: int = 0

    @property
    def page_in_file(self) -> int:
        return self.number - self.pages_before
