"""What pagemill tells producers: the same shapes over HTTP, on the Redis stream and in webhooks."""

import json
import secrets
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from pagemill.nouns import plural

JobState = Literal["queued", "running", "paused", "done", "partial", "failed", "cancelled"]
EventType = Literal["job.accepted", "job.rejected", "job.status", "job.finished"]

MISSING_PAGES_HEADER = "Pagemill-Missing-Pages"
WARNING_HEADER = "Pagemill-Warning"


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Report(BaseModel):
    """Through the json module, as pydantic's own refuses the escapes of undecodable file names."""

    model_config = ConfigDict(frozen=True)

    def to_text(self) -> str:
        return json.dumps(self.model_dump())

    @classmethod
    def from_text(cls, text: str | bytes) -> Self:
        return cls.model_validate(json.loads(text))


@dataclass(frozen=True)
class PageCounts:
    """`done`, `failed`, `running`, `waiting` and `cancelled` add up to `total`."""

    total: int
    done: int
    failed: int
    running: int
    waiting: int
    cancelled: int
    reused: int
    flagged: int
    corrected: int = 0
    checked: int = 0


@dataclass(frozen=True)
class DocumentCounts:
    """`failed` counts documents with any failure; `open` those not yet read and written."""

    total: int
    open: int
    failed: int
    skipped: int


@dataclass(frozen=True)
class WordAccuracy:
    """The share of a job's words that are right, in percent, estimated from `pages` pages that were read.

    The true share is within `margin` points of `estimate` for about four jobs in five.
    """

    estimate: float
    margin: float
    pages: int

    def __str__(self) -> str:
        margin = f" ± {self.margin:.1f} points" if self.margin else ""
        return f"Estimated word accuracy: {self.estimate:.1f} %{margin}, over {plural(self.pages, 'page')}"


class JobStatus(Report):
    """A job. The totals grow until `walked` is true. `problems` says what holds it up."""

    id: str
    state: JobState
    pages: PageCounts
    documents: DocumentCounts
    walked: bool
    cpu_seconds: float
    sources: list[str]
    output: str | None
    formats: list[str]
    profile: str
    priority: str
    idempotency_key: str | None
    labels: dict[str, str]
    created_at: str
    finished_at: str | None
    problems: list[str]
    word_accuracy: WordAccuracy | None = None
    page_range: str | None = Field(default=None, description="The request's `pages`, such as `1-3,7`.")
    pages_per_second: float | None = Field(
        default=None, description="Its share of the workers' rate. Null in lists, and while nothing moves."
    )
    seconds_left: float | None = Field(
        default=None, description="Until the pages counted so far are read. Null when the rate is."
    )

    @property
    def is_final(self) -> bool:
        return self.finished_at is not None


class DocumentStatus(Report):
    """One file of a job."""

    id: int
    job_id: str
    path: str
    state: str = Field(description="waiting, running, paused, done, partial, failed, skipped or cancelled")
    pages: int
    sha256: str | None
    error: str | None
    skip_reason: str | None
    warnings: list[str] = Field(
        default_factory=list, description="Sentences about content that was not read, and about its outputs."
    )
    error_code: str | None = Field(default=None, description="Of the first error, such as `damaged`.")


class PageStatus(Report):
    """One page of a document."""

    number: int
    state: str = Field(description="waiting, running, done, failed or cancelled")
    error: str | None
    result: dict[str, Any] | None = Field(description="The page as it stands in the `json` format.")
    error_code: str | None = None


class JobList(Report):
    items: list[JobStatus]
    next: str | None


class DocumentList(Report):
    items: list[DocumentStatus]
    next: str | None


class PageList(Report):
    items: list[PageStatus]
    next: str | None


class Event(Report):
    """`id` stays the same however often the event is sent. `entry` names the submission that it answers."""

    type: EventType
    id: str = Field(default_factory=lambda: f"evt_{secrets.token_hex(12)}")
    timestamp: str = Field(default_factory=lambda: timestamp(time.time()))
    idempotency_key: str | None = None
    entry: str | None = None
    code: str | None = None
    error: str | None = None
    data: JobStatus | None = None

    @classmethod
    def about(cls, kind: EventType, job: JobStatus, entry: str | None = None) -> Self:
        return cls(type=kind, idempotency_key=job.idempotency_key, entry=entry, data=job)
