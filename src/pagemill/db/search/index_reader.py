"""Reading the search index: FTS5 on SQLite and GIN on PostgreSQL, behind `places`.

Results are shared among jobs and corrections are not, so corrected pages have an index of their own.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from pagemill.db.database import Store
from pagemill.db.jobs import find
from pagemill.db.results import CURRENT_BODY, ITS_REVISION
from pagemill.db.schema import documents, jobs, pages, results, revisions
from pagemill.db.search import conditions
from pagemill.db.search.query import Query

LAST_ID = 10**18 - 1
# Added to a corrected page's id, it gives a position that is above every result's.
_CORRECTED = 5 * 10**17


@dataclass(frozen=True)
class Scope:
    """One job or all of them, and the ids between which their results lie."""

    job_id: str | None = None
    lowest: int = 0
    highest: int = LAST_ID


@dataclass(frozen=True)
class _Index:
    """A table of entries and its key, the FTS5 table over it, and the column of `pages` that has the key."""

    entries: str
    key: str
    fts: str
    page_column: str
    has_revision: str
    offset: int


_OF_RESULTS = _Index("search_entries", "result_id", "search_fts", "result_id", "revision = 0", 0)
_OF_REVISIONS = _Index("revision_entries", "page_id", "revision_fts", "id", "revision + 0 > 0", _CORRECTED)


@dataclass(frozen=True)
class Candidate:
    """A page of a job, with its current content. A search goes by falling `position` and `page_id`."""

    position: int
    page_id: int
    job_id: str
    document_id: int
    number: int
    path: str
    location: str
    sha256: str | None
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
        *pages.c["job_id", "document_id", "number"],
        pages.c.id.label("page_id"),
        *documents.c["path", "location", "sha256"],
        CURRENT_BODY,
    )
    .select_from(pages.join(documents).join(jobs).join(results).outerjoin(revisions, ITS_REVISION))
    .where(jobs.c.state != "deleting")
)


def place(store: Store, document_id: int, number: int) -> Candidate | None:
    query = _PLACES.where(pages.c.document_id == document_id, pages.c.number == number)
    with store.read() as connection:
        row = connection.execute(query).first()
    return None if row is None else Candidate(0, **row._asdict())


def places(
    store: Store, wanted: Query, within: Scope, below: tuple[int, int], batch: int
) -> Iterator[Candidate]:
    """The pages that may match, from `below` on: the corrected ones, then the newest."""
    if below[0] > _CORRECTED:
        start = below[0] - _CORRECTED, below[1]
        yield from _indexed(store, _OF_REVISIONS, wanted, Scope(within.job_id), start, batch)
    yield from _indexed(store, _OF_RESULTS, wanted, within, below, batch)


def _indexed(
    store: Store, index: _Index, wanted: Query, within: Scope, below: tuple[int, int], batch: int
) -> Iterator[Candidate]:
    candidates = _sqlite_candidates if store.is_sqlite else _postgresql_candidates
    highest = min(within.highest, below[0])
    while True:
        bounds = {"job": within.job_id, "lowest": within.lowest, "highest": highest, "limit": batch + 1}
        ids = candidates(store, index, wanted, bounds)
        yield from _pages_of(store, index, ids, within, below, batch)
        if len(ids) <= batch:
            return
        highest, batch = min(ids) - 1, min(4 * batch, 1000)


def _pages_of(
    store: Store, index: _Index, ids: list[int], within: Scope, below: tuple[int, int], batch: int
) -> Iterator[Candidate]:
    """In batches too, as thousands of copies of a file share its results."""
    if not ids:
        return
    key = pages.c[index.page_column]
    query = _PLACES.add_columns((key + sa.literal(index.offset, sa.BigInteger)).label("position"))
    query = query.where(key.in_(ids), sa.text(index.has_revision)).order_by(key.desc(), pages.c.id.desc())
    if within.job_id:
        # As an expression, which keeps the planner from going through the job's documents.
        query = query.where(pages.c.job_id + "" == within.job_id)
    while True:
        further = sa.tuple_(key, pages.c.id) < sa.tuple_(*(sa.literal(i, sa.BigInteger) for i in below))
        with store.read() as connection:
            rows = connection.execute(query.where(further).limit(4 * batch)).all()
        yield from (Candidate(**row._asdict()) for row in rows)
        if len(rows) < 4 * batch:
            return
        below = rows[-1].position - index.offset, rows[-1].page_id


def _is_shown(index: _Index, key: str, bounds: dict[str, Any]) -> str:
    visible = "(SELECT state FROM jobs WHERE jobs.id = pages.job_id) <> 'deleting'"
    wanted = "job_id = :job" if bounds["job"] else visible
    return f"(SELECT 1 FROM pages WHERE pages.{index.page_column} = {key} AND {wanted} LIMIT 1) = 1"


def _sqlite_candidates(store: Store, index: _Index, wanted: Query, bounds: dict[str, Any]) -> list[int]:
    runs = [run for run in wanted.runs() if len(run) > 1 and conditions.has_alternatives(run)]
    phrases = {f"run{n}": conditions.regular_expression(run) for n, run in enumerate(runs)}
    in_order = "".join(f" AND ' ' || terms || ' ' REGEXP :{name}" for name in phrases)
    query = f"""
        SELECT rowid FROM {index.fts}
        WHERE {index.fts} MATCH :match AND rowid BETWEEN :lowest AND :highest
            AND {_is_shown(index, f"{index.fts}.rowid", bounds)} {in_order}
        ORDER BY rowid DESC LIMIT :limit"""
    match = conditions.fts5_match(wanted)
    with store.read() as connection:
        return list(connection.scalars(sa.text(query), bounds | phrases | {"match": match}))


def _postgresql_candidates(store: Store, index: _Index, wanted: Query, bounds: dict[str, Any]) -> list[int]:
    runs = [run for run in wanted.runs() if len(run) > 1]
    phrases = {f"run{n}": conditions.regular_expression(run) for n, run in enumerate(runs)}
    has_phrases = " AND ".join(f"' ' || terms || ' ' ~ :{name}" for name in phrases)
    in_order = f"AND (SELECT {has_phrases} FROM {index.entries} WHERE {index.key} = found.id)" * bool(phrases)
    scans, matches = [], {}
    for n, (match, has_pairs) in enumerate(_gin_scans(wanted)):
        matches[f"match{n}"] = match
        scans.append(f"""
            SELECT {index.key} + 0 AS id FROM {index.entries}
            WHERE array_to_tsvector(string_to_array(terms, ' ')) @@ CAST(:match{n} AS tsquery)
                AND {index.key} + 0 BETWEEN :lowest AND :highest {has_pairs}""")
    # `+ 0` and OFFSET leave one plan: ask GIN, sort the ids, and look closer only until there are enough.
    # Any other computes the index's expression row by row, which takes a hundred times as long.
    query = f"""
        SELECT id FROM ({" UNION ".join(scans)} ORDER BY 1 DESC OFFSET 0) AS found
        WHERE {_is_shown(index, "found.id", bounds)} {in_order}
        ORDER BY id DESC LIMIT :limit"""
    with store.write() as connection:
        # With too little memory the bitmap turns lossy, and the expression is computed after all.
        connection.exec_driver_sql(
            "SELECT set_config('enable_seqscan', 'off', true), set_config('work_mem', '128MB', true),"
            " set_config('max_parallel_workers_per_gather', '0', true), set_config('jit', 'off', true)"
        )
        return list(connection.scalars(sa.text(query), bounds | phrases | matches))


def _gin_scans(wanted: Query) -> list[tuple[str, str]]:
    """Each is a tsquery and a test of the pair filter. A page that matches passes one of them."""
    from pagemill.db.search.pair_filter import sql_test

    runs = wanted.runs()
    if misread := wanted.misreadings_in_context():
        return [(conditions.tsquery([*runs, run]), sql_test([run])) for run in misread]
    return [(conditions.tsquery(runs, wanted.misreadings()), sql_test(runs))]
