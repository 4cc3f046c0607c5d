"""Watched folders: whose turn it is to scan one, and which of its files have been taken."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from pagemill.db import documents, jobs, schema
from pagemill.db.columns import NOW, among, upsert
from pagemill.db.database import Store
from pagemill.db.documents import Document, Found, location_hash
from pagemill.db.leases import Leases
from pagemill.db.schema import watch_jobs, watched_files, watches
from pagemill.folder_identity import FolderIdentity
from pagemill.request import AcceptedRequest
from pagemill.storage.locations import Stamp

LEASES = Leases(watches)
# In place of a location's hash: the row that stays when a watch's files have been moved away.
_MOVED_AWAY = b""
_BATCH = 5000


@dataclass(frozen=True)
class WatchState:
    now: float
    scanned_at: float
    attempt: int
    is_free: bool
    finished_jobs: Sequence[str]


@dataclass(frozen=True)
class WatchLease:
    id: str
    attempt: int


class LeaseLostError(Exception):
    """Another coordinator has taken the watch over."""


def state(store: Store, watch_id: str, *, scan_at_once: bool) -> WatchState:
    """A watch that is new counts as scanned just now, unless `scan_at_once`."""
    query = sa.select(NOW.label("now"), watches).where(watches.c.id == watch_id)
    finished = (
        sa.select(watch_jobs.c.job_id)
        .join(schema.jobs)
        .where(watch_jobs.c.watch_id == watch_id, among(schema.jobs.c.state, *jobs.FINAL_STATES))
        .order_by(schema.jobs.c.created_at)
    )
    with store.read() as connection:
        if row := connection.execute(query).first():
            job_ids = connection.scalars(finished).all()
            return WatchState(row.now, row.scanned_at, row.attempt, row.due < row.now, job_ids)
    with store.write(durable=True) as connection:
        insert = upsert(connection, watches).values(id=watch_id, scanned_at=0 if scan_at_once else NOW)
        connection.execute(insert.on_conflict_do_nothing())
    return state(store, watch_id, scan_at_once=scan_at_once)


def lease(store: Store, watch_id: str, seen: WatchState, seconds: float) -> WatchLease | None:
    """None if anybody has had the watch since it was `seen`."""
    take = LEASES.take(seconds).where(LEASES.is_held(WatchLease(watch_id, seen.attempt)))
    with store.write() as connection:
        taken = connection.execute(take).rowcount
    return WatchLease(watch_id, seen.attempt + 1) if taken else None


def release(store: Store, held: WatchLease, scanned_at: float) -> None:
    # The clock may have gone back since `scanned_at` was read.
    scanned = sa.case((scanned_at < NOW, scanned_at), else_=NOW)
    with store.write() as connection:
        connection.execute(LEASES.end(held).values(scanned_at=scanned))


def _hold(connection: sa.Connection, held: WatchLease) -> None:
    """Lock the watch's row, so that the lease cannot pass on before the transaction ends."""
    if not connection.execute(LEASES.update(held).values(attempt=held.attempt)).rowcount:
        raise LeaseLostError


def identity(
    store: Store, held: WatchLease, folder: str, current: FolderIdentity, *, trusted: bool
) -> FolderIdentity:
    """The identity of a folder that the watch writes to: `current` if it is trusted or is the first."""
    with store.read() as connection:
        stored = json.loads(
            connection.scalar(sa.select(watches.c.folder_identities).where(watches.c.id == held.id)) or "{}"
        )
    if folder not in stored or (trusted and stored[folder] != vars(current)):
        stored[folder] = vars(current)
        with store.write() as connection:
            connection.execute(LEASES.update(held).values(folder_identities=json.dumps(stored)))
    return FolderIdentity(**stored[folder])


def _files(held: WatchLease, hashes: Collection[bytes]) -> sa.ColumnElement[bool]:
    return sa.and_(watched_files.c.watch_id == held.id, watched_files.c.location_hash.in_(hashes))


def sight(store: Store, held: WatchLease, stamps: Mapping[str, Stamp]) -> dict[str, float]:
    """Note how files look. Returns those not yet taken, with the seconds for which they have looked so."""
    locations = {location_hash(location): location for location in stamps}
    c = watched_files.c
    query = sa.select(c.location_hash, c.size, c.modified_ns, NOW - c.waiting_since)
    with store.read() as connection:
        rows = connection.execute(query.where(_files(held, list(locations)))).all()
    waiting = {}
    for key, size, modified_ns, seconds in rows:
        if stamps[locations[key]] == Stamp(size, modified_ns):
            location = locations.pop(key)
            if seconds is not None:
                waiting[location] = max(seconds, 0)
    if locations:
        changed = [vars(stamps[location]) | {"location_hash": key} for key, location in locations.items()]
        with store.write() as connection:
            _hold(connection, held)
            connection.execute(sa.delete(watched_files).where(_files(held, list(locations))))
            connection.execute(sa.insert(watched_files).values(watch_id=held.id, waiting_since=NOW), changed)
    return waiting | dict.fromkeys(locations.values(), 0.0)


