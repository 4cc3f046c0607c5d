"""What has become of pages that are known only by their ids."""

from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from pagemill.db.database import Store
from pagemill.db.members import of_page
from pagemill.db.schema import documents, members, pages
from pagemill.storage.locations import member_location


@dataclass(frozen=True)
class PageState:
    """`error` is that of the last attempt, or why the page failed for good."""

    job_id: str
    document_id: int
    number: int
    location: str
    state: str
    attempt: int
    error: str | None
    error_code: str | None


def look_up(store: Store, page_ids: Collection[int]) -> dict[int, PageState]:
    """The pages of a deleted job are left out."""
    query = (
        sa.select(
            *pages.c["id", "job_id", "document_id", "number", "state", "attempt", "error", "error_code"],
            *documents.c["location", "volume"],
            members.c.name,
        )
        .join_from(pages, documents, documents.c.id == pages.c.document_id)
        .outerjoin(members, of_page(pages))
        .where(pages.c.id.in_(page_ids))
    )
    with store.read() as connection:
        rows = connection.execute(query).all()
    return {
        row.id: PageState(
            row.job_id,
            row.document_id,
            row.number,
            member_location(row.location, row.name, is_archive=row.volume == "zip")
            if row.name
            else row.location,
            row.state,
            row.attempt,
            row.error,
            row.error_code,
        )
        for row in rows
    }
