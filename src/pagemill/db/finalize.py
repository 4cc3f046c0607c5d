"""The one way in which a page becomes final, together with every counter that depends on it.

Rows are locked in the order page, page totals, document, throughput, job, as in every other transaction.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from pagemill.db import page_totals, schema
from pagemill.db.columns import NOW, as_arrays, in_list, unnested
from pagemill.db.records import PageLease, PageMetrics
from pagemill.db.schema import STAGES, documents, jobs, pages, results, throughput


@dataclass(frozen=True)
class PageEnd:
    """A page's result or, without one, its error."""

    page_id: int
    document_id: int
    result_id: int | None = None
    flagged: bool = False
    reused: bool = False
    error: str | None = None
    error_code: str | None = None


# Only the current attempt may renew, commit or give back a page.
IS_HELD = sa.and_(
    pages.c.id == sa.bindparam("page"), pages.c.attempt == sa.bindparam("held"), pages.c.state == "running"
)
_END_PAGE = sa.update(pages).where(pages.c.id == sa.bindparam("page")).values(due=None, blocked_since=None)
_ENDINGS = unnested(pages.c["id", "state", "result_id", "flagged", "reused", "error", "error_code"])
_END_PAGES = (
    sa.update(pages)
    # The second condition leads every plan to the index.
    .where(pages.c.id == _ENDINGS.c.id, in_list(pages.c.id, "ids"))
    .values({"due": None, "blocked_since": None} | {c.name: c for c in _ENDINGS.c if c.name != "id"})
)
_CLOSE_PAGES = (
    sa.update(documents)
    .where(documents.c.id == sa.bindparam("document"))
    .values(
        pages_open=documents.c.pages_open - sa.bindparam("closed"),
        state=sa.case((documents.c.pages_open == sa.bindparam("closed"), "read"), else_=documents.c.state),
    )
)
_JOB_COUNTERS = ("pages_done", "pages_failed", "pages_reused", "pages_flagged", "cpu_seconds")
_COUNT_JOB = (
    sa.update(jobs)
    .where(jobs.c.id == sa.bindparam("job"))
    .values({name: jobs.c[name] + sa.bindparam(f"more_{name}") for name in _JOB_COUNTERS})
)


@cache
def _count_throughput(dialect: str, *once_for_each: sa.CTE) -> sa.Insert:
    # A cast truncates on SQLite and rounds on PostgreSQL.
    minute = sa.cast(NOW / 60 if dialect == "sqlite" else sa.func.floor(NOW / 60), sa.BigInteger)
    counters = [column for column in throughput.c if not column.primary_key]
    amounts = (sa.bindparam(f"more_{column.name}", type_=column.type) for column in counters)
    row = sa.select(minute, sa.bindparam("device", type_=throughput.c.device_id.type), *amounts)
    insert = (sqlite if dialect == "sqlite" else postgresql).insert(throughput)
    statement: sa.Insert = insert.from_select(
        ["minute", "device_id", *counters], row.select_from(*once_for_each)
    ).on_conflict_do_update(
        index_elements=["minute", "device_id"], set_={c.name: c + insert.excluded[c.name] for c in counters}
    )
    return statement


def finalize(
    connection: sa.Connection, job_id: str, endings: Sequence[PageEnd], metrics: PageMetrics
) -> None:
    """End pages of one job. The caller has locked them and knows that they are not final."""
    is_sqlite = connection.dialect.name == "sqlite"
    rows = [
        {
            "page" if is_sqlite else "id": ending.page_id,
            "state": "failed" if ending.result_id is None else "done",
            "result_id": ending.result_id,
            "flagged": ending.flagged,
            "reused": ending.reused,
            "error": ending.error,
            "error_code": ending.error_code,
        }
        for ending in endings
    ]
    if is_sqlite:
        connection.execute(_END_PAGE, rows)
    else:
        connection.execute(_END_PAGES, as_arrays(rows) | {"ids": [ending.page_id for ending in endings]})
    closed = Counter(ending.document_id for ending in endings)
    connection.execute(_CLOSE_PAGES, [{"document": d, "closed": n} for d, n in sorted(closed.items())])

    counts = _counts(
        job_id,
        metrics,
        ended=len(endings),
        failed=sum(ending.result_id is None for ending in endings),
        reused=sum(ending.reused for ending in endings),
        flagged=sum(ending.flagged for ending in endings),
    )
    connection.execute(_count_throughput(connection.dialect.name), counts)
    connection.execute(_COUNT_JOB, counts)


def finalize_at_once(
    connection: sa.Connection, held: PageLease, result: Mapping[str, Any], metrics: PageMetrics
) -> bool:
    """PostgreSQL only: store a running page's first result and end the page, in one statement.

    That saves eight round trips, and the job's row, which every worker wants, is locked during none.
    False, with nothing changed, if the attempt no longer holds the page or the page has a result already.
    """
    flagged = bool(result["flags"])
    values = {f"new_{name}": value for name, value in result.items()}
    values |= {"page": held.id, "held": held.attempt, "document": held.document_id, "closed": 1}
    values |= _counts(held.job_id, metrics, ended=1, failed=0, reused=0, flagged=flagged)
    values |= as_arrays(page_totals.increments(metrics.device_id, [result]))
    return connection.execute(_at_once(), values | {"is_flagged": flagged}).first() is not None


@cache
def _at_once() -> sa.Executable:
    """Each step reads the rows of the one before, which keeps the order of the locks."""
    unread = sa.select(pages.c.id).where(IS_HELD, pages.c.result_id.is_(None))
    locked = unread.with_for_update(key_share=True).cte("locked")
    columns = [column for column in results.c if not column.primary_key]
    row = sa.select(*(sa.bindparam(f"new_{c.name}", type_=c.type) for c in columns)).select_from(locked)
    stored = sa.insert(results).from_select(columns, row).returning(results.c.id).cte("stored")
    done = {"state": "done", "flagged": sa.bindparam("is_flagged"), "reused": False, "error": None}
    end = _END_PAGE.values(done | {"result_id": sa.select(stored.c.id).scalar_subquery()})
    ended = end.where(stored.select().exists()).returning(pages.c.id).cte("ended")
    tallied = page_totals.adding_arrays(ended).returning(schema.page_totals.c.pages).cte("tallied")
    closed = _CLOSE_PAGES.where(tallied.select().exists()).returning(documents.c.id).cte("closed")
    counted = _count_throughput("postgresql", closed).returning(throughput.c.minute).cte("counted")
    return _COUNT_JOB.where(counted.select().exists()).returning(jobs.c.id)


def _counts(
    job_id: str, metrics: PageMetrics, *, ended: int, failed: int, reused: int, flagged: int
) -> dict[str, Any]:
    return {
        "job": job_id,
        "device": metrics.device_id,
        "more_pages_done": ended - failed,
        "more_pages_read": ended - failed - reused,
        "more_pages_reused": reused,
        "more_pages_failed": failed,
        "more_pages_flagged": int(flagged),
        "more_cpu_seconds": metrics.cpu_seconds,
        "more_busy_seconds": metrics.busy_seconds,
        "more_lines": metrics.lines,
        "more_batch_rows": metrics.batch_rows,
        "more_structure_seconds": metrics.structure_seconds,
        **{f"more_{stage}_seconds": metrics.seconds_in(stage) for stage in STAGES},
    }
