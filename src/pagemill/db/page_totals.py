"""The pages that workers have read, by recogniser and by flag. The counts outlast their jobs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from pagemill.db.columns import as_arrays, unnested
from pagemill.db.database import Store
from pagemill.db.schema import page_totals
from pagemill.recognisers import GENERAL


def increments(device_id: str, results: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """For rows of `results`. Sorted, so that every transaction locks them in one order."""
    counts: Counter[tuple[str, str]] = Counter()
    for result in results:
        counts["recogniser", result["recogniser"] or (GENERAL if result["status"] == "read" else "none")] += 1
        for flag in result["flags"].split():
            counts["flag", flag] += 1
    return [
        {"device_id": device_id, "label": label, "value": value, "pages": pages}
        for (label, value), pages in sorted(counts.items())
    ]


def add(connection: sa.Connection, rows: list[dict[str, Any]]) -> None:
    if connection.dialect.name == "sqlite":
        connection.execute(_ADD_ROWS, rows)
    else:
        connection.execute(adding_arrays(), as_arrays(rows))


def _summing(insert: sqlite.Insert | postgresql.Insert) -> sa.Insert:
    total = {"pages": page_totals.c.pages + insert.excluded.pages}
    return insert.on_conflict_do_update(index_elements=list(page_totals.primary_key), set_=total)


_ADD_ROWS = _summing(sqlite.insert(page_totals))


@cache
def adding_arrays(*after: sa.CTE) -> sa.Insert:
    """PostgreSQL only. It adds nothing unless each of `after` has a row."""
    rows = sa.select(unnested(page_totals.c)).where(*(step.select().exists() for step in after))
    return _summing(postgresql.insert(page_totals).from_select(list(page_totals.c), rows))


def read(store: Store) -> dict[str, Counter[str]]:
    """By `recogniser` and by `flag`, over all devices."""
    keys = page_totals.c.label, page_totals.c.value
    query = sa.select(*keys, sa.func.sum(page_totals.c.pages)).group_by(*keys).order_by(*keys)
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    with store.read() as connection:
        for label, value, pages in connection.execute(query):
            totals[label][value] = int(pages)
    return totals
