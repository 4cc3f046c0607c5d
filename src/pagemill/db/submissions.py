"""Accepting a job at most once: by its idempotency key, and by the receipt of the entry that brought it."""

import hashlib
from dataclasses import dataclass

import sqlalchemy as sa

from pagemill.db import jobs, outbox, schema, uploads
from pagemill.db.columns import NOW, among, upsert
from pagemill.db.database import Store
from pagemill.db.schema import idempotency_keys as keys
from pagemill.db.schema import receipts
from pagemill.db.uploads import Upload
from pagemill.errors import ConflictError
from pagemill.reports import Event
from pagemill.request import AcceptedRequest


@dataclass(frozen=True)
class BrokerEntry:
    """A message on the broker: the name that its producer knows it by, and what tells it from all others."""

    name: str
    receipt: bytes


@dataclass(frozen=True)
class Accepted:
    job_id: str
    is_new: bool


class AlreadyAnsweredError(Exception):
    """The entry has been accepted or rejected before."""


def _hash(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


def _holder(connection: sa.Connection, key: str, digest: bytes | None) -> str | None:
    query = (
        sa.select(keys).join(schema.jobs).where(keys.c.key == _hash(key), schema.jobs.c.state != "deleting")
    )
    row = connection.execute(query).first()
    if row is not None and digest is not None and bytes(row.request) != digest:
        raise ConflictError(
            f"This idempotency key belongs to job {row.job_id}, whose request was different. Use a new key."
        )
    return None if row is None else str(row.job_id)


def holder(store: Store, key: str, digest: bytes | None) -> str | None:
    """The job that has this key. It is a conflict if that job's request had another `digest`."""
    with store.read() as connection:
        return _holder(connection, key, digest)


def create(
    store: Store, request: AcceptedRequest, digest: bytes, upload: Upload | None, entry: BrokerEntry | None
) -> Accepted:
    """One transaction for the job, its key, its upload, and the entry's receipt and answer."""
    key = request.idempotency_key
    with store.write(durable=True) as connection:
        if entry is not None:
            _sign_for(connection, entry)
        job_id = None
        if key is not None:
            # The update changes nothing, but locks the row: submissions with one key take turns.
            claim = upsert(connection, keys).values(key=_hash(key), request=digest)
            connection.execute(
                claim.on_conflict_do_update(index_elements=["key"], set_={"request": keys.c.request})
            )
            job_id = _holder(connection, key, digest)
        accepted = Accepted(job_id or jobs.insert(connection, request), is_new=job_id is None)
        if accepted.is_new and key is not None:
            own = sa.update(keys).where(keys.c.key == _hash(key))
            connection.execute(own.values(request=digest, job_id=accepted.job_id))
        if accepted.is_new and upload is not None:
            uploads.attach(connection, upload, accepted.job_id)
        if entry is not None:
            job = jobs.snapshot(connection, accepted.job_id)
            outbox.add(connection, Event.about("job.accepted", job.status(), entry.name))
    return accepted


def answer(store: Store, entry: BrokerEntry, event: Event) -> None:
    """Answer an entry that makes no new job."""
    with store.write(durable=True) as connection:
        _sign_for(connection, entry)
        outbox.add(connection, event)


def _sign_for(connection: sa.Connection, entry: BrokerEntry) -> None:
    insert = upsert(connection, receipts).values(id=entry.receipt, at=NOW).on_conflict_do_nothing()
    if connection.execute(insert.returning(receipts.c.id)).first() is None:
        raise AlreadyAnsweredError


def expire_receipts(store: Store, age_seconds: float) -> None:
    with store.write() as connection:
        connection.execute(sa.delete(receipts).where(receipts.c.at < NOW - age_seconds))


def backlog(store: Store) -> tuple[int, int]:
    """The jobs that have not ended, and their unfinished pages."""
    job = schema.jobs.c
    pages = sa.func.sum(job.pages_total - job.pages_done - job.pages_failed)
    query = sa.select(sa.func.count(), pages).where(among(job.state, "active", "paused"))
    with store.read() as connection:
        row = connection.execute(query).one()
    return row[0], int(row[1] or 0)
