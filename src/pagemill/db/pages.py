"""A page in a worker's hands: claim, renew, and commit or give back."""

from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from typing import Any

import sqlalchemy as sa

from pagemill.db import page_totals
from pagemill.db.columns import NOW, as_arrays, in_list, unnested
from pagemill.db.database import Store
from pagemill.db.finalize import IS_HELD, PageEnd, finalize, finalize_at_once
from pagemill.db.jobs import ACTIVE, parse_request
from pagemill.db.members import of_page
from pagemill.db.records import Fingerprint, PackedPage, PageLease, PageMetrics
from pagemill.db.results import drop_unused, provisional_key, register_provenance, result_key
from pagemill.db.schema import attempts, documents, jobs, members, pages, results
from pagemill.profiles import PROFILES
from pagemill.request import ReadOptions
from pagemill.results import EngineInfo
from pagemill.storage.locations import member_location

MAX_FAULTS = 3

_CHOSEN = in_list(pages.c.id, "ids")


def _claiming(which: sa.ColumnElement[bool]) -> sa.Update:
    return (
        sa.update(pages)
        .where(
            which,
            pages.c.state == "dispatched",
            pages.c.profile == sa.bindparam("wanted"),
            sa.exists().where(jobs.c.id == pages.c.job_id, ACTIVE),
        )
        .values(
            state="running",
            attempt=pages.c.attempt + 1,
            due=NOW + sa.bindparam("seconds"),
            worker_id=sa.bindparam("worker"),
        )
    )


def _with_source(page: sa.FromClause) -> sa.Select[Any]:
    return sa.select(
        *page.c["id", "attempt", "document_id", "number", "profile", "member"],
        (NOW - page.c.blocked_since).label("blocked_seconds"),
        *documents.c["job_id", "location", "modified_ns", "volume"],
        *(sa.func.coalesce(members.c[n], documents.c[n]).label(n) for n in ("sha256", "size", "signature")),
        members.c.name,
        *jobs.c["request", "password"],
    ).select_from(
        page.join(documents, documents.c.id == page.c.document_id)
        .join(jobs)
        .outerjoin(members, of_page(page))
    )


def _claiming_with_source(which: sa.ColumnElement[bool]) -> sa.Select[Any]:
    columns = pages.c["id", "attempt", "document_id", "number", "profile", "member", "blocked_since"]
    return _with_source(_claiming(which).returning(*columns).cte("claimed"))


_CLAIM = _claiming(_CHOSEN).returning(pages.c.id)
_CLAIMED = _with_source(pages).where(_CHOSEN)
_CLAIM_AT_ONCE = _claiming_with_source(_CHOSEN)
_UNLOCKED = sa.select(pages.c.id).where(_CHOSEN).with_for_update(key_share=True, skip_locked=True)
# An array is computed once, whatever the plan.
_CLAIM_UNLOCKED = _claiming_with_source(
    pages.c.id == sa.any_(sa.func.array(_UNLOCKED.correlate(None).scalar_subquery()))
)
_LOCK = sa.select(pages).where(IS_HELD).with_for_update(key_share=True)
_LOCK_RUNNING = sa.select(*pages.c["id", "attempt", "result_id"]).where(_CHOSEN, pages.c.state == "running")
_LOCK_WAITING = _LOCK_RUNNING.with_for_update(key_share=True)
_LOCK_SKIPPING = _LOCK_RUNNING.with_for_update(key_share=True, skip_locked=True)
_RENEW = sa.update(pages).where(IS_HELD).values(due=NOW + sa.bindparam("seconds"))
_ADD_RESULTS = sa.insert(results).returning(results.c.id, results.c.key)
_GIVEN = [column for column in results.c if not column.primary_key]
_ADD_ARRAYS = _ADD_RESULTS.from_select(_GIVEN, sa.select(unnested(_GIVEN)))

# A claimed page's row, for `lease_of`.
Claim = sa.Row[Any]


def claim(store: Store, page_id: int, profile: str, worker_id: str, seconds: float) -> PageLease | None:
    """None when the message was stale or a duplicate, or the job is paused or cancelled."""
    (page,) = claim_group(store, [page_id], profile, worker_id, seconds)
    return None if page is None else lease_of(page)


