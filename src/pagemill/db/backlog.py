"""The work that is left, from the jobs' counters: nothing here visits a page."""

from dataclasses import dataclass

import sqlalchemy as sa

from pagemill.db.columns import among
from pagemill.db.database import Store
from pagemill.db.jobs import ACTIVE, FINAL_STATES, WHOLE_REQUEST, parse_request
from pagemill.db.schema import documents, jobs

_LEFT = jobs.c.pages_total - jobs.c.pages_done - jobs.c.pages_failed
_OPEN = among(jobs.c.state, "active", "paused")


@dataclass(frozen=True)
class Backlog:
    """`oldest` is when the oldest active job with unread pages was submitted."""

    jobs: int
    pages: int
    paused_jobs: int
    paused_pages: int
    oldest: float | None


def totals(store: Store) -> Backlog:
    paused = jobs.c.state == "paused"
    query = sa.select(
        sa.func.count().filter(ACTIVE),
        sa.func.sum(_LEFT).filter(ACTIVE),
        sa.func.count().filter(paused),
        sa.func.sum(_LEFT).filter(paused),
        sa.func.min(jobs.c.created_at).filter(ACTIVE, _LEFT > 0),
    ).where(_OPEN)
    with store.read() as connection:
        active, pages, held, held_pages, oldest = connection.execute(query).one()
    return Backlog(active, int(pages or 0), held, int(held_pages or 0), oldest)


@dataclass(frozen=True)
class OpenJob:
    """`counted` is false while files are still being found or opened, so that `total` may grow."""

    id: str
    paused: bool
    priority: int
    profile: str
    sources: tuple[str, ...]
    total: int
    left: int
    failed: int
    counted: bool
    created_at: float


def open_jobs(store: Store, limit: int, job_id: str | None = None) -> list[OpenJob]:
    """Active jobs first, then by priority and age. The job named comes before all."""
    is_new = sa.and_(among(documents.c.state, "new"), documents.c.job_id == jobs.c.id)
    # Ordered as the index of new documents is, or a planner may scan all of the job's.
    new = sa.select(documents.c.id).where(is_new).order_by(documents.c.job_id, documents.c.id).limit(1)
    order = (jobs.c.id != (job_id or ""), jobs.c.state, jobs.c.priority, jobs.c.created_at)
    first = sa.select(jobs.c.id).where(_OPEN).order_by(*order).limit(limit)
    query = sa.select(jobs, WHOLE_REQUEST, _LEFT.label("unread"), new.scalar_subquery().label("unopened"))
    with store.read() as connection:
        rows = connection.execute(query.where(jobs.c.id.in_(first)).order_by(*order)).all()
    return [
        OpenJob(
            id=row.id,
            paused=row.state == "paused",
            priority=row.priority,
            profile=request.profile,
            sources=request.sources,
            total=row.pages_total,
            left=row.unread,
            failed=row.pages_failed,
            counted=row.walked and row.unopened is None,
            created_at=row.created_at,
        )
        for row, request in ((row, parse_request(row.whole_request)) for row in rows)
    ]


def first_submission(store: Store, open_after: float) -> float | None:
    """When the oldest job was submitted that is open, or still was after the given time."""
    ended_since = sa.and_(among(jobs.c.state, *FINAL_STATES), jobs.c.finished_at > open_after)
    # In two parts, each of which the index of states serves. The sum keeps that of ages from being tried.
    parts = [sa.select(sa.func.min(jobs.c.created_at + 0)).where(part) for part in (_OPEN, ended_since)]
    with store.read() as connection:
        times = connection.scalars(sa.union_all(*parts)).all()
    return min((time for time in times if time is not None), default=None)
