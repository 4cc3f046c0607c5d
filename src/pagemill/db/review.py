"""What the console shows of a job's pages: those that need a look, and a page's neighbours."""

from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from pagemill.db.database import Store
from pagemill.db.jobs import find
from pagemill.db.schema import documents, pages, results
from pagemill.errors import NotFoundError

Files = Literal["all", "unfinished", "flagged"]


@dataclass(frozen=True)
class Concern:
    """A flagged or failed page. `page` is null when the whole file was refused or could not be written."""

    document_id: int
    path: str
    page: int | None
    failed: bool
    flags: tuple[str, ...]
    error: str | None
    error_code: str | None


def concerns(store: Store, job_id: str, after: tuple[int, int], limit: int) -> list[Concern]:
    """In the order of documents and pages, following the document id and page number in `after`."""
    doubted = sa.and_(pages.c.state == "done", pages.c.flagged, pages.c.checked_at.is_(None))
    troubled = sa.or_(pages.c.state == "failed", doubted)
    joined = documents.outerjoin(pages, sa.and_(pages.c.document_id == documents.c.id, troubled))
    number = sa.func.coalesce(pages.c.number, 0)
    query = (
        sa.select(*documents.c["id", "path"], *pages.c["number", "state"], results.c.flags)
        .add_columns(pages.c.error, documents.c.error.label("file_error"))
        .add_columns(pages.c.error_code, documents.c.error_code.label("file_error_code"))
        .select_from(joined.outerjoin(results))
        .where(documents.c.job_id == job_id, documents.c.id >= after[0])
        .where(sa.or_(documents.c.id > after[0], number > after[1]))
        .where(sa.or_(pages.c.id.is_not(None), documents.c.state == "failed"))
        .order_by(documents.c.id, number)
        .limit(limit)
    )
    with store.read() as connection:
        find(connection, job_id)
        rows = connection.execute(query).all()
    return [
        Concern(
            document_id=row.id,
            path=row.path,
            page=row.number,
            failed=row.state != "done",
            flags=tuple((row.flags or "").split()),
            error=row.error if row.number else row.file_error,
            error_code=row.error_code if row.number else row.file_error_code,
        )
        for row in rows
    ]


@dataclass(frozen=True)
class Neighbours:
    """A job may have read only some of a file's pages, so their numbers need not be consecutive."""

    number: int
    previous: int | None
    next: int | None
    last: int


def neighbours(store: Store, document_id: int, wanted: int) -> Neighbours:
    """The first page from `wanted` on, and those around it."""
    of_document = pages.c.document_id == document_id
    lowest, highest = (
        sa.select(pick(pages.c.number)).where(of_document) for pick in (sa.func.min, sa.func.max)
    )
    with store.read() as connection:
        number = connection.scalar(lowest.where(pages.c.number >= wanted))
        if number is None:
            raise NotFoundError(f"Document {document_id} has no page {wanted}.")
        return Neighbours(
            number=number,
            previous=connection.scalar(highest.where(pages.c.number < number)),
            next=connection.scalar(lowest.where(pages.c.number > number)),
            last=connection.execute(highest).scalar_one(),
        )


def opened_documents(store: Store, job_id: str, files: Files, limit: int) -> list[int]:
    """The ids of the first documents whose pages were counted."""
    wanted = {
        "all": sa.true(),
        "unfinished": documents.c.state != "done",
        "flagged": sa.exists().where(pages.c.document_id == documents.c.id, pages.c.flagged),
    }[files]
    query = sa.select(documents.c.id).where(documents.c.job_id == job_id, documents.c.pages_total > 0, wanted)
    with store.read() as connection:
        return list(connection.scalars(query.order_by(documents.c.id).limit(limit)))


def has_unopened_documents(store: Store, job_id: str) -> bool:
    query = sa.select(documents.c.id).where(documents.c.job_id == job_id, documents.c.state == "new")
    with store.read() as connection:
        return connection.scalar(query.limit(1)) is not None


def page_numbers(store: Store, document_id: int) -> list[int]:
    query = sa.select(pages.c.number).where(pages.c.document_id == document_id).order_by(pages.c.number)
    with store.read() as connection:
        return list(connection.scalars(query))
