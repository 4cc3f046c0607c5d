"""Writing the search index: which results it lacks, and adding them."""

from collections.abc import Mapping
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from pagemill.db.columns import as_arrays, in_list, unnested, upsert
from pagemill.db.database import Store
from pagemill.db.schema import results, revision_entries, search_entries, search_progress

_NEWEST = sa.select(sa.func.coalesce(sa.func.max(results.c.id), 0)).scalar_subquery()
_OLDEST_RUNNING = sa.literal_column("pg_snapshot_xmin(pg_current_snapshot())::text::bigint", sa.BigInteger)
_OWN_TRANSACTION = sa.literal_column("pg_current_xact_id()::text::bigint", sa.BigInteger)
# A scalar subquery, so that PostgreSQL cannot choose to read the whole of either table.
_ENTRY = sa.select(search_entries.c.result_id).where(search_entries.c.result_id == results.c.id)
_MISSING = sa.and_(results.c.id > sa.bindparam("settled"), _ENTRY.scalar_subquery().is_(None))
_BODIES = sa.select(results.c.id, results.c.body).where(_MISSING).limit(sa.bindparam("limit"))
_COUNT = sa.select(sa.func.count()).select_from(results).where(_MISSING)
# In the order in which `drop_unused` locks them.
_HOLD = (
    sa.select(results.c.id)
    .where(in_list(results.c.id, "ids"))
    .order_by(results.c.id)
    .with_for_update(read=True, key_share=True)
)
_ADD_ARRAYS = (
    postgresql.insert(search_entries)
    .from_select(list(search_entries.c), sa.select(unnested(search_entries.c)))
    .on_conflict_do_nothing()
)


@dataclass(frozen=True)
class Batch:
    """Results to index, and the marks of `search_progress` that can move once they are."""

    bodies: dict[int, bytes]
    settled: int | None
    horizon: int | None


def next_batch(store: Store, limit: int, *, newest_first: bool = False) -> Batch:
    passed = sa.true() if store.is_sqlite else search_progress.c.horizon_xid < _OLDEST_RUNNING
    progress = sa.select(search_progress.c.settled, search_progress.c.horizon, passed, _NEWEST)
    query = _BODIES.order_by(results.c.id.desc() if newest_first else results.c.id)
    with store.read() as connection:
        # First, so that the next statement sees all that had been committed by then.
        settled, horizon, has_passed, newest = connection.execute(progress).one()
        if newest <= settled:
            return Batch({}, None, None)
        rows = connection.execute(query, {"settled": settled, "limit": limit})
        bodies = {result_id: bytes(body) for result_id, body in rows}
    if newest_first or not has_passed:
        return Batch(bodies, None, None)
    if store.is_sqlite:
        horizon = newest
    reached = min(horizon, max(bodies)) if len(bodies) == limit else horizon
    return Batch(
        bodies, reached if reached > settled else None, newest if reached == horizon < newest else None
    )


def add(store: Store, entries: Mapping[int, str], batch: Batch) -> None:
    """Store the terms of a batch's results, but for those deleted or indexed by another meanwhile."""
    if not (entries or batch.settled or batch.horizon):
        return
    pairs = {}
    if not store.is_sqlite:
        # Only PostgreSQL pays for importing NumPy.
        from pagemill.db.search.pair_filter import pair_filter

        pairs = {result_id: pair_filter(terms) for result_id, terms in entries.items()}
    progress = sa.update(search_progress)
    with store.write() as connection:
        if entries and (ids := connection.scalars(_HOLD, {"ids": list(entries)}).all()):
            rows = [{"result_id": i, "terms": entries[i], "pairs": pairs.get(i)} for i in ids]
            if store.is_sqlite:
                # RETURNING makes it one statement, and FTS5 writes a segment for each statement.
                insert = upsert(connection, search_entries).on_conflict_do_nothing()
                connection.execute(insert.returning(search_entries.c.result_id), rows).all()
            else:
                connection.execute(_ADD_ARRAYS, as_arrays(rows))
        if batch.settled:
            connection.execute(
                progress.where(search_progress.c.settled < batch.settled).values(settled=batch.settled)
            )
    if batch.horizon:
        # This transaction is younger than any that holds a lower id: a page's commit locks its row,
        # and so has its transaction id, before it draws the result's id.
        moved = progress.values(horizon=batch.horizon, horizon_xid=_OWN_TRANSACTION)
        with store.write() as connection:
            connection.execute(moved.where(search_progress.c.horizon < batch.horizon))


def set_revision(connection: sa.Connection, page_id: int, terms: str) -> None:
    """Index a corrected page, in the transaction that corrects it."""
    pairs = None
    if connection.dialect.name != "sqlite":
        from pagemill.db.search.pair_filter import pair_filter

        pairs = pair_filter(terms)
    connection.execute(sa.delete(revision_entries).where(revision_entries.c.page_id == page_id))
    connection.execute(sa.insert(revision_entries).values(page_id=page_id, terms=terms, pairs=pairs))


def count_missing(store: Store) -> int:
    with store.read() as connection:
        settled = connection.scalar(sa.select(search_progress.c.settled))
        count: int = connection.execute(_COUNT, {"settled": settled}).scalar_one()
    return count
