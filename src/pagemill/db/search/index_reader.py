"""Reading the search index: FTS5 on SQLite and GIN on PostgreSQL, behind `places`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from pagemill.db.database import Store
from pagemill.db.jobs import find
from pagemill.db.schema import documents, jobs, pages, results

LAST_ID = 10**18 - 1
_MOST_PROBES = 16

Runs = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Scope:
    """One job or all of them, and the ids between which their results lie."""

    job_id: str | None = None
    lowest: int = 0
    highest: int = LAST_ID


@dataclass(frozen=True)
class Candidate:
    """A page of a job, with its stored result."""

    result_id: int
    page_id: int
    job_id: str
    document_id: int
    number: int
    path: str
    location: str
    body: bytes


def scope(store: Store, job_id: str | None) -> Scope:
    if job_id is None:
        return Scope()
    with store.read() as connection:
        job = find(connection, job_id)
        # Bounds cost a visit to each of the job's pages, and save one to each of the others'.
        if 2 * job.pages_total > (connection.scalar(sa.select(sa.func.max(results.c.id))) or 0):
            return Scope(job_id)
        bounds = sa.select(sa.func.min(pages.c.result_id + 0), sa.func.max(pages.c.result_id + 0))
        bounds = bounds.select_from(documents.join(pages)).where(documents.c.job_id == job_id)
        lowest, highest = connection.execute(bounds).one()
    return Scope(job_id, lowest or 0, highest or 0)


_PLACES = (
    sa.select(
        *pages.c["result_id", "job_id", "document_id", "number"],
        pages.c.id.label("page_id"),
        *documents.c["path", "location"],
        results.c.body,
    )
    .select_from(pages.join(documents).join(jobs).join(results))
    .where(jobs.c.state != "deleting")
)


def place(store: Store, document_id: int, number: int) -> Candidate | None:
    query = _PLACES.where(pages.c.document_id == document_id, pages.c.number == number)
    with store.read() as connection:
        row = connection.execute(query).first()
    return None if row is None else Candidate(**row._asdict())


def places(
    store: Store, runs: Runs, within: Scope, below: tuple[int, int], batch: int
) -> Iterator[Candidate]:
    """The pages whose terms include every run, by falling result id and page id, from `below` on."""
    candidates = _sqlite_candidates if store.is_sqlite else _postgresql_candidates
    highest = min(within.highest, below[0])
    while True:
        bounds = {"job": within.job_id, "lowest": within.lowest, "highest": highest, "limit": batch + 1}
        ids = candidates(store, runs, bounds)
        yield from _pages_of(store, ids, within, below, batch)
        if len(ids) <= batch:
            return
        highest, batch = min(ids) - 1, min(4 * batch, 1000)


def _pages_of(
    store: Store, ids: list[int], within: Scope, below: tuple[int, int], batch: int
) -> Iterator[Candidate]:
    """In batches too, as thousands of copies of a file share its results."""
    query = _PLACES.where(pages.c.result_id.in_(ids)).order_by(pages.c.result_id.desc(), pages.c.id.desc())
    if within.job_id:
        # As an expression, which keeps the planner from going through the job's documents.
        query = query.where(pages.c.job_id + "" == within.job_id)
    while ids:
        further = sa.tuple_(pages.c.result_id, pages.c.id) < sa.tuple_(
            *(sa.literal(i, sa.BigInteger) for i in below)
        )
        with store.read() as connection:
            rows = connection.execute(query.where(further).limit(4 * batch)).all()
        yield from (Candidate(**row._asdict()) for row in rows)
        if len(rows) < 4 * batch:
            return
        below = rows[-1].result_id, rows[-1].page_id


def _is_shown(result_id: str, bounds: dict[str, Any]) -> str:
    visible = "(SELECT state FROM jobs WHERE jobs.id = pages.job_id) <> 'deleting'"
    wanted = "job_id = :job" if bounds["job"] else visible
    return f"(SELECT 1 FROM pages WHERE result_id = {result_id} AND {wanted} LIMIT 1) = 1"


def _sqlite_candidates(store: Store, runs: Runs, bounds: dict[str, Any]) -> list[int]:
    query = f"""
        SELECT rowid FROM search_fts
        WHERE search_fts MATCH :match AND rowid BETWEEN :lowest AND :highest
            AND {_is_shown("search_fts.rowid", bounds)}
        ORDER BY rowid DESC LIMIT :limit"""
    # Terms hold only letters, marks and digits, so none can end its quotes.
    match = " ".join(f'"{" ".join(run)}"' for run in runs)
    with store.read() as connection:
        return list(connection.scalars(sa.text(query), bounds | {"match": match}))


def _postgresql_candidates(store: Store, runs: Runs, bounds: dict[str, Any]) -> list[int]:
    from pagemill.db.search.pair_filter import probes

    bits = list(dict.fromkeys(bit for run in runs for bit in probes(run)))[:_MOST_PROBES]
    has_pairs = "".join(f" AND get_bit(pairs, {bit} % (8 * length(pairs))) = 1" for bit in bits)
    phrases = {f"run{n}": f" {' '.join(run)} " for n, run in enumerate(runs) if len(run) > 1}
    has_phrases = " AND ".join(f"strpos(' ' || terms || ' ', :{name}) > 0" for name in phrases)
    in_order = f"AND (SELECT {has_phrases} FROM search_entries WHERE result_id = found.id)" if phrases else ""
    # `+ 0` and OFFSET leave one plan: ask GIN, sort the ids, and look closer only until there are enough.
    # Any other computes the index's expression row by row, which takes a hundred times as long.
    query = f"""
        SELECT id FROM (
            SELECT result_id + 0 AS id FROM search_entries
            WHERE array_to_tsvector(string_to_array(terms, ' ')) @@ CAST(:match AS tsquery)
                AND result_id + 0 BETWEEN :lowest AND :highest {has_pairs}
            ORDER BY 1 DESC OFFSET 0
        ) AS found
        WHERE {_is_shown("found.id", bounds)} {in_order}
        ORDER BY id DESC LIMIT :limit"""
    match = " & ".join(f"'{term}'" for term in dict.fromkeys(term for run in runs for term in run))
    with store.write() as connection:
        # With too little memory the bitmap turns lossy, and the expression is computed after all.
        connection.exec_driver_sql(
            "SELECT set_config('enable_seqscan', 'off', true), set_config('work_mem', '128MB', true),"
            " set_config('max_parallel_workers_per_gather', '0', true)"
        )
        return list(connection.scalars(sa.text(query), bounds | phrases | {"match": match}))
