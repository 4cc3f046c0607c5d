"""Throughput and device events over time, kept small by merging what is old.

`throughput` is merged in place: minutes into quarters, then hours, and at last into minute 0. Each merge
is one transaction and each sum is one statement, so no reader sees a page twice or not at all.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self, get_args

import sqlalchemy as sa

from pagemill.db.columns import NOW, upsert
from pagemill.db.database import Store
from pagemill.db.schema import device_event_totals, device_events, throughput
from pagemill.engine.types import FaultKind

FAULT_KINDS: tuple[str, ...] = get_args(FaultKind)

_DAY = 24 * 60
_KEPT_MINUTES = 8 * _DAY
# Rows older than so many minutes are merged into steps of so many. No step means into minute 0.
_TIERS = ((_KEPT_MINUTES, None), (_DAY + 60, 60), (120, 15))
_MINUTES_PER_MERGE = 120
_EVENTS_PER_MERGE = 5000
_ADVISORY_LOCK = int.from_bytes(b"pmrollup")


@dataclass(frozen=True)
class Work:
    """Sums over finished pages."""

    pages_read: float = 0
    pages_reused: float = 0
    pages_failed: float = 0
    cpu_seconds: float = 0
    busy_seconds: float = 0
    lines: float = 0
    batch_rows: float = 0
    decode_seconds: float = 0
    detect_seconds: float = 0
    recognise_seconds: float = 0
    process_seconds: float = 0
    structure_seconds: float = 0

    @classmethod
    def total(cls, parts: Iterable["Work"]) -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(round(sum(column), 3) for column in columns))

    @property
    def pages(self) -> float:
        return self.pages_read + self.pages_reused + self.pages_failed

    @property
    def pages_worked(self) -> float:
        """Reused pages take no time, and would flatter every rate."""
        return self.pages_read + self.pages_failed

    @property
    def cpu_per_page(self) -> float | None:
        return self.cpu_seconds / self.pages_worked if self.pages_worked else None

    def stage_seconds(self, stage: str) -> float:
        return float(getattr(self, f"{stage}_seconds"))


_NAMES = [field.name for field in fields(Work)]
# Sums of floats change with their order, and Prometheus takes the slightest fall for a reset.
_THOUSANDTHS = [sa.cast(sa.func.round(throughput.c[name] * 1000), sa.BigInteger) for name in _NAMES]
_SUMS = [sa.func.sum(column) for column in _THOUSANDTHS]
_IS_FAULT = device_events.c.kind.in_(FAULT_KINDS)


def _work(thousandths: Sequence[Any]) -> Work:
    return Work(*(int(value) / 1000 for value in thousandths))


def _work_by(store: Store, key: sa.ColumnElement[Any], since_minute: int) -> dict[Any, Work]:
    query = sa.select(key.label("part"), *_SUMS).where(throughput.c.minute >= since_minute).group_by("part")
    with store.read() as connection:
        return {row[0]: _work(row[1:]) for row in connection.execute(query)}


def work_by_device(store: Store, since_minute: int = 0) -> dict[str, Work]:
    """From the beginning, or from a minute in the last two hours."""
    return _work_by(store, throughput.c.device_id, since_minute)


def work_by_step(store: Store, since_minute: int, step_minutes: int) -> dict[int, Work]:
    """Keyed by the number of the step, from 0."""
    return _work_by(store, (throughput.c.minute - since_minute) // step_minutes, since_minute)


_LATEST_WORK = sa.select(throughput.c.minute, *throughput.c[tuple(_NAMES)]).where(
    throughput.c.minute >= sa.cast(NOW / 60, sa.BigInteger) - 3,
    throughput.c.device_id == sa.bindparam("device"),
)


def latest_work(store: Store, device_id: str) -> dict[int, Work]:
    """One device's last few minutes."""
    with store.read() as connection:
        return {row[0]: Work(*row[1:]) for row in connection.execute(_LATEST_WORK, {"device": device_id})}


def failures_by_step(store: Store, since_minute: int, step_minutes: int) -> dict[int, int]:
    steps = (device_events.c.at - 60.0 * since_minute) / (60.0 * step_minutes)
    # A cast truncates on SQLite and rounds on PostgreSQL.
    step = sa.cast(steps if store.is_sqlite else sa.func.floor(steps), sa.Integer).label("step")
    query = sa.select(step, sa.func.count()).where(_IS_FAULT, device_events.c.at >= 60.0 * since_minute)
    with store.read() as connection:
        return dict(connection.execute(query.group_by("step")).all())