def claim_group(
    store: Store, page_ids: Sequence[int], profile: str, worker_id: str, seconds: float
) -> list[Claim | None]:
    """One of several pages is also passed over if its row is locked, so that the others need not wait."""
    values = {"ids": list(page_ids), "wanted": profile, "worker": worker_id, "seconds": seconds}
    if store.is_sqlite:
        with store.write() as connection:
            ids = connection.scalars(_CLAIM, values).all()
            rows = connection.execute(_CLAIMED, {"ids": ids}).all()
    else:
        with store.read() as connection:
            rows = connection.execute(_CLAIM_UNLOCKED if page_ids[1:] else _CLAIM_AT_ONCE, values).all()
    claimed = {row.id: row for row in rows}
    # Of two messages for one page, the first gets it.
    return [claimed.pop(page_id, None) for page_id in page_ids]


@lru_cache(maxsize=64)
def _terms_of(request: str) -> tuple[ReadOptions, tuple[str, ...] | None]:
    parsed = parse_request(request)
    return parsed.read_options, parsed.roots


def lease_of(page: Claim) -> PageLease:
    options, roots = _terms_of(page.request)
    location = page.location
    if page.member:
        location = member_location(location, page.name, is_archive=page.volume == "zip")
    return PageLease(
        id=page.id,
        attempt=page.attempt,
        job_id=page.job_id,
        document_id=page.document_id,
        number=page.number,
        profile=page.profile,
        location=location,
        fingerprint=Fingerprint(page.sha256, page.size, page.modified_ns, page.signature),
        options=options,
        roots=roots,
        blocked_seconds=page.blocked_seconds or 0,
        password=page.password,
        pages_before=(page.member or 1) - 1,
    )


def _keys(held: PageLease) -> dict[str, Any]:
    return {"page": held.id, "held": held.attempt}


def renew(store: Store, leases: Collection[PageLease], seconds: float) -> None:
    if leases:
        with store.write() as connection:
            ordered = sorted(leases, key=lambda held: held.id)
            connection.execute(_RENEW, [_keys(held) | {"seconds": seconds} for held in ordered])


def put_back(store: Store, held: PageLease) -> None:
    """Return a page that no lane has begun to the backlog."""
    with store.write() as connection:
        connection.execute(sa.update(pages).where(IS_HELD).values(state="waiting", due=None), _keys(held))


@dataclass(frozen=True)
class PageResult:
    """A page that has been read, with its row for `results`."""

    held: PageLease
    result: dict[str, Any]
    metrics: PageMetrics


def commit(store: Store, held: PageLease, page: PackedPage, engine: EngineInfo, metrics: PageMetrics) -> bool:
    """Store the result and end the page in one transaction. False when the lease was lost."""
    return commit_group(store, [reading_of(store, held, page, engine, metrics)])[0]


def reading_of(
    store: Store, held: PageLease, page: PackedPage, engine: EngineInfo, metrics: PageMetrics
) -> PageResult:
    provenance = (
        PROFILES[engine.profile]
        .provenance_with(held.options.structure, held.options.pin_of(page.recogniser))
        .including(page.provenance)
    )
    key = result_key(held.fingerprint.sha256, held.page_in_file, held.profile, held.options)
    result = {
        "key": key if page.language_data is None else provisional_key(key, page.language_data),
        "status": page.status,
        "flags": " ".join(page.flags),
        "provider": engine.provider,
        "device": engine.device,
        "profile": engine.profile,
        "provenance_id": register_provenance(store, engine.profile, provenance),
        "cpu_seconds": metrics.cpu_seconds,
        "body": page.body,
        "confidence": page.confidence,
        "words": page.words,
        "recogniser": page.recogniser,
        "advice": page.advice,
    }
    return PageResult(held, result, metrics)


def commit_group(store: Store, readings: Sequence[PageResult]) -> list[bool]:
    """Pages of one job and device. One of several is also passed over if its row is locked."""
    first, *others = readings
    if not (others or store.is_sqlite):
        with store.read() as connection:
            if finalize_at_once(connection, first.held, first.result, first.metrics):
                return [True]
    with store.write() as connection:
        ids = [reading.held.id for reading in readings]
        locked = connection.execute(_LOCK_SKIPPING if others else _LOCK_WAITING, {"ids": ids}).all()
        earlier = {(page_id, attempt): result_id for page_id, attempt, result_id in locked}
        is_held = [(reading.held.id, reading.held.attempt) in earlier for reading in readings]
        if kept := list(compress(readings, is_held)):
            metrics = PageMetrics.total([reading.metrics for reading in kept])
            page_totals.add(connection, page_totals.increments(metrics.device_id, (r.result for r in kept)))
            finalize(connection, first.held.job_id, _store_results(connection, kept), metrics)
            if replaced := {old for r in kept if (old := earlier[r.held.id, r.held.attempt])}:
                drop_unused(connection, replaced)
    return is_held


