"""The work that is left, from the jobs' counters: no statement here costs more for a longer backlog."""

import json
from dataclasses import dataclass

import sqlalchemy as sa

from pagemill.db.columns import among
from pagemill.db.database import Store
from pagemill.db.jobs import ACTIVE, WHOLE_REQUEST
from pagemill.db.schema import documents, jobs, pages

_LEFT = jobs.c.pages_total - jobs.c.pages_done - jobs.c.pages_failed
_OPEN = among(jobs.c.state, "active", "paused")
_BLOCKED_JOBS = sa.select(pages.c.job_id).where(
    pages.c.due.is_not(None), among(pages.c.state, "deferred"), pages.c.blocked_since.is_not(None)
)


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
        active, unread, held, held_pages, oldest = connection.execute(query).one()
    return Backlog(active, int(unread or 0), held, int(held_pages or 0), oldest)


@dataclass(frozen=True)
class OpenJob:
    """`counted` is false while files are still being found or opened, so that `total` may grow.

    A `blocked` job has a page that waits for its source to come back.
    """

    id: str
    paused: bool
    priority: int
    profile: str
    sources: tuple[str, ...]
    total: int
    left: int
    failed: int
    counted: bool
    blocked: bool
    created_at: float


def open_jobs(store: Store, limit: int, job_id: str | None = None) -> list[OpenJob]:
    """Active jobs first, then by priority and age. The job named comes before all."""
    is_new = sa.and_(among(documents.c.state, "new"), documents.c.job_id == jobs.c.id)
    # Ordered as the index of new documents is, or a planner may scan all of the job's.
    new = sa.select(documents.c.id).where(is_new).order_by(documents.c.job_id, documents.c.id).limit(1)
    order = (jobs.c.id != (job_id or ""), jobs.c.state, jobs.c.priority, jobs.c.created_at)
    first = sa.select(jobs.c.id).where(_OPEN).order_by(*order).limit(limit)
    counts = jobs.c["id", "state", "priority", "pages_total", "pages_failed", "walked", "created_at"]
    query = sa.select(*counts, WHOLE_REQUEST, _LEFT.label("unread"), new.scalar_subquery().label("unopened"))
    with store.read() as connection:
        rows = connection.execute(query.where(jobs.c.id.in_(first)).order_by(*order)).all()
        blocked = set(connection.scalars(_BLOCKED_JOBS))
    return [
        OpenJob(
            id=row.id,
            paused=row.state == "paused",
            priority=row.priority,
            profile=request["profile"],
            sources=tuple(request["sources"]),
            total=row.pages_total,
            left=row.unread,
            failed=row.pages_failed,
            counted=row.walked and row.unopened is None,
            blocked=row.id in blocked,
            created_at=row.created_at,
        )
        # Not `parse_request`, whose checks would take most of the time.
        for row, request in ((row, json.loads(row.whole_request)) for row in rows)
    ]
