"""Events that are committed with what they tell of, and then sent at least once."""

from collections.abc import Collection
from dataclasses import dataclass, field

import sqlalchemy as sa

from pagemill.db.columns import NOW
from pagemill.db.database import Store
from pagemill.db.schema import outbox
from pagemill.reports import Event


@dataclass(frozen=True)
class OutboxMessage:
    """`attempt` counts this one. A webhook's URL may hold a token."""

    id: int
    attempt: int
    body: str
    url: str = field(repr=False)


def add(connection: sa.Connection, event: Event, webhook: str | None = None) -> None:
    rows = [{"url": url, "body": event.to_text()} for url in dict.fromkeys([None, webhook])]
    connection.execute(sa.insert(outbox).values(created_at=NOW), rows)


_DUE = sa.select(outbox.c.id).where(outbox.c.due < NOW)
_EVENTS = _DUE.where(outbox.c.url.is_(None)).order_by(outbox.c.id)
_WEBHOOKS = _DUE.where(outbox.c.url.is_not(None)).order_by(outbox.c.due)


def lease(store: Store, limit: int, seconds: float, *, webhooks: bool) -> list[OutboxMessage]:
    """Take messages of one kind. Those not removed within `seconds` are handed out again."""
    due = (_WEBHOOKS if webhooks else _EVENTS).limit(limit)
    with store.read() as connection:
        if connection.scalar(due) is None:
            return []
    with store.write() as connection:
        ids = connection.scalars(due.with_for_update(skip_locked=True)).all()
        take = sa.update(outbox).where(outbox.c.id.in_(ids))
        rows = connection.execute(
            take.values(attempt=outbox.c.attempt + 1, due=NOW + seconds).returning(outbox)
        ).all()
    return [OutboxMessage(row.id, row.attempt, row.body, row.url or "") for row in sorted(rows)]


def remove(store: Store, messages: Collection[OutboxMessage]) -> None:
    with store.write() as connection:
        connection.execute(sa.delete(outbox).where(outbox.c.id.in_([message.id for message in messages])))


def postpone(store: Store, messages: Collection[OutboxMessage], seconds: float) -> None:
    chosen = outbox.c.id.in_([message.id for message in messages])
    with store.write() as connection:
        connection.execute(sa.update(outbox).where(chosen).values(due=NOW + seconds))


def expire_events(store: Store, age_seconds: float) -> None:
    """Drop events for the stream that nobody has sent, as where there is no Redis."""
    old = sa.and_(outbox.c.url.is_(None), outbox.c.created_at < NOW - age_seconds)
    with store.write() as connection:
        connection.execute(sa.delete(outbox).where(old))