def has_seen_files(store: Store, held: WatchLease) -> bool:
    """Whether the source has ever held a file, which tells an emptied S3 prefix from a mistyped one."""
    query = sa.select(watched_files.c.watch_id).where(watched_files.c.watch_id == held.id).limit(1)
    with store.read() as connection:
        return connection.scalar(query) is not None


def ignore(store: Store, held: WatchLease, locations: Collection[str]) -> None:
    """Pass over files until they change."""
    if locations:
        with store.write() as connection:
            _mark_taken(connection, held, locations)


def take(
    store: Store,
    held: WatchLease,
    request: AcceptedRequest,
    found: Sequence[Found],
    covered: Sequence[str] = (),
) -> str:
    """Make a job of these files, and mark them and the `covered` as taken: both, or neither."""
    with store.write(durable=True) as connection:
        _mark_taken(connection, held, [*(file.location for file in found), *covered])
        _note_skipped(connection, held, found)
        job_id = jobs.insert(connection, request)
        connection.execute(sa.update(schema.jobs).where(schema.jobs.c.id == job_id).values(walked=True))
        documents.insert(connection, job_id, found)
        connection.execute(sa.insert(watch_jobs).values(job_id=job_id, watch_id=held.id))
    return job_id


def _skip_key(location: str) -> bytes:
    """The key of a second row, which a file has while its latest job lists it as skipped."""
    return location_hash(f"skipped:{location}")


def _note_skipped(connection: sa.Connection, held: WatchLease, found: Sequence[Found]) -> None:
    keys = {_skip_key(file.location): file for file in found}
    connection.execute(sa.delete(watched_files).where(_files(held, list(keys))))
    if rows := [{"location_hash": key} for key, file in keys.items() if file.skip_reason]:
        connection.execute(sa.insert(watched_files).values(watch_id=held.id, size=0, modified_ns=0), rows)


def listed_as_skipped(store: Store, held: WatchLease, locations: Collection[str]) -> set[str]:
    """Those of the files that their latest job lists as skipped."""
    keys = {_skip_key(location): location for location in locations}
    query = sa.select(watched_files.c.location_hash).where(_files(held, list(keys)))
    with store.read() as connection:
        return {keys[key] for key in connection.scalars(query)}


def _mark_taken(connection: sa.Connection, held: WatchLease, locations: Collection[str]) -> None:
    _hold(connection, held)
    for wanted in _in_batches(held, locations):
        connection.execute(sa.update(watched_files).where(wanted).values(waiting_since=None))


def _in_batches(held: WatchLease, locations: Collection[str]) -> Iterator[sa.ColumnElement[bool]]:
    hashes = list(map(location_hash, locations))
    return (_files(held, hashes[start : start + _BATCH]) for start in range(0, len(hashes), _BATCH))


def _forget(connection: sa.Connection, held: WatchLease, locations: Collection[str]) -> None:
    for wanted in _in_batches(held, locations):
        connection.execute(sa.delete(watched_files).where(wanted))


def close_job(store: Store, held: WatchLease, job_id: str, take_again: Collection[str]) -> None:
    with store.write() as connection:
        _hold(connection, held)
        _forget(connection, held, take_again)
        connection.execute(sa.delete(watch_jobs).where(watch_jobs.c.job_id == job_id))


def record_move(
    store: Store, held: WatchLease, document: Document, location: str, files: Collection[str] = ()
) -> None:
    """Later exports find the original where it is now, and the next file in its old place is a new one."""
    moved = sa.update(schema.documents).where(schema.documents.c.id == document.id)
    with store.write() as connection:
        _hold(connection, held)
        connection.execute(moved.values(location=location, location_hash=location_hash(location)))
        _forget(connection, held, [document.location, *files])
        trace = {"watch_id": held.id, "location_hash": _MOVED_AWAY, "size": 0, "modified_ns": 0}
        connection.execute(upsert(connection, watched_files).values(trace).on_conflict_do_nothing())
