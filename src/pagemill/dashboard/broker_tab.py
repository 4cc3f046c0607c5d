"""Flower's Broker tab and its JSON, for pagemill's queues. Flower's lists only those that workers named."""

import asyncio
from collections import Counter
from contextlib import closing
from typing import Any

from flower.views import BaseHandler

from pagemill.broker.app import SUBMIT_QUEUE, Broker, page_queue
from pagemill.broker.publisher import Publisher
from pagemill.dashboard.handlers import StoreReader
from pagemill.db import backlog, fleet
from pagemill.errors import BrokerUnavailableError, StoreUnavailableError
from pagemill.logs import printable
from pagemill.nouns import plural
from pagemill.profiles import PROFILES


class _QueueHandler(BaseHandler):  # type: ignore[misc]
    def initialize(self, broker: Broker, source: StoreReader) -> None:
        self._broker = broker
        self._source = source
        # Each queue's profile. The queue of submissions has none.
        self._queues: dict[str, str | None] = {page_queue(source.store.id, name): name for name in PROFILES}
        if broker.is_redis:
            self._queues[SUBMIT_QUEUE] = None
        self.set_header("Cache-Control", "no-store")

    def _lengths(self) -> dict[str, int]:
        with closing(Publisher(self._broker, self._source.store.id)) as publisher:
            return {name: publisher.length(name) for name in self._queues}


class QueueLengths(_QueueHandler):
    async def get(self) -> None:
        try:
            lengths = await asyncio.to_thread(self._lengths)
        except BrokerUnavailableError as error:
            self.set_status(503)
            self.write({"error": str(error)})
        else:
            self.write({"active_queues": [{"name": name, "messages": n} for name, n in lengths.items()]})


class BrokerTab(_QueueHandler):
    """If the broker or the store is away, it says so and shows what the other knows."""

    async def get(self) -> None:
        values: dict[str, Any] = {"lengths": {}, "backlog": None, "consumers": None}
        errors = []
        try:
            values["lengths"] = await asyncio.to_thread(self._lengths)
        except BrokerUnavailableError as error:
            errors.append(printable(str(error)))
        try:
            values |= await asyncio.wrap_future(self._source.readers.submit(self._read_store))
        except StoreUnavailableError as error:
            errors.append(printable(str(error)))
        if errors:
            self.set_status(503)
        broker = printable(str(self._broker))
        self.render(
            "broker_tab.html", broker=broker, queues=self._queues, errors=errors, plural=plural, **values
        )

    def _read_store(self) -> dict[str, Any]:
        store = self._source.store
        # A coordinator has no profile, and takes the submissions.
        roles = fleet.alive(store, self._source.lease_seconds)
        consumers = Counter(r.profile or None for r in roles if r.state in ("ready", "rebuilding"))
        return {"backlog": backlog.totals(store), "consumers": consumers}
