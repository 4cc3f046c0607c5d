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
from pagemill.search_reports import Hit

CURSOR = r"^([0-3])-([0-9]{1,18})-([0-9]{1,18})$"


@dataclass(frozen=True)
class Answer:
    """`next` continues the search. `unindexed` counts the stored pages that it could not look at."""

    hits: tuple[Hit, ...]
    next: str | None
    unindexed: int


@dataclass(frozen=True)
class _Cursor:
    """How far a search has come. `rank` is that of its current round."""

    rank: int = 0
    position: int = LAST_ID
    page_id: int = LAST_ID

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (parts := re.fullmatch(CURSOR, text)):
            raise UsageError("The cursor must be the `next` of an earlier answer to the same search.")
        return cls(int(parts[1]), int(parts[2]), int(parts[3]))

    def __str__(self) -> str:
        return f"{self.rank}-{self.position}-{self.page_id}"


@dataclass(frozen=True)
class _Round:
    """One way in which a page can match. `marked` says what is marked on such a page."""

    rank: int
    wanted: Query
    marked: Query
    exact: bool


def _rounds(text: str, tolerant: bool) -> list[_Round]:
    """The words side by side, then apart; then the same with their misreadings."""
    typed = Query.parse(text)
    if not typed.phrases:
        return []
    widened = typed.tolerant() if tolerant else typed
    rounds = [
        _Round(0, typed.as_one_phrase(), widened.as_one_phrase(), exact=True),
        _Round(1, typed, widened, exact=True),
        _Round(2, widened.as_one_phrase(), widened.as_one_phrase(), exact=False),
        _Round(3, widened, widened, exact=False),
    ]
    distinct: dict[Query, _Round] = {}
    for candidate in rounds:
        distinct.setdefault(candidate.wanted, candidate)
    return list(distinct.values())


def search(
    store: Store,
    text: str,
    *,
    job_id: str | None = None,
    limit: int = 20,
    after: str | None = None,
    indexing: bool = True,
    tolerant: bool = False,
) -> Answer:
    """Exact hits come first, and those with the words side by side; within each kind, the pages read last."""
    cursor = _Cursor.parse(after) if after else _Cursor()
    scope = index_reader.scope(store, job_id)
    unindexed = indexer.catch_up(store) if indexing else index_writer.count_missing(store)

    found: dict[tuple[str, int], tuple[_Cursor, Hit]] = {}
    more = False
    for reached, hit in _hits(store, _rounds(text, tolerant), scope, cursor, limit + 1):
        # A file that several jobs read is shown once.
        key = hit.location, hit.page
        if more := (len(found) == limit and key not in found):
            break
        found.setdefault(key, (reached, hit))
        cursor = reached
    ordered = sorted(found.values(), key=lambda at: (at[0].rank, -at[1].document_id, at[1].page))
    return Answer(tuple(hit for _, hit in ordered), str(cursor) if more else None, unindexed)


def marked_boxes(
    store: Store, text: str, document_id: int, number: int, *, tolerant: bool = False
) -> tuple[Box, ...]:
    """The boxes that a search for `text` gives on one page."""
    place = index_reader.place(store, document_id, number)
    hits = (_hit(place, current, []) for current in _rounds(text, tolerant)) if place else ()
    return next((hit.boxes for hit in hits if hit), ())


def _hits(
    store: Store, rounds: list[_Round], scope: Scope, start: _Cursor, batch: int
) -> Iterator[tuple[_Cursor, Hit]]:
    for index, current in enumerate(rounds):
        if current.rank < start.rank:
            continue
        resumed = start if current.rank == start.rank else _Cursor()
        below = resumed.position, resumed.page_id
        for place in index_reader.places(store, current.wanted, scope, below, batch):
            if hit := _hit(place, current, rounds[:index]):
                yield _Cursor(current.rank, place.position, place.page_id), hit


def _hit(place: Candidate, current: _Round, earlier: list[_Round]) -> Hit | None:
    """None also for a page that an earlier round has found."""
    page = StoredPage(place.body)
    terms = PageTerms(page.texts)
    found = matching.matches(terms, current.wanted)
    if not found or any(matching.matches(terms, other.wanted) for other in earlier):
        return None
    marked = matching.spans(page.texts, terms, found)
    first = marked[0]
    if current.marked != current.wanted:
        found = sorted({*found, *matching.matches(terms, current.marked)}, key=lambda places: places.start)
        marked = matching.spans(page.texts, terms, found)
    snippet = matching.snippet(page.texts, marked, first)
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
        exact=current.exact,
        sha256=place.sha256,
    )
