"""The one way in which a page becomes final, together with every counter that depends on it.

Rows are locked in the order page, document, throughput, job, as in every other transaction.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from pagemill.store.columns import NOW
from pagemill.store.records import Effort
from pagemill.store.tables import STAGES, documents, jobs, pages, throughput


@dataclass(frozen=True)
class Ending:
    """A page's result or, without one, its error."""

    page_id: int
    document_id: int
    result_id: int | None = None
    flagged: bool = False
    reused: bool = False
    error: str | None = None


_END_PAGE = sa.update(pages).where(pages.c.id == sa.bindparam("page")).values(due=None, blocked_since=None)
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
def _count_throughput(dialect: str) -> sa.Insert:
    # A cast truncates on SQLite and rounds on PostgreSQL.
    minutes = NOW / 60 if dialect == "sqlite" else sa.func.floor(NOW / 60)
    insert = (sqlite if dialect == "sqlite" else postgresql).insert(throughput)
    sums = {c.name: c + insert.excluded[c.name] for c in throughput.c if not c.primary_key}
    statement: sa.Insert = insert.values(minute=sa.cast(minutes, sa.BigInteger)).on_conflict_do_update(
        index_elements=["minute", "device_id"], set_=sums
    )
    return statement.inline()


def settle(connection: sa.Connection, job_id: str, endings: Sequence[Ending], effort: Effort) -> None:
    """End pages of one job. The caller has locked them and knows that they are not final."""
    rows = [
        {
            "page": ending.page_id,
            "state": "failed" if ending.result_id is None else "done",
            "result_id": ending.result_id,
            "flagged": ending.flagged,
            "reused": ending.reused,
            "error": ending.error,
        }
        for ending in endings
    ]
    connection.execute(_END_PAGE, rows)
    closed = Counter(ending.document_id for ending in endings)
    connection.execute(_CLOSE_PAGES, [{"document": d, "closed": n} for d, n in sorted(closed.items())])

    failed = sum(ending.result_id is None for ending in endings)
    reused = sum(ending.reused for ending in endings)
    connection.execute(
        _count_throughput(connection.dialect.name),
        {
            "device_id": effort.device_id,
            "pages_read": len(endings) - failed - reused,
            "pages_reused": reused,
            "pages_failed": failed,
            "cpu_seconds": effort.cpu_seconds,
            "busy_seconds": effort.busy_seconds,
            "lines": effort.lines,
            "batch_rows": effort.batch_rows,
            **{f"{stage}_seconds": effort.stage_seconds.get(stage, 0) for stage in STAGES},
        },
    )
    connection.execute(
        _COUNT_JOB,
        {
            "job": job_id,
            "more_pages_done": len(endings) - failed,
            "more_pages_failed": failed,
            "more_pages_reused": reused,
            "more_pages_flagged": sum(ending.flagged for ending in endings),
            "more_cpu_seconds": effort.cpu_seconds,
        },
    )
