"""The leases under which documents are inspected and exported, and recording how those steps end."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal, TypeVar

import sqlalchemy as sa

from pagemill.db import members
from pagemill.db.columns import NOW, among, as_arrays, in_list, unnested
from pagemill.db.database import Store
from pagemill.db.documents import Document, DocumentOutcome, count_in_job, from_row
from pagemill.db.jobs import ACTIVE, parse_request
from pagemill.db.leases import Leases, keys
from pagemill.db.members import DeliveredMets, Member
from pagemill.db.records import Fingerprint
from pagemill.db.schema import documents, jobs, pages
from pagemill.request import AcceptedRequest

LEASES = Leases(documents)
T = TypeVar("T")


@dataclass(frozen=True)
class DocumentLease:
    """The right to inspect a new document or to export a read one."""

    document: Document
    attempt: int
    faults: int
    blocked_seconds: float
    request: AcceptedRequest
    password: str | None = field(repr=False)
    job_has_written: bool = False

    @property
    def id(self) -> int:
        return self.document.id


@dataclass(frozen=True)
class Inspection:
    """What is in a file: the numbers of the pages to read, or why it is refused."""

    fingerprint: Fingerprint | None
    numbers: Sequence[int] = ()
    error: str | None = None
    error_code: str | None = None
    skip_reason: str | None = None
    warnings: tuple[str, ...] = ()
    members: Sequence[Member] = ()
    mets: DeliveredMets | None = None


class _Leasing:
    """The statements that hand out the documents in one state; built once, as they are polled."""

    def __init__(self, state: str) -> None:
        ready = sa.and_(among(documents.c.state, state), LEASES.is_free)
        first = sa.select(documents.c.id).where(documents.c.job_id == jobs.c.id, ready)
        self.next_job = (
            sa.select(jobs.c.id, jobs.c.request, jobs.c.password, jobs.c.has_written)
            .where(ACTIVE, first.order_by(documents.c.id).limit(1).scalar_subquery().is_not(None))
            # At random within a priority, so that a long job does not keep a short one waiting.
            .order_by(jobs.c.priority, sa.func.random())
            .limit(1)
        )
        self.next_documents = (
            sa.select(documents.c.id)
            .where(documents.c.job_id == sa.bindparam("job"), ready)
            .order_by(documents.c.id)
            .limit(sa.bindparam("limit"))
            .with_for_update(skip_locked=True, key_share=True)
        )
        self.take = (
            LEASES.take(sa.bindparam("seconds"))
            .where(in_list(documents.c.id, "ids"))
            .returning(documents, (NOW - documents.c.blocked_since).label("blocked_seconds"))
        )


_LEASING = {state: _Leasing(state) for state in ("new", "read")}


def lease(store: Store, state: Literal["new", "read"], limit: int, seconds: float) -> list[DocumentLease]:
    """Take up to `limit` documents of one job."""
    leasing = _LEASING[state]
    with store.read() as connection:
        job = connection.execute(leasing.next_job).first()
    if job is None:
        return []
    with store.write() as connection:
        ids = connection.scalars(leasing.next_documents, {"job": job.id, "limit": limit}).all()
        rows = connection.execute(leasing.take, {"ids": ids, "seconds": seconds}).all()
    request = parse_request(job.request)
    return [
        DocumentLease(
            from_row(row),
            row.attempt,
            row.faults,
            row.blocked_seconds or 0,
            request,
            job.password,
            job.has_written,
        )
        for row in sorted(rows, key=lambda row: row.id)
    ]


def put_back(store: Store, leases: Collection[DocumentLease]) -> None:
    """Give up leases under which nothing was done."""
    if leases:
        with store.write() as connection:
            connection.execute(LEASES.end_each, [keys(held) for held in leases])


def release(
    store: Store, held: DocumentLease, *, delay: float = 0, fault: bool = False, blocked_by: str | None = None
) -> None:
    """Give the lease up, to be taken again after `delay` seconds."""
    statement = LEASES.end(held, delay).values(
        faults=documents.c.faults + int(fault),
        blocked_by=blocked_by,
        blocked_since=sa.func.coalesce(documents.c.blocked_since, NOW) if blocked_by else None,
    )
    with store.write() as connection:
        connection.execute(statement)


_LOCK = (
    sa.select(documents.c.id, documents.c.attempt)
    .where(in_list(documents.c.id, "ids"))
    .order_by(documents.c.id)
    .with_for_update(key_share=True)
)
_END_STEP = LEASES.end_each.values(faults=0, blocked_since=None, blocked_by=None)


def _end_steps(
    connection: sa.Connection,
    steps: Sequence[tuple[DocumentLease, T]],
    values: Callable[[DocumentLease, T], dict[str, Any]],
) -> list[tuple[DocumentLease, T]]:
    """Returns those whose lease was not lost."""
    attempts = dict(connection.execute(_LOCK, {"ids": [held.id for held, _ in steps]}).all())
    if kept := [(held, outcome) for held, outcome in steps if attempts.get(held.id) == held.attempt]:
        connection.execute(_END_STEP, [keys(held) | values(held, outcome) for held, outcome in kept])
    return kept


def _stored(warnings: Sequence[str]) -> str | None:
    return json.dumps(list(dict.fromkeys(warnings))) if warnings else None


def _inspected(held: DocumentLease, inspection: Inspection) -> dict[str, Any]:
    count, known = len(inspection.numbers), inspection.fingerprint or held.document.fingerprint
    return {
        "state": "reading" if count else "read",
        "pages_total": count,
        "pages_open": count,
        "error": inspection.error,
        "error_code": inspection.error_code,
        "skip_reason": inspection.skip_reason,
        "warnings": _stored(inspection.warnings),
        **(vars(known) if known else dict.fromkeys(column.name for column in fields(Fingerprint))),
    }


def _exported(held: DocumentLease, outcome: DocumentOutcome) -> dict[str, Any]:
    return vars(outcome) | {"warnings": _stored((*held.document.input_warnings, *outcome.warnings))}


_NEW_PAGE = pages.c["document_id", "job_id", "state", "profile", "number", "member"]
_ADD_PAGES = sa.insert(pages).from_select(list(_NEW_PAGE), sa.select(unnested(_NEW_PAGE)))


def record_inspections(store: Store, inspected: Sequence[tuple[DocumentLease, Inspection]]) -> None:
    """Create the pages of documents of one job. A refused document goes straight on to the manifest."""
    if not inspected:
        return
    new_pages = []
    with store.write() as connection:
        for held, inspection in _end_steps(connection, inspected, _inspected):
            page = {"document_id": held.document.id, "job_id": held.document.job_id, "state": "waiting"}
            page |= {"profile": held.request.profile}
            holders = {n: member.first_page for member in inspection.members for n in member.numbers}
            new_pages += [page | {"number": n, "member": holders.get(n)} for n in inspection.numbers]
            if inspection.members:
                members.record(connection, held.id, inspection.members, inspection.mets)
        if new_pages:
            if store.is_sqlite:
                # RETURNING makes it one statement for many rows.
                connection.execute(sa.insert(pages).returning(pages.c.id), new_pages).all()
            else:
                connection.execute(_ADD_PAGES, as_arrays(new_pages))
            count_in_job(connection, inspected[0][0].document.job_id, pages_total=len(new_pages))


def record_exports(store: Store, exported: Sequence[tuple[DocumentLease, DocumentOutcome]]) -> None:
    """Make documents of one job final."""
    if not exported:
        return
    job_id = exported[0][0].document.job_id
    with store.write() as connection:
        states = [outcome.state for _, outcome in _end_steps(connection, exported, _exported)]
        # A failure may be that the line could not be written.
        if set(states) - {"failed"} and not exported[0][0].job_has_written:
            connection.execute(sa.update(jobs).where(jobs.c.id == job_id).values(has_written=True))
        count_in_job(
            connection,
            job_id,
            documents_open=-len(states),
            documents_failed=states.count("failed") + states.count("partial"),
            documents_skipped=states.count("skipped"),
        )
