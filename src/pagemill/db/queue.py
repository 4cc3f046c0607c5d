"""The backlog: choosing the pages to publish, and taking back those whose time has run out.

No statement here costs more for a longer backlog. Each reads the head of an index, or the few pages
that have a deadline.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from pagemill.db.columns import NOW, among, in_list
from pagemill.db.database import Store
from pagemill.db.finalize import PageEnd, finalize
from pagemill.db.jobs import ACTIVE, parse_request
from pagemill.db.members import of_page
from pagemill.db.pages import AttemptError, record_attempt_error
from pagemill.db.records import PageMetrics
from pagemill.db.results import drop_unused, provisional_key, result_key
from pagemill.db.schema import documents, jobs, members, pages, results
from pagemill.profiles import PROFILES

# How long a page waits before looking again for the result of an identical one that is being read.
_HOLD_SECONDS = 0.5
_SWEEP_LIMIT = 1000


@dataclass(frozen=True)
class Dispatch:
    """A page to publish. Priority 0 is the highest."""

    page_id: int
    profile: str
    priority: int


@dataclass(frozen=True)
class Demand:
    """An active job with pages of one profile waiting."""

    job_id: str
    profile: str
    priority: int
    request: str


def _in(*states: str) -> sa.ColumnElement[bool]:
    return sa.and_(pages.c.due.is_not(None), among(pages.c.state, *states))


def _waiting(job_id: Any, profile: Any) -> sa.Select[Any]:
    wanted = sa.and_(among(pages.c.state, "waiting"), pages.c.profile == profile, pages.c.job_id == job_id)
    return sa.select(pages.c.id).where(wanted).order_by(pages.c.profile, pages.c.job_id, pages.c.id)


def _has_waiting(profile: str) -> sa.ColumnElement[bool]:
    # Not EXISTS, for which a planner may choose to scan the backlog.
    return _waiting(jobs.c.id, profile).limit(1).scalar_subquery().is_not(None)


def _demand(profile: str) -> sa.Select[Any]:
    columns = jobs.c.id, sa.literal(profile).label("profile"), jobs.c.priority, jobs.c.request
    query = sa.select(*columns, jobs.c.served_at).where(ACTIVE, _has_waiting(profile))
    return sa.select(query.order_by(jobs.c.priority, jobs.c.served_at).limit(32).subquery())


_DEMAND = sa.union_all(*map(_demand, PROFILES)).order_by("priority", "served_at")


def demand(store: Store) -> list[Demand]:
    """By priority, and within one the job served longest ago first."""
    with store.read() as connection:
        return [Demand(r.id, r.profile, r.priority, r.request) for r in connection.execute(_DEMAND)]


_LOAD = (
    sa.select(pages.c.state, pages.c.profile, jobs.c.priority, sa.func.count())
    .join_from(pages, jobs, jobs.c.id == pages.c.job_id)
    .where(_in("dispatched", "held"), ACTIVE)
    .group_by(pages.c.state, pages.c.profile, jobs.c.priority)
)


def load(store: Store) -> Counter[tuple[str, str, int]]:
    """Active jobs' dispatched and held pages by state, profile and priority."""
    with store.read() as connection:
        return Counter({(state, profile, rank): n for state, profile, rank, n in connection.execute(_LOAD)})


def wanted_profiles(store: Store, job_id: str | None = None) -> dict[str, int]:
    """The profiles with pages that nobody has taken, each with the best priority among them."""
    of_job = [jobs.c.id == job_id] if job_id else []
    published = sa.select(pages.c.profile, jobs.c.priority).join_from(
        pages, jobs, jobs.c.id == pages.c.job_id
    )
    query = sa.union(
        published.where(_in("dispatched"), ACTIVE, *of_job),
        *(
            sa.select(sa.literal(p), jobs.c.priority).where(ACTIVE, _has_waiting(p), *of_job)
            for p in PROFILES
        ),
    )
    with store.read() as connection:
        return dict(sorted(connection.execute(query).all(), key=lambda row: -row[1]))


