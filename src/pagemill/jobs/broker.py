"""The Celery app and its queues. Messages carry a page's id and nothing else."""

import os
import socket
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from celery import Celery
from kombu.utils.url import maybe_sanitize_url

from pagemill.errors import BrokerUnavailableError, UsageError
from pagemill.redis_tls import split_tls
from pagemill.store.queue import Dispatch

READ_PAGE = "pagemill.read_page"

_KEEPALIVE = {"TCP_KEEPIDLE": 10, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3}
_REDIS_OPTIONS = {
    "socket_timeout": 5,
    "socket_connect_timeout": 5,
    "socket_keepalive": True,
    "socket_keepalive_options": {getattr(socket, k): v for k, v in _KEEPALIVE.items() if hasattr(socket, k)},
    "health_check_interval": 10,
    # Leases recover lost pages, so Redis need not keep a copy of every unacknowledged message.
    "ack_emulation": False,
}


@dataclass(frozen=True)
class Broker:
    """A server's URL or, where there is no server, a folder."""

    url: str | None = field(default=None, repr=False)
    folder: Path | None = None

    def __str__(self) -> str:
        return str(self.folder or maybe_sanitize_url(self.url))

    @property
    def is_redis(self) -> bool:
        return (self.url or "").startswith("redis")


def broker_at(url: str) -> Broker:
    try:
        parts = urlsplit(url.replace("valkey", "redis", 1) if url.startswith("valkey") else url)
        _ = parts.port
    except ValueError:
        parts = urlsplit("")
    if not parts.scheme or "://" not in url:
        raise UsageError("PAGEMILL_BROKER_URL must look like redis://:password@host:6379/0.")
    url = parts.scheme + url[url.index("://") :]
    # For its errors, which are to come before any role starts.
    split_tls(url)
    return Broker(url)


def page_queue(store_id: str, profile: str) -> str:
    return f"pagemill.pages.{profile}.{store_id}"


def make_app(broker: Broker) -> Celery:
    # Celery lets these override anything set in code.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    app = Celery("pagemill", set_as_current=False, fixups=[])
    url, tls = split_tls(broker.url or "filesystem://localhost")
    app.conf.update(
        broker_url=url,
        broker_use_ssl=tls or False,
        broker_transport_options=_REDIS_OPTIONS if broker.is_redis else {},
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        accept_content=["json"],
        task_acks_late=True,
        task_ignore_result=True,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_enable_prefetch_count_reduction=False,
        worker_detect_quorum_queues=False,
        worker_send_task_events=True,
        worker_hijack_root_logger=False,
        # Apart from those of other Celery apps on the same broker.
        event_exchange="pagemill.celeryev",
        control_exchange="pagemill",
    )
    if broker.folder:
        app.conf.broker_transport = "pagemill.jobs.folder_transport:Transport"
        app.conf.broker_transport_options = {
            "data_folder_in": str(broker.folder),
            "data_folder_out": str(broker.folder),
            "control_folder": str(broker.folder / "control"),
            "polling_interval": 0.02,
        }
    return app


class Publisher:
    """One connection for one thread, made again after any failure."""

    def __init__(self, broker: Broker, store_id: str) -> None:
        self._broker = broker
        self._store_id = store_id
        self._app = make_app(broker)
        self._producer: Any = None

    def publish(self, pages: Iterable[Dispatch]) -> None:
        with self._connected() as producer:
            for page in pages:
                queue = page_queue(self._store_id, page.profile)
                # Redis keeps the priorities 0, 3, 6 and 9 apart.
                options = {"priority": 3 * page.priority, "ignore_result": True, "producer": producer}
                self._app.send_task(READ_PAGE, (page.page_id,), queue=queue, **options)

    def purge(self, profile: str) -> None:
        with self._connected() as producer:
            queue = self._app.amqp.queues[page_queue(self._store_id, profile)](producer.channel)
            queue.declare()
            queue.purge()

    def check(self) -> None:
        with self._connected() as producer:
            if self._broker.is_redis:
                producer.channel.client.ping()

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            with suppress(Exception):
                producer.connection.collect()
                producer.connection.release()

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
