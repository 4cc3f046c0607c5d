"""Each result's confidence: filling it in for results that lack it, and a job's mean."""

import logging
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from pagemill.db.codec import StoredPage
from pagemill.db.database import Store
from pagemill.db.schema import documents, pages, results
from pagemill.errors import DocumentError
from pagemill.page_confidence import word_count

log = logging.getLogger(__name__)

BATCH = 64
# What a request computes before it answers, at about a millisecond a page.
_CATCH_UP = 16 * BATCH
_UNSCORED = results.c.words.is_(None)
_NEXT = sa.select(*results.c["id", "status", "flags", "body"]).where(_UNSCORED)
_SCORE = sa.update(results).where(results.c.id == sa.bindparam("result"))


@dataclass(frozen=True)
class MeanConfidence:
    """Weighted by words. `unscored` counts the pages that it leaves out."""

    confidence: float | None
    words: int
    unscored: int


def score_some(store: Store) -> int:
    """One batch of the results that are older than these columns, the newest first. Returns its size."""
    with store.read() as connection:
        rows = connection.execute(_NEXT.order_by(results.c.id.desc()).limit(BATCH)).all()
    # In the order in which `drop_unused` locks them.
    if scores := [_score(row) for row in reversed(rows)]:
        with store.write() as connection:
            connection.execute(_SCORE, scores)
    return len(rows)


def _score(row: sa.Row[Any]) -> dict[str, Any]:
    try:
        page = StoredPage(row.body).page(number=1, status=row.status, flags=tuple(row.flags.split()))
    except (ValueError, DocumentError) as error:
        log.warning("The stored result %d gets no confidence: %s", row.id, error)
        return {"result": row.id, "confidence": None, "words": 0}
    return {"result": row.id, "confidence": page.confidence, "words": word_count(page)}


def catch_up(store: Store) -> int:
    """Score a small remainder, or a part of a large one. Returns how many results are left."""
    if any(score_some(store) < BATCH for _ in range(0, _CATCH_UP, BATCH)):
        return 0
    with store.read() as connection:
        return connection.execute(
            sa.select(sa.func.count()).select_from(results).where(_UNSCORED)
        ).scalar_one()


def job_confidence(store: Store, job_id: str) -> MeanConfidence:
    """Of the machine's readings. Visits every page of the job, but none of their text."""
    catch_up(store)
    query = sa.select(
        sa.func.sum(results.c.confidence * results.c.words),
        sa.func.coalesce(sa.func.sum(results.c.words), 0),
        sa.func.count().filter(_UNSCORED),
    ).select_from(documents.join(pages).join(results))
    with store.read() as connection:
        weighted, words, unscored = connection.execute(query.where(documents.c.job_id == job_id)).one()
    return MeanConfidence(round(weighted / words, 4) if words else None, words, unscored)
