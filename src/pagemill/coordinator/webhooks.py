"""Deliver the outbox's webhooks, each until its receiver answers 2xx or the attempts run out."""

import asyncio
import logging
import random
import threading
import time
from contextlib import suppress

from pagemill.db import outbox
from pagemill.db.database import Store
from pagemill.db.outbox import OutboxMessage
from pagemill.errors import StoreUnavailableError, UsageError
from pagemill.jobs import webhook_rules
from pagemill.reports import Event
from pagemill.settings import Settings
from pagemill.settings.model import signing_key

log = logging.getLogger(__name__)

_AT_ONCE = 16
_TIMEOUT_SECONDS = 15
MAX_ATTEMPTS = 14
_GONE = 410


def retry_delay(attempt: int, first_seconds: float) -> float:
    """From 5 s, the attempts span 54 hours."""
    return first_seconds * min(3.0 ** (attempt - 1), 7200)


class Webhooks:
    """A thread for each delivery, so that a silent receiver holds up no other."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings = settings
        self._store = store
        self._threads: list[threading.Thread] = []

    def step(self) -> float:
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        seconds = _TIMEOUT_SECONDS + self._settings.lease_seconds
        messages = outbox.lease(self._store, _AT_ONCE - len(self._threads), seconds, webhooks=True)
        for message in messages:
            self._threads.append(threading.Thread(target=self._deliver, args=(message,), daemon=True))
            self._threads[-1].start()
        return 0.02 if messages else 0.2

    def _deliver(self, message: OutboxMessage) -> None:
        event = Event.from_text(message.body)
        status = 0
        try:
            # Again, since the operator may have taken the host off the list meanwhile.
            webhook_rules.check(message.url, self._settings)
            status = asyncio.run(self._post(message, event.id))
            failure = f"it answered {status}"
        except UsageError as error:
            failure = str(error)
        # Only the kind, as the text may quote the URL.
        except Exception as error:
            failure = type(error).__name__
        what = f"The webhook of job {event.data and event.data.id} to {webhook_rules.host_of(message.url)}"
        # Without the store the lease runs out, and the message is sent again.
        with suppress(StoreUnavailableError):
            if 200 <= status < 300:
                outbox.remove(self._store, [message])
            elif status == _GONE or message.attempt >= MAX_ATTEMPTS:
                log.error("%s is given up after attempt %d: %s", what, message.attempt, failure)
                outbox.remove(self._store, [message])
            else:
                delay = retry_delay(message.attempt, self._settings.webhook_retry_seconds)
                delay *= random.uniform(0.9, 1.1)
                log.warning("%s failed (%s). Trying again in %.0f s.", what, failure, delay)
                outbox.postpone(self._store, [message], delay)

    async def _post(self, message: OutboxMessage, event_id: str) -> int:
        """Asynchronous for the sake of one deadline on all of it, however slowly the receiver talks."""
        import httpx2

        assert self._settings.webhook_secret is not None
        body, key = message.body.encode(), signing_key(self._settings.webhook_secret)
        headers = webhook_rules.signed_headers(key, event_id, time.time(), body) | {"user-agent": "pagemill"}
        async with (
            asyncio.timeout(_TIMEOUT_SECONDS),
            httpx2.AsyncClient(follow_redirects=False, timeout=None) as client,
            client.stream("POST", message.url, content=body, headers=headers) as response,
        ):
            return response.status_code
