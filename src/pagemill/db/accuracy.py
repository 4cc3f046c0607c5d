"""A job's estimated word accuracy.

Summing up the machine's readings visits every page, so the job's row keeps the sums. What people have
corrected or checked is applied whenever the estimate is asked for.
"""

from typing import Any

import sqlalchemy as sa

from pagemill.db import confidences
from pagemill.db.database import Store
from pagemill.db.schema import documents, jobs, pages, results, revisions
from pagemill.page_confidence import CALIBRATION
from pagemill.reports import WordAccuracy

# A running job is summed up again when it has grown by this share.
_GROWTH = 0.1
_UNREAD = sa.case((results.c.flags.contains("unsupported_script"), CALIBRATION.unread_words), else_=0)
_WORDS = results.c.words + _UNREAD
_WRONG = _WORDS * (1 - results.c.confidence)
_ITS_REVISION = sa.and_(revisions.c.page_id == pages.c.id, revisions.c.number == pages.c.revision)


def _sums(*values: sa.ColumnElement[Any]) -> list[sa.ColumnElement[Any]]:
    return [sa.func.coalesce(sa.func.sum(value), 0) for value in values]


_OF_READINGS = (
    sa.select(sa.func.count(results.c.words), *_sums(_WORDS, _WRONG))
    .select_from(documents.join(pages).join(results))
    .where(documents.c.job_id == sa.bindparam("job"), pages.c.state == "done")
)
_OF_REVIEWED = (
    sa.select(
        *_sums(_WORDS, _WRONG, sa.func.coalesce(revisions.c.words, _WORDS)),
        *_sums(revisions.c.words * (1 - revisions.c.confidence)),
    )
    .select_from(pages.join(results).outerjoin(revisions, _ITS_REVISION))
    .where(pages.c.job_id == sa.bindparam("job"))
)
_OF_CHECKED = _OF_REVIEWED.where(pages.c.checked_at.is_not(None))
_OF_CORRECTED = _OF_REVIEWED.where(pages.c.revision > sa.literal_column("0"), pages.c.checked_at.is_(None))


def refresh(store: Store, job_id: str) -> None:
    with store.read() as connection:
        scored, words, wrong = connection.execute(_OF_READINGS, {"job": job_id}).one()
    sums = sa.update(jobs).values(scored_pages=scored, scored_words=words, wrong_words=wrong)
    with store.write() as connection:
        connection.execute(sums.where(jobs.c.id == job_id))


def refresh_if_stale(store: Store, job_id: str) -> bool:
    """Whether the sums were made anew."""
    query = sa.select(*jobs.c["state", "pages_done", "scored_pages"]).where(jobs.c.id == job_id)
    with store.read() as connection:
        job = connection.execute(query).first()
    if job is None:
        return False
    slack = _GROWTH * job.scored_pages if job.state == "active" else 0
    if abs(job.pages_done - job.scored_pages) <= slack:
        return False
    confidences.catch_up(store)
    refresh(store, job_id)
    return True


def estimate(connection: sa.Connection, job: sa.Row[Any]) -> WordAccuracy | None:
    """Of the job's current text, in which a checked page has no errors. None if it has no words."""
    if not job.scored_pages:
        return None
    unchecked, wrong, checked = job.scored_words, job.wrong_words, 0
    if job.pages_corrected:
        words_before, wrong_before, words_now, wrong_now = connection.execute(
            _OF_CORRECTED, {"job": job.id}
        ).one()
        unchecked, wrong = unchecked - words_before + words_now, wrong - wrong_before + wrong_now
    if job.pages_checked:
        words_before, wrong_before, checked, _ = connection.execute(_OF_CHECKED, {"job": job.id}).one()
        unchecked, wrong = unchecked - words_before, wrong - wrong_before
    # A running job's sums may lack pages that have been reviewed already.
    unchecked = max(unchecked, 0)
    wrong = min(max(wrong, 0), unchecked)
    if not (words := unchecked + checked):
        return None
    margin = CALIBRATION.margin(1 - wrong / unchecked) * unchecked / words if unchecked else 0
    return WordAccuracy(round(100 * (1 - wrong / words), 1), round(100 * margin, 1), job.scored_pages)
