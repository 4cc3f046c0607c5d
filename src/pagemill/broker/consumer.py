"""Celery's part of a worker: a threads pool fed by one loop, on every platform and broker."""

import threading
from collections.abc import Callable

from celery.exceptions import Ignore, Reject
from celery.worker import WorkController

from pagemill.broker.app import READ_PAGE, Broker, make_app
from pagemill.broker.celery_compat import TaskMessage, flush_events, paced_consumer, send_task_event
from pagemill.broker.slots import Slots
from pagemill.broker.task_outcome import EVENT_TYPES, TaskOutcome

# For pages that have freed their slot and have yet to end.
_SPARE_THREADS = 64


class PageConsumer:
    """Calls `process` with each page id from the queue that `wanted_queue` names; None means not now.

    `process` also gets a function that frees its slot, so that the next page need not wait for its end.
    """

    def __init__(
        self,
        broker: Broker,
        node_name: str,
        lanes: int,
        first_queue: str,
        wanted_queue: Callable[[], str | None],
        process: Callable[[int, Callable[[], None]], TaskOutcome],
    ) -> None:
        self.ready = threading.Event()
        app = make_app(broker)
        # The pool's threads look for their task in the default app.
        app.set_default()
        slots = Slots(lanes)

        def read_page(page_id: int) -> TaskOutcome:
            if wanted_queue() is None:
                raise Reject(requeue=True)
            with slots.early_release() as free_slot:
                outcome = process(page_id, free_slot)
            if outcome.state == "SUCCESS":
                return outcome
            send_task_event(
                self._controller, EVENT_TYPES[outcome.state], task.request.id, outcome.event_fields()
            )
            # The message is acknowledged with no further event. Only the store decides on another attempt.
            raise Ignore

        task = app.task(name=READ_PAGE, shared=False)(read_page)
        self._controller = WorkController(
            app=app,
            hostname=node_name,
            pool="threads",
            concurrency=slots.most + _SPARE_THREADS,
            queues=[first_queue],
            consumer_cls=paced_consumer(slots, wanted_queue, _require_page),
            use_eventloop=False,
            without_gossip=True,
            without_mingle=True,
            ready_callback=lambda consumer: self.ready.set(),
        )

    def run(self) -> None:
        self._controller.start()

    def stop(self, seconds: float) -> None:
        """Say goodbye to the broker, but do not wait long for one that is away."""
        goodbye = threading.Thread(target=self._say_goodbye, daemon=True)
        goodbye.start()
        goodbye.join(seconds)

    def _say_goodbye(self) -> None:
        flush_events(self._controller)
        self._controller.stop()


def _require_page(message: TaskMessage) -> None:
    (page_id,) = message.args
    is_ours = message.task == READ_PAGE and isinstance(message.id, str) and not message.kwargs
    # A delay would hold a slot, and a chain would have us send somebody else's tasks.
    if not is_ours or message.has_extras or type(page_id) is not int or not 0 < page_id < 2**63:
        raise ValueError("not a page")
