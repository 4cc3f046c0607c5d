"""What the API and the Python client tell of corrections and review."""

from typing import Any, Literal

from pydantic import Field

from pagemill.reports import Report
from pagemill.results import Page


class CheckMark(Report):
    """Who marked a page as checked, and when."""

    author: str
    at: str


class PageContent(Report):
    """A page that has been read, with what a correction of it must name."""

    document_id: int
    number: int
    revision: int = Field(description="0 for the machine's reading.")
    reading: int = Field(description="Identifies the machine's reading, which `retry` may replace.")
    can_undo: bool
    checked: CheckMark | None
    result: dict[str, Any] = Field(description="The page as it stands in the `json` format.")

    @property
    def page(self) -> Page:
        return Page.from_json(self.result)


class LineChange(Report):
    """`before` is null for a line that was added, and `after` for one that was deleted."""

    line: str
    before: str | None
    after: str | None
    moved: bool = False


class Revision(Report):
    number: int
    author: str
    created_at: str
    kind: Literal["edit", "undo"]
    restores: int | None = Field(description="For an undo, the revision whose content it has.")
    file: str | None = Field(description="The edited output that it was taken from, if any.")
    changes: list[LineChange]


class RevisionList(Report):
    items: list[Revision]
    next: str | None


class ReviewItem(Report):
    """A page to look at. `confidence`, `words` and `flags` are those of the machine's reading."""

    job_id: str
    document_id: int
    path: str
    page: int
    confidence: float | None
    words: int | None
    flags: list[str]
    revision: int
    checked: CheckMark | None


class ReviewList(Report):
    items: list[ReviewItem]
    next: str | None
    unscored: int = Field(description="Stored pages whose confidence is not computed yet, after an upgrade.")


class ReviewSample(Report):
    items: list[ReviewItem]
    population: int = Field(description="The number of pages that they were drawn from.")


class JobQuality(Report):
    """How well a job was read, and how far people have come with it."""

    confidence: float | None = Field(description="The mean of the machine's readings, weighted by words.")
    words: int
    corrected: int
    checked: int
    unscored: int = Field(description="Pages that `confidence` and `words` leave out so far.")
    outputs_pending: int = Field(description="Documents whose output folder has yet to get a correction.")
    problems: list[str] = Field(description="What holds those up.")
