"""Documents and pages as producers see them."""

from itertools import takewhile

import sqlalchemy as sa

from pagemill.db import results
from pagemill.db.database import Store
from pagemill.db.documents import Document, from_row
from pagemill.db.schema import documents, jobs, pages
from pagemill.errors import NotFoundError
from pagemill.reports import DocumentStatus, PageStatus

_OPEN_DOCUMENT = {"new": "waiting", "reading": "running", "read": "running"}


def document(store: Store, document_id: int) -> tuple[Document, str]:
    """A document, and its job's state."""
    query = sa.select(documents, jobs.c.state.label("job_state")).join(jobs)
    with store.read() as connection:
        row = connection.execute(query.where(documents.c.id == document_id)).first()
    if row is None or row.job_state == "deleting":
        raise NotFoundError(f"There is no document {document_id}.")
    return from_row(row), row.job_state


def document_status(found: Document, job_state: str) -> DocumentStatus:
    is_stopped = found.state in _OPEN_DOCUMENT and job_state in ("paused", "cancelled")
    return DocumentStatus(
        id=found.id,
        job_id=found.job_id,
        path=found.path,
        state=job_state if is_stopped else _OPEN_DOCUMENT.get(found.state, found.state),
        pages=found.pages_total,
        sha256=found.fingerprint.sha256 if found.fingerprint else None,
        error=found.error,
        error_code=found.error_code,
        skip_reason=found.skip_reason,
        warnings=list(found.warnings),
    )


def page_statuses(store: Store, document_id: int, after: int, limit: int) -> list[PageStatus]:
    cancelled = document(store, document_id)[1] == "cancelled"
    query = sa.select(pages.c.number, pages.c.state).where(pages.c.document_id == document_id)
    with store.read() as connection:
        rows = connection.execute(
            query.where(pages.c.number > after).order_by(pages.c.number).limit(limit)
        ).all()
    if not rows:
        return []
    stored = takewhile(
        lambda page: page.number <= rows[-1].number, results.finished_pages(store, document_id, after)
    )
    finished = {page.number: page for page in stored}
    listed = []
    for number, state in rows:
        page = finished.get(number) if state in ("done", "failed") else None
        if page is None:
            state = "cancelled" if cancelled else "running" if state == "running" else "waiting"
        error, code, result = (page.error, page.error_code, page.to_json()) if page else (None, None, None)
        listed.append(PageStatus(number=number, state=state, error=error, error_code=code, result=result))
    return listed
