"""Jobs: creating them, reading their state, and the lease under which they are walked and finished."""

import json
import secrets
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from pagemill.db import accuracy, outbox
from pagemill.db.columns import NOW, among
from pagemill.db.database import Store
from pagemill.db.leases import Leases
from pagemill.db.schema import PRIORITIES, documents, jobs, long_requests, pages, results
from pagemill.errors import NotFoundError
from pagemill.reports import DocumentCounts, Event, JobState, JobStatus, PageCounts, WordAccuracy, timestamp
from pagemill.request import AcceptedRequest

FINAL_STATES = ("done", "partial", "failed", "cancelled")
ACTIVE = among(jobs.c.state, "active")
LEASES = Leases(jobs)
_VISIBLE = jobs.c.state != "deleting"
_LONG_REQUEST = 2000
# `jobs.c.request` is enough for work on a document or a page, but may lack sources and labels.
WHOLE_REQUEST = sa.func.coalesce(
    sa.select(long_requests.c.request).where(long_requests.c.job_id == jobs.c.id).scalar_subquery(),
    jobs.c.request,
).label("whole_request")


@dataclass(frozen=True)
class Job:
    id: str
    state: JobState
    request: AcceptedRequest
    walked: bool
    pages: PageCounts
    documents: DocumentCounts
    cpu_seconds: float
    created_at: float
    finished_at: float | None
    error: str | None
    word_accuracy: WordAccuracy | None = None

    @property
    def is_final(self) -> bool:
        return self.state in FINAL_STATES

    def status(self, problems: Sequence[str] = ()) -> JobStatus:
        request = self.request
        return JobStatus(
            id=self.id,
            state=self.state,
            pages=self.pages,
            documents=self.documents,
            walked=self.walked,
            cpu_seconds=round(self.cpu_seconds, 3),
            sources=list(request.sources),
            output=request.output,
            formats=list(request.formats),
            profile=request.profile,
            priority=request.priority,
            idempotency_key=request.idempotency_key,
            labels=request.labels,
            created_at=timestamp(self.created_at),
            finished_at=None if self.finished_at is None else timestamp(self.finished_at),
            problems=list(problems),
            word_accuracy=self.word_accuracy,
            page_range=request.pages,
        )


@dataclass(frozen=True)
class JobLease:
    """The right to walk a job's sources or, once `walked`, to finish it."""

    id: str
    attempt: int
    walked: bool
    request: AcceptedRequest
    has_written: bool = False


@lru_cache(maxsize=64)
def parse_request(text: str) -> AcceptedRequest:
    # The json module, because pydantic's own parser refuses the escapes of undecodable file names.
    return AcceptedRequest.model_validate(json.loads(text))


def create(store: Store, request: AcceptedRequest) -> str:
    with store.write(durable=True) as connection:
        return insert(connection, request)


def insert(connection: sa.Connection, request: AcceptedRequest) -> str:
    job_id = secrets.token_hex(6)
    fields = request.model_dump() | {"had_password": request.password is not None}
    whole = json.dumps(fields)
    is_long = len(whole) > _LONG_REQUEST
    connection.execute(
        sa.insert(jobs).values(
            id=job_id,
            state="active",
            request=json.dumps(fields | {"sources": request.sources[:1], "labels": {}}) if is_long else whole,
            password=request.password and request.password.get_secret_value(),
            priority=PRIORITIES.index(request.priority),
            created_at=NOW,
        )
    )
    if is_long:
        connection.execute(sa.insert(long_requests).values(job_id=job_id, request=whole))
    return job_id


def change_request(connection: sa.Connection, job_id: str, fields: dict[str, Any]) -> None:
    """Of a locked job, in the short form and the whole one."""
    for table, key in ((jobs, jobs.c.id), (long_requests, long_requests.c.job_id)):
        if stored := connection.scalar(sa.select(table.c.request).where(key == job_id)):
            changed = json.dumps(json.loads(stored) | fields)
            connection.execute(sa.update(table).where(key == job_id).values(request=changed))


def get(store: Store, job_id: str) -> Job:
    with store.read() as connection:
        return snapshot(connection, job_id)


def with_fresh_accuracy(store: Store, job: Job) -> Job:
    """Visits every page of the job if it has changed enough since the last such visit."""
    return get(store, job.id) if accuracy.refresh_if_stale(store, job.id) else job


def snapshot(connection: sa.Connection, job_id: str) -> Job:
    return _snapshots(connection, [find(connection, job_id)])[0]


def find(connection: sa.Connection, job_id: str, *, lock: bool = False) -> sa.Row[Any]:
    query = sa.select(jobs, WHOLE_REQUEST).where(jobs.c.id == job_id, _VISIBLE)
    row = None
    if job_id.isascii() and job_id.isalnum():
        row = connection.execute(query.with_for_update(key_share=True) if lock else query).first()
    if row is None:
        raise NotFoundError(f"There is no job {job_id!r}. `pagemill status` lists the jobs.")
    return row


def recent(
    store: Store, limit: int, *, open_only: bool = False, before: tuple[float, str] | None = None
) -> list[Job]:
    """The newest jobs first. `before` is the creation time and id of the last one already seen."""
    wanted = among(jobs.c.state, "active", "paused") if open_only else _VISIBLE
    query = sa.select(jobs, WHOLE_REQUEST).where(wanted)
    query = query.order_by(jobs.c.created_at.desc(), jobs.c.id.desc()).limit(limit)
    if before is not None:
        at, job_id = before
        query = query.where(jobs.c.created_at <= at, sa.or_(jobs.c.created_at < at, jobs.c.id < job_id))
    with store.read() as connection:
        return _snapshots(connection, connection.execute(query).all())


