"""Leases on rows of jobs, documents and watches.

A row's `attempt` counts its leases, and the current one runs until `due`. Only a statement that names
the current attempt takes effect, and ending a lease raises the attempt, so a late renewal cannot revive it.
"""

from collections.abc import Collection
from typing import Any, Protocol

import sqlalchemy as sa

from pagemill.db.columns import NOW
from pagemill.db.database import Store


class Lease(Protocol):
    @property
    def id(self) -> Any: ...
    @property
    def attempt(self) -> int: ...


def keys(lease: Lease) -> dict[str, Any]:
    return {"row": lease.id, "held": lease.attempt}


class Leases:
    """The statements for one table. Those that are returned take further conditions and values."""

    def __init__(self, table: sa.Table) -> None:
        self._table = table
        self.is_free = table.c.due < NOW
        held = sa.update(table).where(
            table.c.id == sa.bindparam("row"), table.c.attempt == sa.bindparam("held")
        )
        self._renew = held.values(due=NOW + sa.bindparam("seconds"))
        # It takes `keys`, and further values, for any number of leases.
        self.end_each = held.values(self._next_attempt(0))

    def is_held(self, lease: Lease) -> sa.ColumnElement[bool]:
        return sa.and_(self._table.c.id == lease.id, self._table.c.attempt == lease.attempt)

    def take(self, seconds: float | sa.BindParameter[Any]) -> sa.Update:
        """Of the free rows that the caller's conditions choose."""
        return sa.update(self._table).where(self.is_free).values(self._next_attempt(NOW + seconds))

    def update(self, lease: Lease) -> sa.Update:
        return sa.update(self._table).where(self.is_held(lease))

    def end(self, lease: Lease, delay: float = 0) -> sa.Update:
        """The row is free again after `delay` seconds."""
        return self.update(lease).values(self._next_attempt(NOW + delay if delay else 0))

    def renew(self, store: Store, leases: Collection[Lease], seconds: float) -> None:
        if leases:
            with store.write() as connection:
                # In the order in which every transaction locks them.
                ordered = sorted(leases, key=lambda lease: lease.id)
                connection.execute(self._renew, [keys(lease) | {"seconds": seconds} for lease in ordered])

    def _next_attempt(self, due: object) -> dict[str, object]:
        return {"attempt": self._table.c.attempt + 1, "due": due}
