"""What has happened to a device lately."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

import sqlalchemy as sa

from pagemill.db.database import Store
from pagemill.db.schema import device_events

_LATEST = (
    sa.select(*device_events.c["kind", "message", "at"])
    .where(device_events.c.device_id == sa.bindparam("device"))
    .order_by(device_events.c.at.desc(), device_events.c.id.desc())
    .limit(60)
)


@dataclass(frozen=True)
class PastEvent:
    """`times` equal events in a row, of which the last was `at`."""

    kind: str
    message: str
    at: float
    times: int


def latest(store: Store, device_ids: Iterable[str]) -> dict[str, list[PastEvent]]:
    """The newest first."""
    found: dict[str, list[PastEvent]] = {name: [] for name in device_ids}
    with store.read() as connection:
        for name, events in found.items():
            rows = connection.execute(_LATEST, {"device": name})
            for (kind, message), run in groupby(rows, lambda row: row[:2]):
                times = [row.at for row in run]
                events.append(PastEvent(kind, message, times[0], len(times)))
    return found
