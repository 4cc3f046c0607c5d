"""Correct stored times after a step of the database's clock.

A correction changes only the times that the step has made impossible, so a second coordinator that repeats
it does no harm. The times of finished jobs and attempts are records, and stay as they were written.
"""

from dataclasses import dataclass

import sqlalchemy as sa

from pagemill.db import history
from pagemill.db.columns import NOW, among
from pagemill.db.database import Store
from pagemill.db.schema import (
    device_events,
    documents,
    jobs,
    outbox,
    pages,
    roles,
    uploads,
    watched_files,
    watches,
)

# Smaller steps only lengthen or shorten a wait by that much.
TOLERANCE_SECONDS = 2
# As long as the API gives an upload.
_UPLOAD_LEASE_SECONDS = 900

_OPEN_JOB = among(jobs.c.state, "active", "paused")
_TIMED_PAGE = pages.c.due.is_not(None)
_EVERY_ROW = sa.true()

# A column of times, and the rows in which it matters.
_Times = tuple[sa.Column[float], sa.ColumnElement[bool]]

_LEASES: list[_Times] = [
    (pages.c.due, sa.and_(_TIMED_PAGE, among(pages.c.state, "dispatched", "running"))),
    (documents.c.due, among(documents.c.state, "new")),
    (documents.c.due, among(documents.c.state, "read")),
    (jobs.c.due, _OPEN_JOB),
    (watches.c.due, _EVERY_ROW),
    (outbox.c.due, _EVERY_ROW),
]
_PAGE_DELAYS: _Times = (pages.c.due, sa.and_(_TIMED_PAGE, among(pages.c.state, "held", "deferred")))
_UPLOAD_LEASES: _Times = (uploads.c.due, uploads.c.due.is_not(None))
_WAITING_SINCE: list[_Times] = [
    (pages.c.blocked_since, among(pages.c.state, "waiting", "held", "deferred", "dispatched", "running")),
    (documents.c.blocked_since, documents.c.blocked_by.is_not(None)),
    (watched_files.c.waiting_since, _EVERY_ROW),
]
_PAST_EVENTS: list[_Times] = [
    (watches.c.scanned_at, _EVERY_ROW),
    (device_events.c.at, _EVERY_ROW),
    (roles.c.started_at, _EVERY_ROW),
    (jobs.c.served_at, _OPEN_JOB),
    # Last, since these two show the next coordinator that a correction is unfinished.
    (jobs.c.created_at, _OPEN_JOB),
    (roles.c.seen_at, _EVERY_ROW),
]

_READING = sa.select(
    NOW,
    sa.select(sa.func.max(roles.c.seen_at)).scalar_subquery(),
    # The sum keeps the index of ages from being tried, which would visit every finished job.
    sa.select(sa.func.max(jobs.c.created_at + 0)).where(_OPEN_JOB).scalar_subquery(),
)


@dataclass(frozen=True)
class ClockReading:
    """`behind_seconds` is how far the latest heartbeat or submission lies in the future, or 0."""

    now: float
    behind_seconds: float


def read(store: Store) -> ClockReading:
    with store.read() as connection:
        now, *latest = connection.execute(_READING).one()
    behind = max(time or 0 for time in latest) - now
    return ClockReading(now, behind if behind > TOLERANCE_SECONDS else 0)


def correct_step_back(store: Store, seconds: float, lease_seconds: float) -> None:
    """Cut deadlines to one lease, and move what now lies in the future back by the step."""
    for times, length in [(_PAGE_DELAYS, 0), *_leases(lease_seconds)]:
        _update(store, times, times[0] > NOW + length, NOW + length)
    history.merge_future(store)
    for times in _WAITING_SINCE + _PAST_EVENTS:
        moved = times[0] - seconds
        _update(store, times, times[0] > NOW, sa.case((moved < NOW, moved), else_=NOW))


def correct_step_forward(store: Store, before: float, lease_seconds: float) -> None:
    """Renew the leases that were running at the time `before` the step, and begin every wait again."""
    for times, length in _leases(lease_seconds):
        _update(store, times, times[0].between(before, NOW), NOW + length)
    for times in _WAITING_SINCE:
        _update(store, times, times[0] < before + lease_seconds, NOW)


def _leases(lease_seconds: float) -> list[tuple[_Times, float]]:
    return [(_UPLOAD_LEASES, _UPLOAD_LEASE_SECONDS), *((times, lease_seconds) for times in _LEASES)]


def _update(
    store: Store, times: _Times, is_wrong: sa.ColumnElement[bool], value: sa.ColumnElement[float]
) -> None:
    """A transaction for each column, so that no lock on one table is held while waiting for another."""
    column, rows = times
    with store.write() as connection:
        connection.execute(sa.update(column.table).where(rows, is_wrong).values({column: value}))
