"""What a whole store's pages cost. It visits every result, so it is meant for a benchmark's own store."""

from collections.abc import Iterator
from dataclasses import dataclass

import sqlalchemy as sa

from pagemill.db import codec
from pagemill.db.database import Store
from pagemill.db.schema import results, throughput


@dataclass(frozen=True)
class DeviceWork:
    busy_seconds: float
    lines: float
    batch_rows: float


def device_work(store: Store) -> DeviceWork:
    sums = (sa.func.coalesce(sa.func.sum(c), 0) for c in throughput.c["busy_seconds", "lines", "batch_rows"])
    with store.read() as connection:
        return DeviceWork(*connection.execute(sa.select(*sums)).one())


def stage_seconds(store: Store) -> Iterator[tuple[tuple[str, float], ...]]:
    """Each page's stages."""
    with store.read() as connection:
        for body in connection.scalars(sa.select(results.c.body)):
            yield codec.StoredPage(body).page(number=1, status="read").stage_seconds


def result_bytes(store: Store) -> int:
    with store.read() as connection:
        return int(connection.scalar(sa.select(sa.func.sum(sa.func.length(results.c.body)))) or 0)
