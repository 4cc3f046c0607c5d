"""Who owns an upload's folder: a submission under way, a job, or nobody."""

from dataclasses import dataclass

import sqlalchemy as sa

from pagemill.db.columns import NOW
from pagemill.db.database import Store
from pagemill.db.schema import uploads
from pagemill.errors import StoreUnavailableError


@dataclass(frozen=True)
class Upload:
    id: str
    folder: str


def begin(store: Store, upload: Upload, seconds: float) -> None:
    with store.write() as connection:
        connection.execute(sa.insert(uploads).values(id=upload.id, folder=upload.folder, due=NOW + seconds))


def _under_way(upload: Upload) -> sa.Update:
    return sa.update(uploads).where(uploads.c.id == upload.id, uploads.c.due > NOW)


def renew(store: Store, upload: Upload, seconds: float) -> None:
    with store.write() as connection:
        connection.execute(_under_way(upload).values(due=NOW + seconds))


def attach(connection: sa.Connection, upload: Upload, job_id: str) -> None:
    if not connection.execute(_under_way(upload).values(job_id=job_id, due=None)).rowcount:
        raise StoreUnavailableError("The upload stalled for so long that it was removed. Send it again.")


def release(store: Store, upload: Upload) -> None:
    """Give it up, unless a job has it."""
    with store.write() as connection:
        connection.execute(_under_way(upload).values(due=0))


def release_job(store: Store, job_id: str) -> None:
    with store.write() as connection:
        connection.execute(sa.update(uploads).where(uploads.c.job_id == job_id).values(due=0))


def abandoned(store: Store) -> list[Upload]:
    # An update, so that it waits for a submission that is committing at this moment.
    take = sa.update(uploads).where(uploads.c.due < NOW).values(due=0)
    with store.write() as connection:
        return [Upload(*row) for row in connection.execute(take.returning(uploads.c.id, uploads.c.folder))]


def forget(store: Store, upload_id: str) -> None:
    with store.write() as connection:
        connection.execute(sa.delete(uploads).where(uploads.c.id == upload_id))
