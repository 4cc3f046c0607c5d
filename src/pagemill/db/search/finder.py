"""A search from end to end: the index proposes pages, and their stored text decides."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from pagemill.db.codec import StoredPage
from pagemill.db.database import Store
from pagemill.db.search import index_reader, index_writer, indexer, matching
from pagemill.db.search.index_reader import LAST_ID, Candidate, Scope
from pagemill.db.search.query import Query
from pagemill.db.search.terms import PageTerms
from pagemill.errors import UsageError
from pagemill.results import Box


@dataclass(frozen=True)
class Hit:
    """A page that matches. `path` is relative to the job's source, and `location` is the file's full name."""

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


@dataclass(frozen=True)
class Answer:
    """`next` continues the search. `unindexed` counts the stored pages that it could not look at."""

    hits: tuple[Hit, ...]
    next: str | None
    unindexed: int


@dataclass(frozen=True)
class _Cursor:
    """How far a search has come. `scattered` is its second round, for words that stand apart."""

    scattered: bool = False
    position: int = LAST_ID
    page_id: int = LAST_ID

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (parts := re.fullmatch(r"([01])-([0-9]{1,18})-([0-9]{1,18})", text)):
            raise UsageError("The cursor must be the `next` of an earlier answer to the same search.")
        return cls(parts[1] == "1", int(parts[2]), int(parts[3]))

    def __str__(self) -> str:
        return f"{self.scattered:d}-{self.position}-{self.page_id}"


def search(
    store: Store,
    text: str,
    *,
    job_id: str | None = None,
    limit: int = 20,
    after: str | None = None,
    indexing: bool = True,
) -> Answer:
    """Pages that have the words side by side come first; within each kind, those read last."""
    cursor = _Cursor.parse(after) if after else _Cursor()
    scope = index_reader.scope(store, job_id)
    unindexed = indexer.catch_up(store) if indexing else index_writer.count_missing(store)

    found: dict[tuple[str, int], tuple[_Cursor, Hit]] = {}
    more = False
    for reached, hit in _hits(store, Query.parse(text), scope, cursor, limit + 1):
        # A file that several jobs read is shown once.
        key = hit.location, hit.page
        if more := (len(found) == limit and key not in found):
            break
        found.setdefault(key, (reached, hit))
        cursor = reached
    ordered = sorted(found.values(), key=lambda at: (at[0].scattered, -at[1].document_id, at[1].page))
    return Answer(tuple(hit for _, hit in ordered), str(cursor) if more else None, unindexed)


def marked_boxes(store: Store, text: str, document_id: int, number: int) -> tuple[Box, ...]:
    """The boxes that a search for `text` gives on one page."""
    place, query = index_reader.place(store, document_id, number), Query.parse(text)
    if place is None or not query.phrases:
        return ()
    hit = _hit(place, query.as_one_phrase()) or _hit(place, query)
    return hit.boxes if hit else ()


def _hits(
    store: Store, query: Query, scope: Scope, start: _Cursor, batch: int
) -> Iterator[tuple[_Cursor, Hit]]:
    if not query.phrases:
        return
    together = query.as_one_phrase()
    for scattered in (False, True) if len(query.phrases) > 1 else (False,):
        if scattered < start.scattered:
            continue
        wanted = query if scattered else together
        resumed = start if scattered == start.scattered else _Cursor()
        below = resumed.position, resumed.page_id
        for place in index_reader.places(store, wanted.runs(), scope, below, batch):
            if hit := _hit(place, wanted, unless=together if scattered else None):
                yield _Cursor(scattered, place.position, place.page_id), hit


def _hit(place: Candidate, query: Query, unless: Query | None = None) -> Hit | None:
    page = StoredPage(place.body)
    terms = PageTerms(page.texts)
    found = matching.matches(terms, query)
    if not found or (unless and matching.matches(terms, unless)):
        return None
    marked = matching.spans(page.texts, terms, found)
    snippet = matching.snippet(page.texts, marked)
    return Hit(
        path=place.path,
        location=place.location,
        job_id=place.job_id,
        document_id=place.document_id,
        page=place.number,
        snippet=snippet.text,
        marks=snippet.marks,
        width=page.width,
        height=page.height,
        rotation=page.rotation,
        boxes=matching.boxes(page.lines({span.line for span in marked}), marked),
    )
