"""Put page ids on their queues, and count what waits there."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from pagemill.broker.app import READ_PAGE, Broker, make_app, page_queue
from pagemill.broker.celery_compat import discard_connection, ping_redis, push_to_redis
from pagemill.db.queue import Dispatch
from pagemill.errors import BrokerUnavailableError


class Publisher:
    """One connection for one thread, made again after any failure."""

    def __init__(self, broker: Broker, store_id: str) -> None:
        self._broker = broker
        self._store_id = store_id
        self._app = make_app(broker)
        self._producer: Any = None

    def publish(self, pages: Iterable[Dispatch]) -> None:
        groups = defaultdict(list)
        for page in pages:
            # Redis keeps the priorities 0, 3, 6 and 9 apart.
            groups[page_queue(self._store_id, page.profile), 3 * page.priority].append(page.page_id)
        with self._connected() as producer:
            for (queue, priority), ids in groups.items():
                if self._broker.is_redis:
                    push_to_redis(producer, READ_PAGE, queue, priority, ids)
                    continue
                options = {"queue": queue, "priority": priority, "ignore_result": True, "producer": producer}
                for page_id in ids:
                    self._app.send_task(READ_PAGE, (page_id,), **options)

    def purge(self, profile: str) -> None:
        with self._connected() as producer:
            queue = self._app.amqp.queues[page_queue(self._store_id, profile)](producer.channel)
            queue.declare()
            queue.purge()

    def length(self, queue: str) -> int:
        """The messages of every priority that no worker has taken."""
        with self._connected() as producer:
            return int(self._app.amqp.queues[queue](producer.channel).queue_declare().message_count)

    def check(self) -> None:
        with self._connected() as producer:
            if self._broker.is_redis:
                ping_redis(producer)

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            discard_connection(producer)

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        try:
            if self._producer is None:
                connection = self._app.connection_for_write(transport_options={"max_retries": 0})
                self._producer = self._app.amqp.Producer(connection, auto_declare=False)
                connection.connect()
            yield self._producer
        # Each transport has error classes of its own, and kombu wraps only some of them.
        except Exception as error:
            self.close()
            message = f"The broker {self._broker} is not available: {error}"
            if "CERTIFICATE_VERIFY_FAILED" in message:
                message += " Use the host name in its certificate, and ?ssl_ca_certs=FILE for a private CA."
            raise BrokerUnavailableError(message) from None


def check_broker(broker: Broker) -> None:
    """Raise BrokerUnavailableError unless it answers now."""
    with closing(Publisher(broker, "")) as publisher:
        publisher.check()
