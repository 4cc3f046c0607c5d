"""What `pagemill search`, the API and the Python client tell of a search."""

from dataclasses import dataclass

from pydantic import Field

from pagemill.reports import Report
from pagemill.results import Box


@dataclass(frozen=True)
class Hit:
    """A page that matches. `path` is relative to the job's source, and `location` is the file's full name.

    `exact` is false if only a tolerant search finds it. `sha256` is the file's.
    """

    path: str
    location: str
    job_id: str
    document_id: int
    page: int
    snippet: str
    marks: tuple[tuple[int, int], ...]
    width: int
    height: int
    rotation: int
    boxes: tuple[Box, ...]
    exact: bool = True
    sha256: str | None = None


class HitList(Report):
    hits: list[Hit]
    next: str | None
    unindexed: int = Field(description="Stored pages that were not searched, since the index lacks them.")
    indexing: bool = Field(description="Whether indexing is on.")
