"""Ending a job for an error that belongs to none of its documents."""

import sqlalchemy as sa

from pagemill.store.columns import NOW
from pagemill.store.database import Store
from pagemill.store.jobs import ACTIVE, JobLease, announce_end, held_by
from pagemill.store.tables import jobs


def fail(store: Store, held: JobLease, error: str) -> None:
    """Make the job final and keep the error. It is `partial` if any page was read."""
    state = sa.case((jobs.c.pages_done > 0, "partial"), else_="failed")
    ending = sa.update(jobs).where(held_by(held), ACTIVE).values(state=state, error=error, finished_at=NOW)
    with store.write(durable=True) as connection:
        if connection.execute(ending.values(password=None, attempt=held.attempt + 1, due=0)).rowcount:
            announce_end(connection, held.id)
