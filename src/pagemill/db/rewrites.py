"""The documents whose output folder has yet to get a correction, and the leases on writing it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from pagemill.db.columns import NOW, among, upsert
from pagemill.db.database import Store
from pagemill.db.documents import Document
from pagemill.db.leases import Leases
from pagemill.db.schema import documents, jobs, rewrites

LEASES = Leases(rewrites)
# An open document gets its corrections with its first export, which may have begun before the last of them.
_IS_FINAL = among(documents.c.state, "done", "partial", "failed")
_NEXT = (
    sa.select(rewrites.c.id)
    .where(
        LEASES.is_free,
        sa.select(sa.and_(_IS_FINAL, jobs.c.state != "deleting"))
        .select_from(documents.join(jobs))
        .where(documents.c.id == rewrites.c.id)
        .scalar_subquery(),
    )
    .order_by(rewrites.c.due)
    .limit(1)
)


@dataclass(frozen=True)
class RewriteLease:
    """The right to write a document's outputs again. `id` is the document's."""

    id: int
    attempt: int
    requests: int
    blocked_seconds: float


def request(connection: sa.Connection, document_id: int) -> None:
    """Call in the transaction that stores the correction."""
    insert = upsert(connection, rewrites).values(id=document_id)
    # One that waits for its original has other formats to write meanwhile.
    due = sa.case((rewrites.c.blocked_by.is_(None), rewrites.c.due), else_=0)
    again = {"requests": rewrites.c.requests + 1, "due": due}
    connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_=again))


def is_due(store: Store) -> bool:
    with store.read() as connection:
        return connection.scalar(_NEXT) is not None


def lease(store: Store, seconds: float) -> RewriteLease | None:
    take = (
        LEASES.take(seconds)
        .values(blocked_by=None)
        .where(rewrites.c.id == _NEXT.correlate(None).scalar_subquery())
    )
    blocked = sa.func.coalesce(NOW - rewrites.c.blocked_since, 0)
    with store.write() as connection:
        row = connection.execute(take.returning(*rewrites.c["id", "attempt", "requests"], blocked)).first()
    return None if row is None else RewriteLease(*row)


def release(store: Store, held: RewriteLease, *, delay: float = 0, blocked_by: str | None = None) -> None:
    """Give the lease up, to be taken again after `delay` seconds."""
    since = sa.func.coalesce(rewrites.c.blocked_since, NOW) if blocked_by else None
    with store.write() as connection:
        connection.execute(LEASES.end(held, delay).values(blocked_by=blocked_by, blocked_since=since))


def requests(store: Store, document_id: int) -> int | None:
    """What `finish` needs from a writer that holds no lease. None if nothing is pending."""
    with store.read() as connection:
        count: int | None = connection.scalar(
            sa.select(rewrites.c.requests).where(rewrites.c.id == document_id)
        )
    return count


def finish(store: Store, document: Document, served: int | None, warnings: Sequence[str]) -> None:
    """Note the outputs' warnings. The document stays pending if it has had more than `served` requests."""
    noted = list(dict.fromkeys((*document.input_warnings, *warnings)))
    note = sa.update(documents).where(documents.c.id == document.id, _IS_FINAL)
    with store.write() as connection:
        connection.execute(note.values(warnings=json.dumps(noted) if noted else None))
        connection.execute(
            sa.delete(rewrites).where(rewrites.c.id == document.id, rewrites.c.requests == served)
        )


def pending(store: Store, job_id: str) -> tuple[int, list[str]]:
    """How many of a job's documents wait, and some of what holds them up."""
    of_job = sa.select(documents.c.job_id).where(documents.c.id == rewrites.c.id).scalar_subquery() == job_id
    query = sa.select(rewrites.c.blocked_by, sa.func.count()).where(of_job).group_by(rewrites.c.blocked_by)
    with store.read() as connection:
        counts = dict(connection.execute(query).all())
    return sum(counts.values()), sorted(filter(None, counts))[:5]
