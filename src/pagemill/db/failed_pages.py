"""Which job's pages fail, and why."""

from dataclasses import dataclass

import sqlalchemy as sa

from pagemill.db.columns import among
from pagemill.db.database import Store
from pagemill.db.jobs import ACTIVE, FINAL_STATES
from pagemill.db.schema import jobs, pages


@dataclass(frozen=True)
class FailingJob:
    """`error` is that of its last failed page."""

    id: str
    error: str


def worst_job(store: Store, since: float) -> FailingJob | None:
    """The one with most failed pages, of those that are active or have ended since then."""
    has_ended = sa.and_(among(jobs.c.state, *FINAL_STATES), jobs.c.finished_at > since)
    worst = sa.select(jobs.c.id).where(sa.or_(ACTIVE, has_ended), jobs.c.pages_failed > 0)
    job_id = worst.order_by(jobs.c.pages_failed.desc()).limit(1).scalar_subquery()
    query = sa.select(pages.c.job_id, pages.c.error).where(
        pages.c.job_id == job_id, among(pages.c.state, "failed")
    )
    with store.read() as connection:
        row = connection.execute(query.order_by(pages.c.id.desc()).limit(1)).first()
    return None if row is None else FailingJob(row.job_id, row.error or "")