_HELD_JOBS = sa.select(pages.c.job_id).where(_in("running"), pages.c.worker_id == sa.bindparam("worker"))


def jobs_held_by(store: Store, worker_id: str) -> frozenset[str]:
    with store.read() as connection:
        return frozenset(connection.scalars(_HELD_JOBS, {"worker": worker_id}))


def _of_member(column: sa.Column[Any]) -> sa.ScalarSelect[Any]:
    return sa.select(column).where(of_page()).correlate(pages).scalar_subquery()


# A result is keyed by the file that holds the page, and the page's number in it.
_FILE_SHA256 = sa.func.coalesce(
    _of_member(members.c.sha256),
    sa.select(documents.c.sha256).where(documents.c.id == pages.c.document_id).scalar_subquery(),
).label("sha256")
_PAGE_IN_FILE = (pages.c.number - sa.func.coalesce(pages.c.member, 1) + 1).label("number")
_HEAD = (
    _waiting(sa.bindparam("job"), sa.bindparam("profile"))
    .add_columns(
        pages.c.document_id,
        pages.c.result_id,
        _FILE_SHA256,
        _PAGE_IN_FILE,
        _of_member(members.c.error).label("error"),
        _of_member(members.c.error_code).label("error_code"),
    )
    .limit(sa.bindparam("limit"))
    .with_for_update(of=pages, skip_locked=True, key_share=True)
)
_KNOWN = (
    sa.select(results.c.key, results.c.id, results.c.flags)
    .where(in_list(results.c.key, "keys"))
    .order_by(results.c.id)
    # Keeps the deletion of another job from taking the result away.
    .with_for_update(read=True, key_share=True)
)
_IN_FLIGHT = sa.select(_FILE_SHA256, _PAGE_IN_FILE).where(
    _in("dispatched", "running"), pages.c.profile == sa.bindparam("profile")
)
_MOVE = sa.update(pages).where(in_list(pages.c.id, "ids")).values(due=NOW + sa.bindparam("seconds"))
_SERVED = sa.update(jobs).where(jobs.c.id == sa.bindparam("job")).values(served_at=NOW)


def dispatch(
    store: Store, job: Demand, limit: int, seconds: float, language_data: str | None = None
) -> tuple[int, list[Dispatch]]:
    """Take up to `limit` of a job's waiting pages; return how many, and those that need a worker.

    A page whose result is stored ends here, as does one whose member was refused.
    One that is identical to a page in flight is held for it.
    `language_data` is what the workers have, if that is known.
    """
    request = parse_request(job.request)
    options = request.read_options
    with store.write() as connection:
        taken = connection.execute(_HEAD, {"job": job.job_id, "profile": job.profile, "limit": limit}).all()
        head = [page for page in taken if not page.error]
        refused = [
            PageEnd(page.id, page.document_id, error=page.error, error_code=page.error_code)
            for page in taken
            if page.error
        ]
        reused: list[PageEnd] = []
        held: list[int] = []
        fresh = [page.id for page in head] if request.force else []
        if head and not request.force:
            keys = [result_key(page.sha256, page.number, job.profile, options) for page in head]
            # In this order, so that a twin that commits in between is seen by one of the two.
            in_flight = {tuple(row) for row in connection.execute(_IN_FLIGHT, {"profile": job.profile})}
            others = keys if language_data is None else [provisional_key(key, language_data) for key in keys]
            known = {row.key: row for row in connection.execute(_KNOWN, {"keys": [*keys, *others]})}
            for page, key, other in zip(head, keys, others, strict=True):
                if result := known.get(key) or known.get(other):
                    reused.append(
                        PageEnd(page.id, page.document_id, result.id, bool(result.flags), reused=True)
                    )
                else:
                    (held if (page.sha256, page.number) in in_flight else fresh).append(page.id)
                    in_flight.add((page.sha256, page.number))
        if fresh:
            connection.execute(_MOVE, {"ids": fresh, "state": "dispatched", "seconds": seconds})
        if held:
            connection.execute(_MOVE, {"ids": held, "state": "held", "seconds": _HOLD_SECONDS})
        if reused or refused:
            finalize(connection, job.job_id, [*reused, *refused], PageMetrics())
            ended = {ending.page_id for ending in reused}
            if replaced := {page.result_id for page in head if page.result_id and page.id in ended}:
                drop_unused(connection, replaced)
        connection.execute(_SERVED, {"job": job.job_id})
    return len(taken), [Dispatch(page_id, job.profile, job.priority) for page_id in fresh]


