"""Which pages to look at: the least confident first, or a random sample of a job."""

import hashlib
import heapq
import re
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from pagemill.db import confidences
from pagemill.db.database import Store
from pagemill.db.jobs import find
from pagemill.db.revisions import check_mark
from pagemill.db.schema import documents, jobs, pages, results
from pagemill.errors import UsageError
from pagemill.review_reports import ReviewItem, ReviewList, ReviewSample

CURSOR = r"^([01]\.[0-9]{1,12})-([0-9]{1,18})-([0-9]{1,18})$"
_DOCUMENTS_PER_QUERY = 5000

_ITEMS = sa.select(
    *pages.c["id", "job_id", "document_id", "number", "result_id", "revision", "checked_at", "checked_by"],
    *results.c["confidence", "words", "flags"],
    documents.c.path,
).select_from(documents.join(pages).join(results))


def worst_first(
    store: Store,
    *,
    job_id: str | None = None,
    checked: bool | None = False,
    flagged_only: bool = False,
    after: str | None = None,
    limit: int = 100,
) -> ReviewList:
    """Pages that have words, by the confidence of the machine's reading. `checked=None` lists both kinds."""
    unscored = confidences.catch_up(store)
    keys: list[Any] = [results.c.confidence, results.c.id, pages.c.id]
    query = sa.select(pages.c.id).select_from(pages.join(results)).where(results.c.confidence.is_not(None))
    query = query.where(pages.c.flagged if flagged_only else sa.true())
    if checked is not None:
        query = query.where(pages.c.checked_at.is_not(None) if checked else pages.c.checked_at.is_(None))
    if checked:
        # Few pages are checked, so they are better sorted than sought along the index of confidences.
        keys[0] = results.c.confidence + 0
    with store.read() as connection:
        if job_id is None:
            state = sa.select(jobs.c.state).where(jobs.c.id == pages.c.job_id).scalar_subquery()
            query = query.where(state != "deleting")
        # A large job is found soonest along the index of confidences, and a small one by its documents.
        elif 50 * find(connection, job_id).pages_total > (connection.scalar(sa.func.max(results.c.id)) or 0):
            query = query.where(pages.c.job_id + "" == job_id)
        else:
            keys[0] = results.c.confidence + 0
            query = query.join(documents).where(documents.c.job_id == job_id)
        if after is not None:
            confidence, *ids = _parse_cursor(after)
            last = sa.tuple_(sa.literal(confidence), *(sa.literal(i, sa.BigInteger) for i in ids))
            query = query.where(keys[0] >= confidence, sa.tuple_(*keys) > last)
        rows = _rows(connection, list(connection.scalars(query.order_by(*keys).limit(limit + 1))))
    end = rows[limit - 1] if len(rows) > limit else None
    following = end and f"{end.confidence:.12f}-{end.result_id}-{end.id}"
    return ReviewList(items=list(map(_item, rows[:limit])), next=following, unscored=unscored)


def _parse_cursor(text: str) -> tuple[float, int, int]:
    if not (parts := re.match(CURSOR, text)):
        raise UsageError("The cursor must be the `next` of an earlier answer.")
    return float(parts[1]), int(parts[2]), int(parts[3])


def sample(store: Store, job_id: str, size: int, seed: int = 0) -> ReviewSample:
    """Of the pages that were read and are not blank. With the same seed, a larger sample begins alike."""
    population = 0

    def drawn() -> Iterator[tuple[bytes, int]]:
        nonlocal population
        for page_id in _page_ids(store, job_id):
            population += 1
            yield hashlib.sha256(f"{job_id} {seed} {page_id}".encode()).digest(), page_id

    confidences.catch_up(store)
    ids = [page_id for _, page_id in heapq.nsmallest(size, drawn())]
    with store.read() as connection:
        return ReviewSample(items=list(map(_item, _rows(connection, ids))), population=population)


def _page_ids(store: Store, job_id: str) -> Iterator[int]:
    listed = sa.select(documents.c.id).where(documents.c.job_id == job_id).order_by(documents.c.id)
    read = sa.select(pages.c.id).select_from(documents.join(pages).join(results))
    read = read.where(documents.c.job_id == job_id, results.c.status != "blank")
    with store.read() as connection:
        find(connection, job_id)
        after = 0
        while ids := connection.scalars(
            listed.where(documents.c.id > after).limit(_DOCUMENTS_PER_QUERY)
        ).all():
            yield from connection.scalars(read.where(documents.c.id.between(ids[0], ids[-1]))).all()
            after = ids[-1]


def _rows(connection: sa.Connection, ids: list[int]) -> list[sa.Row[Any]]:
    found = {row.id: row for row in connection.execute(_ITEMS.where(pages.c.id.in_(ids)))}
    return [found[page_id] for page_id in ids if page_id in found]


def _item(row: sa.Row[Any]) -> ReviewItem:
    return ReviewItem(
        job_id=row.job_id,
        document_id=row.document_id,
        path=row.path,
        page=row.number,
        confidence=row.confidence,
        words=row.words,
        flags=row.flags.split(),
        revision=row.revision,
        checked=check_mark(row),
    )
