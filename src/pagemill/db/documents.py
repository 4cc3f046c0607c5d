"""Documents: their records, adding what a walk finds, and listing them."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, Self

import sqlalchemy as sa

from pagemill.db import members
from pagemill.db.columns import among, upsert
from pagemill.db.database import Store
from pagemill.db.jobs import ACTIVE, JobLease
from pagemill.db.jobs import LEASES as JOB_LEASES
from pagemill.db.members import Delivery
from pagemill.db.records import Fingerprint
from pagemill.db.schema import documents, jobs
from pagemill.errors import IN_VOLUME, NOT_READ
from pagemill.storage.locations import member_location

FinalState = Literal["done", "partial", "failed", "skipped"]
# A folder within a ZIP file is a "folder", unless the volume is named after the ZIP file.
VolumeKind = Literal["folder", "zip"]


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
        count_in_job(connection, job_id, documents_total=len(added), documents_open=len(added))


@cache
def _counting(*names: str) -> sa.Update:
    values = {name: jobs.c[name] + sa.bindparam(f"more_{name}") for name in names}
    return sa.update(jobs).where(jobs.c.id == sa.bindparam("job")).values(values)


def count_in_job(connection: sa.Connection, job_id: str, **changes: int) -> None:
    amounts = {f"more_{name}": change for name, change in changes.items()}
    connection.execute(_counting(*changes), amounts | {"job": job_id})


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
            count_in_job(connection, held.id, documents_open=done + partial + skipped, **changes)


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
