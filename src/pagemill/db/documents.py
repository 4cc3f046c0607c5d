"""Documents: adding what a walk finds, and the leases under which they are inspected and exported."""

import hashlib
import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, Literal, Self, TypeVar

import sqlalchemy as sa

from pagemill.db import members
from pagemill.db.columns import NOW, among, as_arrays, in_list, unnested, upsert
from pagemill.db.database import Store
from pagemill.db.jobs import ACTIVE, JobLease, parse_request
from pagemill.db.jobs import LEASES as JOB_LEASES
from pagemill.db.leases import Leases, keys
from pagemill.db.members import DeliveredMets, Delivery, Member
from pagemill.db.records import Fingerprint
from pagemill.db.schema import documents, jobs, pages
from pagemill.errors import IN_VOLUME, NOT_READ
from pagemill.request import AcceptedRequest
from pagemill.storage.locations import member_location

FinalState = Literal["done", "partial", "failed", "skipped"]
# A folder within a ZIP file is a "folder", unless the volume is named after the ZIP file.
VolumeKind = Literal["folder", "zip"]
LEASES = Leases(documents)
T = TypeVar("T")


def naming_path(path: str, volume: VolumeKind | None) -> str:
    """For `output_names`, which takes no extension off a folder's name."""
    return f"{path}/" if volume == "folder" else path


@dataclass(frozen=True)
class Found:
    """A file that a walk met. `path` is relative to its source; `output_name` lacks the format's suffix."""

    location: str
    path: str
    output_name: str
    skip_reason: str | None = None
    error: str | None = None
    error_code: str | None = None
    volume: VolumeKind | None = None
    delivery: Delivery | None = None

    @property
    def naming_path(self) -> str:
        return naming_path(self.path, self.volume)

    @classmethod
    def failed(cls, location: str, path: str, code: str, message: str) -> Self:
        return cls(location, path, "", error=f"{code}: {message}", error_code=code)


@dataclass(frozen=True)
class Document:
    id: int
    job_id: str
    state: str
    location: str
    path: str
    output_name: str
    fingerprint: Fingerprint | None
    pages_total: int
    skip_reason: str | None
    error: str | None
    warnings: tuple[str, ...] = ()
    error_code: str | None = None
    volume: VolumeKind | None = None

    @property
    def naming_path(self) -> str:
        return naming_path(self.path, self.volume)

    def location_of(self, name: str) -> str:
        """Of one of a volume's files."""
        return member_location(self.location, name, is_archive=self.volume == "zip")

    @property
    def input_warnings(self) -> tuple[str, ...]:
        """Those that hold for every export. The others are about the outputs of the last one."""
        return tuple(warning for warning in self.warnings if warning.startswith((NOT_READ, IN_VOLUME)))


@dataclass(frozen=True)
class DocumentOutcome:
    """How a document ends. `error_code` is that of the first of its errors."""

    state: FinalState
    error: str | None = None
    error_code: str | None = None
    warnings: tuple[str, ...] = ()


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


def from_row(row: sa.Row[Any]) -> Document:
    return Document(
        id=row.id,
        job_id=row.job_id,
        state=row.state,
        location=row.location,
        path=row.path,
        output_name=row.output_name,
        fingerprint=Fingerprint(row.sha256, row.size, row.modified_ns, row.signature) if row.sha256 else None,
        pages_total=row.pages_total,
        skip_reason=row.skip_reason,
        error=row.error,
        error_code=row.error_code,
        warnings=tuple(json.loads(row.warnings)) if row.warnings else (),
        volume=row.volume,
    )


def location_hash(location: str) -> bytes:
    return hashlib.sha256(location.encode("utf-8", "surrogatepass")).digest()[:16]


def add(store: Store, walk: JobLease, found: Sequence[Found]) -> bool:
    """Add the files that the job lacks, so a walk can start over. False tells the walk to stop."""
    with store.write() as connection:
        if not connection.scalar(sa.select(jobs.c.id).where(JOB_LEASES.is_held(walk), ACTIVE)):
            return False
        insert(connection, walk.id, found)
    return True


def insert(connection: sa.Connection, job_id: str, found: Sequence[Found]) -> None:
    rows = [
        {
            "job_id": job_id,
            "state": "read" if file.skip_reason or file.error else "new",
            "location": file.location,
            "location_hash": location_hash(file.location),
            "path": file.path,
            "output_name": file.output_name,
            "skip_reason": file.skip_reason,
            "error": file.error,
            "error_code": file.error_code,
            "volume": file.volume,
        }
        for file in found
    ]
    statement = upsert(connection, documents).on_conflict_do_nothing()
    adding = statement.returning(documents.c.id, documents.c.location)
    if rows and (added := connection.execute(adding, rows).all()):
        delivered = {file.location: file.delivery for file in found}
        for row in added:
            if delivery := delivered[row.location]:
                members.add_delivery(connection, row.id, delivery)
        _count(connection, job_id, documents_total=len(added), documents_open=len(added))


@cache
def _counting(*names: str) -> sa.Update:
    values = {name: jobs.c[name] + sa.bindparam(f"more_{name}") for name in names}
    return sa.update(jobs).where(jobs.c.id == sa.bindparam("job")).values(values)


def _count(connection: sa.Connection, job_id: str, **changes: int) -> None:
    amounts = {f"more_{name}": change for name, change in changes.items()}
    connection.execute(_counting(*changes), amounts | {"job": job_id})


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
            _count(connection, inspected[0][0].document.job_id, pages_total=len(new_pages))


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
        _count(
            connection,
            job_id,
            documents_open=-len(states),
            documents_failed=states.count("failed") + states.count("partial"),
            documents_skipped=states.count("skipped"),
        )


def export_again(store: Store, held: JobLease, ids: Sequence[int]) -> None:
    """Hand final documents of the job back to the exporters."""
    reopen = sa.update(documents).values(state="read")
    for start in range(0, len(ids), 500):
        chosen = reopen.where(documents.c.id.in_(ids[start : start + 500]))
        with store.write() as connection:
            done, partial, skipped = (
                connection.execute(chosen.where(documents.c.state == state)).rowcount
                for state in ("done", "partial", "skipped")
            )
            changes = {"documents_failed": -partial, "documents_skipped": -skipped}
            _count(connection, held.id, documents_open=done + partial + skipped, **changes)


def listing(
    store: Store,
    job_id: str,
    *,
    after: int = 0,
    limit: int,
    failed_only: bool = False,
    warned_only: bool = False,
) -> list[Document]:
    """A job's documents in the order in which they were found."""
    query = sa.select(documents).where(documents.c.job_id == job_id, documents.c.id > after)
    if failed_only:
        query = query.where(among(documents.c.state, "failed", "partial"))
    if warned_only:
        query = query.where(documents.c.warnings.is_not(None))
    with store.read() as connection:
        return [from_row(row) for row in connection.execute(query.order_by(documents.c.id).limit(limit))]


def blockages(store: Store, job_id: str | None, limit: int) -> list[str]:
    """What keeps documents of active jobs from being opened or written."""
    # Given a join or the job's bare id, SQLite visits all of the job's documents, not the few blocked ones.
    of_job = [documents.c.job_id.concat("") == job_id] if job_id else []
    is_active = sa.exists().where(jobs.c.id == documents.c.job_id, ACTIVE)
    query = sa.select(documents.c.blocked_by).where(documents.c.blocked_by.is_not(None), is_active, *of_job)
    with store.read() as connection:
        return list(connection.scalars(query.limit(limit)))