def _store_results(connection: sa.Connection, readings: Sequence[PageResult]) -> list[PageEnd]:
    rows = [reading.result for reading in readings]
    if connection.dialect.name == "sqlite":
        added = connection.execute(_ADD_RESULTS, rows)
    else:
        added = connection.execute(_ADD_ARRAYS, as_arrays(rows))
    # RETURNING promises no order. Keys are equal only among identical pages of a forced job.
    ids: dict[bytes, deque[int]] = defaultdict(deque)
    for result_id, key in sorted(added.all()):
        ids[key].append(result_id)
    return [
        PageEnd(r.held.id, r.held.document_id, ids[r.result["key"]].popleft(), bool(r.result["flags"]))
        for r in readings
    ]


@dataclass(frozen=True)
class AttemptError:
    """An attempt that ended without a result."""

    code: str
    message: str
    # Whether it uses up one of the page's attempts, and whether there is no point in another.
    charged: bool = False
    final: bool = False
    # Whether the page's source could not be reached.
    blocked: bool = False
    delay: float = 0


def give_back(store: Store, held: PageLease, failure: AttemptError, metrics: PageMetrics) -> bool:
    """Queue the page again or set it aside. False when the lease was lost."""
    with store.write() as connection:
        page = connection.execute(_LOCK, _keys(held)).first()
        if page is None:
            return False
        if record_attempt_error(connection, page, failure, metrics):
            since = sa.func.coalesce(pages.c.blocked_since, NOW) if failure.blocked else None
            values = {"state": "deferred", "due": NOW + failure.delay, "blocked_since": since}
            connection.execute(sa.update(pages).where(pages.c.id == held.id).values(values))
    return True


def record_attempt_error(
    connection: sa.Connection, page: sa.Row[Any], failure: AttemptError, metrics: PageMetrics
) -> bool:
    """Note the error on a locked page. True if it may run again; otherwise it is now final."""
    connection.execute(
        sa.insert(attempts).values(
            page_id=page.id,
            attempt=page.attempt,
            worker_id=page.worker_id,
            kind=failure.code,
            message=failure.message,
            charged=failure.charged,
            ended_at=NOW,
        )
    )
    faults = page.faults + failure.charged
    error = f"{failure.code}: {failure.message}"
    connection.execute(sa.update(pages).where(pages.c.id == page.id).values(faults=faults, error=error))
    if not failure.final and faults < MAX_FAULTS:
        return True
    if not failure.final:
        last = sa.select(attempts.c.kind, attempts.c.message).where(attempts.c.page_id == page.id)
        last = last.where(attempts.c.charged).order_by(attempts.c.attempt.desc()).limit(faults)
        errors = dict.fromkeys(f"{kind}: {message}" for kind, message in connection.execute(last).all()[::-1])
        error = f"set aside after {faults} attempts: {'; '.join(errors)}"
    # A flagged page that could not be read a second time keeps the text that it had.
    ending = PageEnd(
        page.id, page.document_id, page.result_id, page.flagged, error=error, error_code=failure.code
    )
    finalize(connection, page.job_id, [ending], metrics)
    return False


def refund_attempts(store: Store, leases: Collection[PageLease]) -> None:
    """Take back the blame for attempts that turn out to have been the device's fault."""
    with store.write() as connection:
        for held in sorted(leases, key=lambda held: held.id):
            charge = sa.update(attempts).where(
                attempts.c.page_id == held.id, attempts.c.attempt == held.attempt
            )
            if connection.execute(charge.where(attempts.c.charged).values(charged=False)).rowcount:
                unfinished = sa.update(pages).where(pages.c.id == held.id, pages.c.state != "failed")
                connection.execute(unfinished.where(pages.c.faults > 0).values(faults=pages.c.faults - 1))
