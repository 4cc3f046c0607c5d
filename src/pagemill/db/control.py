"""Job control: pause, resume, cancel, fail, retry and delete."""

from collections import Counter
from typing import Any

import sqlalchemy as sa

from pagemill.db import recognisers
from pagemill.db.columns import NOW, among
from pagemill.db.database import Store
from pagemill.db.jobs import ACTIVE, FINAL_STATES, LEASES, JobLease, announce_end, change_request, find
from pagemill.db.results import drop_unused
from pagemill.db.schema import documents, jobs, pages
from pagemill.errors import ConflictError, HasCorrectionsError
from pagemill.nouns import plural
from pagemill.profiles import PrecisionChoice, Structure

_DELETE_BATCH = 500


def _change(store: Store, job_id: str, verb: str, allowed: tuple[str, ...], **values: Any) -> None:
    """Asking for the state that a job already has is no error."""
    with store.write(durable=True) as connection:
        state = find(connection, job_id, lock=True).state
        if state in allowed:
            connection.execute(sa.update(jobs).where(jobs.c.id == job_id).values(values))
            if values["state"] in FINAL_STATES:
                announce_end(connection, job_id)
        elif state != values["state"]:
            hint = " Retry it to go on." if verb == "resume" and state != "done" else ""
            raise ConflictError(f"Cannot {verb} job {job_id}: it has already ended as {state}.{hint}")


def pause(store: Store, job_id: str) -> None:
    """No further page is claimed; those being read finish."""
    _change(store, job_id, "pause", ("active",), state="paused")


def resume(store: Store, job_id: str) -> None:
    _change(store, job_id, "resume", ("paused",), state="active")


def cancel(store: Store, job_id: str) -> None:
    """Finished pages keep their results. Those being read are dropped."""
    _change(store, job_id, "cancel", ("active", "paused"), state="cancelled", finished_at=NOW, password=None)
    _recall(store, job_id)


def fail(store: Store, held: JobLease, error: str) -> None:
    """End a job for an error that belongs to none of its documents. It is `partial` if any page was read."""
    state = sa.case((jobs.c.pages_done > 0, "partial"), else_="failed")
    ending = LEASES.end(held).where(ACTIVE).values(state=state, error=error, finished_at=NOW)
    with store.write(durable=True) as connection:
        if not connection.execute(ending.values(password=None)).rowcount:
            return
        announce_end(connection, held.id)
    _recall(store, held.id)


def _recall(store: Store, job_id: str) -> None:
    with store.write() as connection:
        in_flight = sa.update(pages).where(pages.c.due.is_not(None), pages.c.job_id == job_id)
        connection.execute(in_flight.values(state="waiting", due=None))


def retry(
    store: Store,
    job_id: str,
    *,
    flagged: bool = False,
    profile: str | None = None,
    structure: Structure | None = None,
    recogniser: str | None = None,
    language: str | None = None,
    password: str | None = None,
    precision: PrecisionChoice = "auto",
) -> int:
    """Queue a job's failed pages and files again, or else its flagged pages. Returns how many.

    A cancelled job also goes on where it stopped. `profile` then holds for its unread pages too or, with
    `flagged`, for those that still await their second reading. `structure`, `recogniser` and `language`
    hold for every page that the job reads from now on, as does a `precision` of `fp32`. A corrected or
    checked page is not read again.
    """
    of_job = documents.c.job_id == job_id
    untouched = sa.and_(pages.c.state == "done", pages.c.revision == 0, pages.c.checked_at.is_(None))
    wanted = sa.and_(untouched, pages.c.flagged) if flagged else pages.c.state == "failed"
    requeue = (
        sa.update(pages)
        .where(pages.c.document_id.in_(sa.select(documents.c.id).where(of_job)), wanted)
        .values(state="waiting", faults=0, lost_leases=0, error=None, error_code=None, reused=False)
        .values(profile=profile or pages.c.profile)
        .returning(pages.c.document_id)
    )
    # Raising the attempt ends the lease of an export that is under way.
    reopen = sa.update(documents).values(
        attempt=documents.c.attempt + 1, due=0, faults=0, error=None, error_code=None
    )
    with store.write(durable=True) as connection:
        was_cancelled = find(connection, job_id).state == "cancelled"
        pinned = recognisers.pinned_fields(connection, recogniser)
        moved = 0
        if profile and (flagged or was_cancelled):
            moved = _change_profile(connection, job_id, profile, flagged=flagged)
        reopened = Counter(connection.scalars(requeue))
        if reopened:
            connection.execute(
                reopen.where(documents.c.id == sa.bindparam("document")).values(
                    state="reading", pages_open=documents.c.pages_open + sa.bindparam("pages")
                ),
                [{"document": document, "pages": count} for document, count in sorted(reopened.items())],
            )
        count = reopened.total()
        if not flagged:
            # What is still failed or partial was refused whole, or some output could not be written.
            step = sa.case((documents.c.pages_total == 0, "new"), else_="read")
            refused = reopen.where(of_job, among(documents.c.state, "failed", "partial")).values(state=step)
            count += connection.execute(refused).rowcount

        job = find(connection, job_id, lock=True)
        if job.state == "cancelled":
            count += job.pages_total - job.pages_done - job.pages_failed
        else:
            count += moved
        # An error of the job's own stopped its walk or its manifest, though no file need have failed.
        was_stopped = job.state in FINAL_STATES and job.error is not None and not flagged
        if count or was_stopped or job.state == "cancelled":
            values = _recount(connection, job_id) | {"attempt": job.attempt + job.walked, "due": 0}
            if job.state in FINAL_STATES:
                values |= {"state": "active", "finished_at": None, "error": None}
            if structure is not None:
                change_request(connection, job_id, {"structure": structure})
            if recogniser is not None:
                change_request(connection, job_id, pinned)
            if language is not None:
                change_request(connection, job_id, {"language": language})
            if precision != "auto":
                change_request(connection, job_id, {"precision": precision})
            if password is not None:
                values["password"] = password
                change_request(connection, job_id, {"had_password": True})
            connection.execute(sa.update(jobs).where(jobs.c.id == job_id).values(values))
    return count


