"""The two Redis streams, as both the coordinator and the client use them."""

from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from pagemill.broker.tls import split_tls
from pagemill.reports import Event

SUBMIT_STREAM = "pagemill:submit"
EVENT_STREAM = "pagemill:events"


def connect(url: str) -> redis.Redis:
    url, tls = split_tls(url)
    # No retries, since repeating an XADD whose answer was lost would add a second entry.
    return redis.Redis.from_url(
        url, protocol=2, socket_timeout=10, socket_connect_timeout=5, retry=Retry(NoBackoff(), 0), **tls
    )


def event_fields(event: Event) -> dict[Any, Any]:
    """The whole event as JSON, after its essentials as plain fields."""
    fields = {
        "type": event.type,
        "id": event.id,
        "job": event.data.id if event.data else None,
        "state": event.data.state if event.data else None,
        "idempotency_key": event.idempotency_key,
        "entry": event.entry,
        "code": event.code,
        "error": event.error,
        "json": event.to_text(),
    }
    return {name: text.encode(errors="backslashreplace") for name, text in fields.items() if text is not None}
