"""The files of a volume: those that its walk found, and the members that hold its pages."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from pagemill.db.database import Store
from pagemill.db.records import Fingerprint
from pagemill.db.schema import deliveries, members, pages


@dataclass(frozen=True)
class Delivery:
    """By names relative to the volume.

    `sidecars` are the other files of its folder, of which `unread` may have been meant as pages.
    `above` are files of the folders above it that may hold its checksums or its order.
    """

    images: Sequence[str]
    sidecars: Sequence[str] = ()
    unread: Sequence[str] = ()
    above: Sequence[str] = ()


@dataclass(frozen=True)
class DeliveredMets:
    """The METS file that gave a volume its order. `name` is relative to the volume."""

    name: str
    sha256: str
    size: int


@dataclass(frozen=True)
class Member:
    """A file that holds `page_count` of a volume's pages. With an `error`, they fail unread."""

    name: str
    first_page: int = 0
    page_count: int = 1
    sha256: str | None = None
    size: int | None = None
    signature: str | None = None
    media_type: str = "application/octet-stream"
    error: str | None = None
    error_code: str | None = None
    mets_file_id: str | None = None
    mets_div_id: str | None = None

    @property
    def numbers(self) -> range:
        return range(self.first_page, self.first_page + self.page_count)

    @property
    def fingerprint(self) -> Fingerprint | None:
        return Fingerprint(self.sha256, self.size or 0, 0, self.signature) if self.sha256 else None


def of_page(page: sa.FromClause = pages) -> sa.ColumnElement[bool]:
    """Joins a page to its member. A page of a single file has none."""
    return sa.and_(members.c.document_id == page.c.document_id, members.c.first_page == page.c.member)


def page_in_file(number: int, first_page: int | None) -> int:
    return number - (first_page or 1) + 1


_OF_DOCUMENT = sa.select(*(column for column in members.c if column.name != "document_id")).where(
    members.c.document_id == sa.bindparam("document")
)
_HOLDING = (
    _OF_DOCUMENT.where(members.c.first_page <= sa.bindparam("number"))
    .order_by(members.c.first_page.desc())
    .limit(1)
)


def listing(store: Store, document_id: int) -> list[Member]:
    with store.read() as connection:
        rows = connection.execute(_OF_DOCUMENT.order_by(members.c.first_page), {"document": document_id})
        return [Member(**row._asdict()) for row in rows]


def holding(store: Store, document_id: int, number: int) -> Member | None:
    with store.read() as connection:
        row = connection.execute(
            _HOLDING, {"document": document_id, "number": min(number, 2**31 - 1)}
        ).first()
    member = Member(**row._asdict()) if row else None
    return member if member and number in member.numbers else None


def page_count(store: Store, document_id: int) -> int:
    """With the pages that the job did not select."""
    query = sa.select(sa.func.sum(members.c.page_count)).where(members.c.document_id == document_id)
    with store.read() as connection:
        return int(connection.scalar(query) or 0)


def _stored(store: Store, document_id: int, column: sa.Column[str]) -> Any:
    with store.read() as connection:
        text = connection.scalar(sa.select(column).where(deliveries.c.document_id == document_id))
    return json.loads(text) if text else None


def delivery(store: Store, document_id: int) -> Delivery:
    return Delivery(**_stored(store, document_id, deliveries.c.files) or {"images": ()})


def delivered_mets(store: Store, document_id: int) -> DeliveredMets | None:
    fields = _stored(store, document_id, deliveries.c.mets)
    return DeliveredMets(**fields) if fields else None


def add_delivery(connection: sa.Connection, document_id: int, found: Delivery) -> None:
    connection.execute(sa.insert(deliveries).values(document_id=document_id, files=json.dumps(asdict(found))))


def record(
    connection: sa.Connection, document_id: int, found: Sequence[Member], mets: DeliveredMets | None
) -> None:
    connection.execute(sa.delete(members).where(members.c.document_id == document_id))
    connection.execute(sa.insert(members).values(document_id=document_id), [vars(m) for m in found])
    noted = sa.update(deliveries).where(deliveries.c.document_id == document_id)
    connection.execute(noted.values(mets=json.dumps(asdict(mets)) if mets else None))