def _change_profile(connection: sa.Connection, job_id: str, profile: str, *, flagged: bool) -> int:
    """Of the pages that no worker holds. A message already published for one finds nothing to claim."""
    queued = sa.update(pages).where(
        pages.c.document_id.in_(sa.select(documents.c.id).where(documents.c.job_id == job_id)),
        among(pages.c.state, "waiting", "held", "deferred", "dispatched"),
        pages.c.profile != profile,
        pages.c.flagged if flagged else sa.true(),
    )
    return connection.execute(queued.values(state="waiting", due=None, profile=profile)).rowcount


def _recount(connection: sa.Connection, job_id: str) -> dict[str, Any]:
    done = pages.c.state == "done"
    count = sa.func.count
    of_pages = sa.select(
        count().filter(done).label("pages_done"),
        count().filter(pages.c.state == "failed").label("pages_failed"),
        count().filter(done, pages.c.reused).label("pages_reused"),
        count().filter(done, pages.c.flagged).label("pages_flagged"),
    ).select_from(documents.join(pages))
    of_documents = sa.select(
        count().filter(among(documents.c.state, "new", "reading", "read")).label("documents_open"),
        count().filter(among(documents.c.state, "failed", "partial")).label("documents_failed"),
    )
    rows = [connection.execute(q.where(documents.c.job_id == job_id)).one() for q in (of_pages, of_documents)]
    return rows[0]._asdict() | rows[1]._asdict()


def mark_deleted(store: Store, job_id: str, *, discard_corrections: bool = False) -> None:
    """Hide the job and stop its work. `purge_some` removes its rows."""
    with store.write(durable=True) as connection:
        job = find(connection, job_id, lock=True)
        if (job.pages_corrected or job.pages_checked) and not discard_corrections:
            raise HasCorrectionsError(
                f"Job {job_id} has {plural(job.pages_corrected, 'corrected page')} and "
                f"{plural(job.pages_checked, 'checked page')}, whose history would be lost. "
                "To delete it all the same, ask to discard its corrections."
            )
        connection.execute(sa.update(jobs).where(jobs.c.id == job_id).values(state="deleting", password=None))
    _recall(store, job_id)


def mark_expired(store: Store, age_seconds: float) -> int:
    """A job with a corrected or checked page never expires."""
    expired = sa.and_(
        among(jobs.c.state, *FINAL_STATES),
        jobs.c.finished_at < NOW - age_seconds,
        jobs.c.pages_corrected + jobs.c.pages_checked == 0,
    )
    with store.write() as connection:
        return connection.execute(sa.update(jobs).where(expired).values(state="deleting")).rowcount


def next_deleted(store: Store) -> str | None:
    with store.read() as connection:
        job_id: str | None = connection.scalar(
            sa.select(jobs.c.id).where(jobs.c.state == "deleting").limit(1)
        )
    return job_id


def purge_some(store: Store, job_id: str) -> bool:
    """Remove a batch of a deleted job's rows, so that no lock is held for long. False when all are gone."""
    first = sa.select(documents.c.id).where(documents.c.job_id == job_id).order_by(documents.c.id)
    with store.write() as connection:
        document_ids = connection.scalars(first.limit(_DELETE_BATCH)).all()
        if not document_ids:
            connection.execute(sa.delete(jobs).where(jobs.c.id == job_id, jobs.c.state == "deleting"))
            return False
        batch = sa.select(pages.c.id).where(pages.c.document_id.in_(document_ids)).limit(_DELETE_BATCH)
        removed = connection.scalars(
            sa.delete(pages).where(pages.c.id.in_(batch)).returning(pages.c.result_id)
        )
        if result_ids := removed.all():
            drop_unused(connection, {i for i in result_ids if i is not None})
        else:
            connection.execute(sa.delete(documents).where(documents.c.id.in_(document_ids)))
    return True