_OF_ACTIVE_JOB = sa.exists().where(jobs.c.id == pages.c.job_id, ACTIVE)
_OVERDUE = pages.c.due < NOW


def _locked(store: Store, *conditions: sa.ColumnElement[bool]) -> sa.Select[Any] | None:
    """A query that locks the pages that match, or None if none does: most sweeps need no write."""
    query = sa.select(pages).where(*conditions).limit(_SWEEP_LIMIT)
    with store.read() as connection:
        if connection.execute(query.limit(1)).first() is None:
            return None
    return query.with_for_update(of=pages, skip_locked=True, key_share=True)


def _to_backlog(connection: sa.Connection, ids: Sequence[int]) -> None:
    connection.execute(sa.update(pages).where(pages.c.id.in_(ids)).values(state="waiting", due=None))


def return_to_backlog(store: Store) -> None:
    """End holds and delays, and free the window of pages whose job was paused or cancelled."""
    for conditions in ((_in("held", "deferred"), _OVERDUE), (_in("dispatched"), ~_OF_ACTIVE_JOB)):
        if (query := _locked(store, *conditions)) is not None:
            with store.write() as connection:
                _to_backlog(connection, [page.id for page in connection.execute(query).all()])


def reclaim_orphans(store: Store, seconds: float) -> list[Dispatch]:
    """Take back pages whose worker stopped renewing. They have waited a lease, so they go first."""
    if (query := _locked(store, _in("running"), _OVERDUE)) is None:
        return []
    again = []
    with store.write() as connection:
        for page in connection.execute(query).all():
            # One lost lease is bad luck. More suggest a page that takes its whole worker down.
            failure = AttemptError("lease_lost", "the worker stopped answering", charged=page.lost_leases > 0)
            if record_attempt_error(connection, page, failure, PageMetrics()):
                values = {"state": "dispatched", "due": NOW + seconds, "lost_leases": page.lost_leases + 1}
                connection.execute(sa.update(pages).where(pages.c.id == page.id).values(values))
                again.append(Dispatch(page.id, page.profile, 0))
    return again


def unclaimed_profiles(store: Store) -> list[str]:
    """The profiles with a page that was published too long ago."""
    with store.read() as connection:
        return list(
            connection.scalars(sa.select(pages.c.profile).where(_in("dispatched"), _OVERDUE).distinct())
        )


def redispatch(store: Store, profile: str, seconds: float) -> list[Dispatch]:
    """The whole window of a profile, with a new deadline."""
    query = (
        sa.select(pages.c.id, sa.case((pages.c.lost_leases > 0, 0), else_=jobs.c.priority))
        .join_from(pages, jobs, jobs.c.id == pages.c.job_id)
        .where(_in("dispatched"), pages.c.profile == profile)
        # Pages that have failed go last, or a bad device could use up their attempts before it meets others.
        .order_by(pages.c.faults, pages.c.id)
        .with_for_update(of=pages, skip_locked=True, key_share=True)
    )
    with store.write() as connection:
        window = [Dispatch(page_id, profile, priority) for page_id, priority in connection.execute(query)]
        connection.execute(_MOVE, {"ids": [page.page_id for page in window], "seconds": seconds})
    return window


def blockage(store: Store, job_id: str | None) -> str | None:
    """The error of some page that waits for its source to come back."""
    query = sa.select(pages.c.error).where(
        _in("deferred"), pages.c.blocked_since.is_not(None), _OF_ACTIVE_JOB
    )
    if job_id:
        query = query.where(pages.c.job_id == job_id)
    with store.read() as connection:
        error: str | None = connection.scalar(query.limit(1))
    return error
