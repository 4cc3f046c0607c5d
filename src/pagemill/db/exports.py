"""What exporting a document outside its job's own run needs to know."""

from dataclasses import dataclass, field

import sqlalchemy as sa

from pagemill.db.database import Store
from pagemill.db.documents import Document, from_row, location_hash
from pagemill.db.jobs import FINAL_STATES, parse_request
from pagemill.db.schema import documents, jobs
from pagemill.errors import NotFoundError
from pagemill.request import AcceptedRequest

_LARGEST_ID = 2**63 - 1


@dataclass(frozen=True)
class Stored:
    """A document with its job's request. The password is gone once the job is final."""

    document: Document
    request: AcceptedRequest
    job_is_final: bool
    password: str | None = field(repr=False)


def find(store: Store, document_id: int) -> Stored:
    query = (
        sa.select(documents, jobs.c.request, jobs.c.password, jobs.c.state.label("job_state"))
        .select_from(documents.join(jobs))
        .where(documents.c.id == document_id, jobs.c.state != "deleting")
    )
    with store.read() as connection:
        row = connection.execute(query).first() if 0 < document_id <= _LARGEST_ID else None
    if row is None:
        raise NotFoundError(f"There is no document {document_id}.")
    return Stored(from_row(row), parse_request(row.request), row.job_state in FINAL_STATES, row.password)


def document_id(store: Store, job_id: str, location: str, path: str, sha256: str) -> int | None:
    """A job's document, given what a manifest says of it. The original may have moved since."""
    if not (job_id.isascii() and job_id.isalnum()):
        return None
    query = sa.select(documents.c.id).join(jobs).where(jobs.c.id == job_id, jobs.c.state != "deleting")
    with store.read() as connection:
        found: int | None = connection.scalar(
            query.where(documents.c.location_hash == location_hash(location))
        )
        return found or connection.scalar(query.where(documents.c.path == path, documents.c.sha256 == sha256))
