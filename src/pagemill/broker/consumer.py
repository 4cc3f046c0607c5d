"""Celery's part of a worker: a threads pool fed by one loop, on every platform and broker."""

import logging
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from celery.bootsteps import RUN
from celery.exceptions import Reject
from celery.worker import WorkController, loops
from celery.worker.consumer import Consumer

from pagemill.broker.app import READ_PAGE, Broker, make_app

log = logging.getLogger(__name__)

_IDLE_SECONDS = 0.25


class PageConsumer:
    """Calls `process` with each page id from the queue that `wanted_queue` names; None means not now."""

    def __init__(
        self,
        broker: Broker,
        node_name: str,
        slots: int,
        first_queue: str,
        wanted_queue: Callable[[], str | None],
        process: Callable[[int], object],
    ) -> None:
        self.ready = threading.Event()
        app = make_app(broker)
        # The pool's threads look for their task in the default app.
        app.set_default()

        def read_page(page_id: int) -> object:
            if wanted_queue() is None:
                raise Reject(requeue=True)
            return process(page_id)

        app.task(name=READ_PAGE, shared=False)(read_page)
        self._controller = WorkController(
            app=app,
            hostname=node_name,
            pool="threads",
            concurrency=slots,
            queues=[first_queue],
            consumer_cls=type("Consumer", (_PacedConsumer,), {"wanted_queue": staticmethod(wanted_queue)}),
            use_eventloop=False,
            without_gossip=True,
            without_mingle=True,
            ready_callback=lambda consumer: self.ready.set(),
        )

    def run(self) -> None:
        self._controller.start()

    def stop(self, seconds: float) -> None:
        """Say goodbye to the broker, but do not wait long for one that is away."""
        goodbye = threading.Thread(target=self._controller.stop, daemon=True)
        goodbye.start()
        goodbye.join(seconds)


class _PacedConsumer(Consumer):  # type: ignore[misc]
    """The blocking loop that Celery uses on Windows, without its two-second stall between tasks.

    With every slot taken, the stock loop sleeps on the broker's socket, where the end of a task
    cannot wake it. This one sleeps on an event that each acknowledgement sets.
    """

    wanted_queue: Callable[[], str | None]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._slot_freed = threading.Event()
        self._events_due = 0.0
        self.loop = self._loop

    def _loop(self, _self: Any, connection: Any, consumer: Any, *rest: Any) -> None:
        qos = consumer.channel.qos
        # The coordinator publishes lost pages again. Kombu would too, or else dump them to a file.
        qos.restore_at_shutdown = False
        has_free_slot = qos.can_consume
        qos.can_consume = lambda: has_free_slot() and self.wanted_queue() is not None
        # A page makes three events for Flower. Sent one by one, each is a round trip to the broker.
        self.event_dispatcher.buffer_group = {"task"}
        self.event_dispatcher.buffer_limit = sys.maxsize
        # The loop needs nothing of the connection but `drain_events`, so this object stands in for it.
        loops.synloop(self, self, consumer, *rest)

    def drain_events(self, timeout: float) -> None:
        self._follow_queue()
        self._send_events()
        self._slot_freed.clear()
        timeout = _IDLE_SECONDS
        if not self.task_consumer.channel.qos.can_consume():
            self._slot_freed.wait(_IDLE_SECONDS)
            timeout = 0.001
        try:
            self.connection.drain_events(timeout=timeout)
        except Exception as error:
            # Kombu counts KeyError among the broker's errors, but here it means a message without a field.
            broker_errors = (OSError, *self.connection_errors, *self.channel_errors)
            if isinstance(error, broker_errors) and not isinstance(error, KeyError):
                raise
            # Stopping closes the connection under this thread.
            if self.blueprint.state == RUN:
                log.warning("Dropped an entry on the queue that is not a message (%s)", type(error).__name__)

    def _send_events(self) -> None:
        if (now := time.monotonic()) >= self._events_due and (dispatcher := self.event_dispatcher):
            self._events_due = now + _IDLE_SECONDS
            dispatcher.flush(errors=False)

    def _follow_queue(self) -> None:
        wanted = self.wanted_queue()
        current = [queue.name for queue in self.task_consumer.queues]
        if wanted is not None and current != [wanted]:
            for name in current:
                self.cancel_task_queue(name)
            self.add_task_queue(wanted)

    def call_soon_ack(self, *args: Any, **options: Any) -> Any:
        try:
            return super().call_soon_ack(*args, **options)
        finally:
            self._slot_freed.set()

    def create_task_handler(self, *args: Any) -> Callable[[Any], None]:
        """The stock handler dies of some malformed messages, and puts them back for the next worker."""
        handle = super().create_task_handler(*args)

        def guarded(message: Any) -> None:
            try:
                _check(message)
                handle(message)
            except Exception as error:
                log.warning("Dropped a message that is not a page of ours (%s)", type(error).__name__)
                with suppress(Exception):
                    message.ack()

        return guarded


def _check(message: Any) -> None:
    headers = message.headers
    (page_id,), options, embedded = message.decode()
    is_ours = headers["task"] == READ_PAGE and isinstance(headers["id"], str)
    # A delay would hold a slot, and a chain would have us send somebody else's tasks.
    has_extras = options or any(embedded.values()) or headers.get("eta") or headers.get("expires")
    if not is_ours or has_extras or type(page_id) is not int or not 0 < page_id < 2**63:
        raise ValueError("not a page")