def _snapshots(connection: sa.Connection, rows: Sequence[sa.Row[Any]]) -> list[Job]:
    query = sa.select(pages.c.job_id).where(pages.c.due.is_not(None), pages.c.state == "running")
    running = Counter(connection.scalars(query))
    return [_snapshot(row, running[row.id], accuracy.estimate(connection, row)) for row in rows]


def _snapshot(row: sa.Row[Any], running: int, word_accuracy: WordAccuracy | None) -> Job:
    finished = row.pages_done + row.pages_failed
    # Cancelling changes one row, however long the backlog: unfinished pages are cancelled with their job.
    cancelled = row.pages_total - finished if row.state == "cancelled" else 0
    running = min(running, row.pages_total - finished - cancelled)
    return Job(
        id=row.id,
        state=row.state if row.state != "active" else "running" if finished or running else "queued",
        request=parse_request(row.whole_request),
        walked=row.walked,
        pages=PageCounts(
            total=row.pages_total,
            done=row.pages_done,
            failed=row.pages_failed,
            running=running,
            waiting=row.pages_total - finished - cancelled - running,
            cancelled=cancelled,
            reused=row.pages_reused,
            flagged=row.pages_flagged,
            corrected=row.pages_corrected,
            checked=row.pages_checked,
        ),
        documents=DocumentCounts(
            row.documents_total, row.documents_open, row.documents_failed, row.documents_skipped
        ),
        cpu_seconds=row.cpu_seconds,
        created_at=row.created_at,
        finished_at=row.finished_at,
        error=row.error,
        word_accuracy=word_accuracy,
    )


@dataclass(frozen=True)
class Tally:
    """A job's finished pages by status and by flag, and those it really read by device."""

    statuses: dict[str, int]
    flags: dict[str, int]
    devices: dict[tuple[str, str], int]


def tally(store: Store, job_id: str) -> Tally:
    """Visits every page of the job: for summaries, not for polling."""
    columns = results.c.status, results.c.flags, results.c.provider, results.c.device, pages.c.reused
    query = (
        sa.select(*columns, sa.func.count())
        .select_from(documents.join(pages).join(results))
        .where(documents.c.job_id == job_id, pages.c.state == "done")
        .group_by(*columns)
    )
    found = Tally(defaultdict(int), defaultdict(int), defaultdict(int))
    with store.read() as connection:
        for status, flags, provider, device, reused, count in connection.execute(query):
            found.statuses[status] += count
            for flag in flags.split():
                found.flags[flag] += count
            if not reused:
                found.devices[provider, device] += count
    return found


_LEASABLE = sa.and_(ACTIVE, LEASES.is_free, sa.or_(~jobs.c.walked, jobs.c.documents_open == 0))
_NEXT_LEASABLE = sa.select(jobs.c.id).where(_LEASABLE).order_by(jobs.c.priority, jobs.c.created_at).limit(1)


def lease(store: Store, seconds: float) -> JobLease | None:
    """Take a job that needs walking or finishing."""
    with store.read() as connection:
        job_id = connection.scalar(_NEXT_LEASABLE)
    if job_id is None:
        return None
    with store.write() as connection:
        row = connection.execute(
            LEASES.take(seconds)
            .where(jobs.c.id == job_id, _LEASABLE)
            .returning(jobs.c.attempt, jobs.c.walked, jobs.c.has_written)
        ).first()
        if row is None:
            return None
        request = connection.execute(sa.select(WHOLE_REQUEST).where(jobs.c.id == job_id)).scalar_one()
    return JobLease(job_id, row.attempt, row.walked, parse_request(request), row.has_written)


def release(store: Store, held: JobLease, *, delay: float = 0, error: str | None = None) -> None:
    """Give the lease up, to be taken again after `delay` seconds."""
    with store.write() as connection:
        connection.execute(LEASES.end(held, delay).values(error=error))


def note(store: Store, held: JobLease, error: str) -> None:
    """Say what the holder is waiting for."""
    with store.write() as connection:
        connection.execute(LEASES.update(held).values(error=error))


def end_walk(store: Store, held: JobLease) -> None:
    with store.write() as connection:
        connection.execute(LEASES.end(held).values(walked=True, error=None))


def finish(store: Store, held: JobLease) -> None:
    """Make the job final and forget its password."""
    accuracy.refresh(store, held.id)
    state = sa.case(
        (jobs.c.documents_failed == 0, "done"), (jobs.c.pages_done > 0, "partial"), else_="failed"
    )
    with store.write(durable=True) as connection:
        ended = connection.execute(
            LEASES.end(held)
            .where(ACTIVE, jobs.c.documents_open == 0)
            .values(state=state, finished_at=NOW, password=None, error=None)
        )
        if ended.rowcount:
            announce_end(connection, held.id)


def announce_end(connection: sa.Connection, job_id: str) -> None:
    """Call in the transaction that makes the job final: then no ending is untold, and none told in vain."""
    job = snapshot(connection, job_id)
    outbox.add(connection, Event.about("job.finished", job.status()), job.request.webhook)
