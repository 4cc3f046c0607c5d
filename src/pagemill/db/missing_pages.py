"""The pages that a job meant to read and has no text for."""

from dataclasses import dataclass

import sqlalchemy as sa

from pagemill import page_ranges
from pagemill.db.database import Store
from pagemill.db.documents import Document
from pagemill.db.schema import pages
from pagemill.errors import shorten
from pagemill.nouns import plural

# The sentence must fit into an HTTP header.
_RANGE_CHARACTERS = 200


@dataclass(frozen=True)
class MissingPages:
    """Page numbers in order, out of `total` pages. False if there are none."""

    total: int = 0
    failed: tuple[int, ...] = ()
    unread: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.failed) + len(self.unread)

    def describe(self) -> str:
        sentences = [f"No text for {len(self):,} of {plural(self.total, 'page')}."]
        for label, numbers in (("Failed", self.failed), ("Not read", self.unread)):
            if numbers:
                sentences.append(f"{label}: {shorten(page_ranges.to_text(numbers), _RANGE_CHARACTERS)}.")
        return " ".join(sentences)

    def to_json(self) -> dict[str, int | str]:
        failed, unread = map(page_ranges.to_text, (self.failed, self.unread))
        return {"count": len(self), "failed": failed, "unread": unread}


def missing_pages(store: Store, document: Document, only: int | None = None) -> MissingPages:
    """Of the whole document, or of the page `only`."""
    has_failed = pages.c.state == "failed"
    query = sa.select(pages.c.number, has_failed).where(
        pages.c.document_id == document.id, sa.or_(has_failed, pages.c.result_id.is_(None))
    )
    if only is not None:
        query = query.where(pages.c.number == only)
    with store.read() as connection:
        rows = connection.execute(query.order_by(pages.c.number)).all()
    return MissingPages(
        total=document.pages_total if only is None else 1,
        failed=tuple(number for number, failed in rows if failed),
        unread=tuple(number for number, failed in rows if not failed),
    )
