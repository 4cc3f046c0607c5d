"""What exporting a document outside its job's own run needs to know."""

from dataclasses import dataclass, field

import sqlalchemy as sa

from pagemill.db.database import Store
from pagemill.db.documents import Document, from_row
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