def event_counts(store: Store) -> dict[str, Counter[str]]:
    """By device and kind, from the beginning."""
    kept = device_events.c["device_id", "kind"]
    query = sa.union_all(sa.select(*kept, sa.func.count()).group_by(*kept), sa.select(device_event_totals))
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    with store.read() as connection:
        for device_id, kind, count in connection.execute(query):
            counts[device_id][kind] += count
    return counts


@dataclass(frozen=True)
class Failure:
    kind: str
    message: str
    at: float


def last_failures(store: Store) -> dict[str, Failure]:
    """Each device's latest, if it is from the last eight days."""
    latest = sa.select(sa.func.max(device_events.c.id)).where(_IS_FAULT).group_by(device_events.c.device_id)
    query = sa.select(*device_events.c["device_id", "kind", "message", "at"])
    with store.read() as connection:
        rows = connection.execute(query.where(device_events.c.id.in_(latest)))
        return {row.device_id: Failure(*row[1:]) for row in rows}


def merge_some(store: Store) -> bool:
    """One short transaction's worth. False when nothing is due, or another coordinator is at it."""
    with store.write() as connection:
        if not store.is_sqlite and not connection.scalar(
            sa.select(sa.func.pg_try_advisory_xact_lock(_ADVISORY_LOCK))
        ):
            return False
        now = int(connection.execute(sa.select(NOW)).scalar_one() // 60)
        merged = any(_merge_work(connection, (now - age) // 60 * 60, step) for age, step in _TIERS)
        return merged or _merge_events(connection, 60.0 * (now - _KEPT_MINUTES))


def _merge_work(connection: sa.Connection, before: int, step: int | None) -> bool:
    minute = throughput.c.minute
    due = sa.select(minute).where(minute > 0, minute < before, minute % step != 0 if step else sa.true())
    oldest = connection.scalar(due.order_by(minute).limit(1))
    if oldest is None:
        return False
    start = oldest // 60 * 60
    taken = sa.or_(
        sa.and_(minute >= start, minute < min(start + _MINUTES_PER_MERGE, before)),
        sa.false() if step else minute == 0,
    )
    _merge_rows(connection, taken, step)
    return True


def merge_future(store: Store) -> None:
    """Move the minutes that a clock has gone back over into minute 0, or they would count in every rate."""
    with store.write() as connection:
        if not store.is_sqlite:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
        minute = throughput.c.minute
        _merge_rows(connection, sa.or_(minute > NOW / 60, minute == 0), None)


def _merge_rows(connection: sa.Connection, taken: sa.ColumnElement[bool], step: int | None) -> None:
    minute = throughput.c.minute
    removal = sa.delete(throughput).where(taken).returning(minute, throughput.c.device_id, *_THOUSANDTHS)
    groups = defaultdict(list)
    for row in connection.execute(removal).all():
        groups[row[0] // step * step if step else 0, row[1]].append(row[2:])
    merged = []
    for (first, device_id), rows in groups.items():
        sums = zip(_NAMES, map(sum, zip(*rows, strict=True)), strict=True)
        values = {name: total // 1000 if name.startswith("pages") else total / 1000 for name, total in sums}
        merged.append({"minute": first, "device_id": device_id} | values)
    if merged:
        connection.execute(sa.insert(throughput), merged)


def _merge_events(connection: sa.Connection, before: float) -> bool:
    old = sa.select(device_events.c.id).where(device_events.c.at < before).limit(_EVENTS_PER_MERGE)
    removal = sa.delete(device_events).where(device_events.c.id.in_(old))
    counts = Counter(map(tuple, connection.execute(removal.returning(*device_events.c["device_id", "kind"]))))
    if counts:
        insert = upsert(connection, device_event_totals)
        connection.execute(
            insert.on_conflict_do_update(
                index_elements=["device_id", "kind"],
                set_={"events": device_event_totals.c.events + insert.excluded.events},
            ),
            [{"device_id": device, "kind": kind, "events": n} for (device, kind), n in counts.items()],
        )
    return bool(counts)
