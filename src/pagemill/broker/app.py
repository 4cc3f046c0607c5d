"""The Celery app and its queues. Messages carry a page's id and nothing else."""

import os
import socket
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from celery import Celery
from kombu.utils.url import maybe_sanitize_url

from pagemill.broker.tls import split_tls
from pagemill.errors import UsageError

READ_PAGE = "pagemill.read_page"
SUBMIT_QUEUE = "pagemill.submit"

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
        app.conf.broker_transport = "pagemill.broker.celery_compat:FolderTransport"
        app.conf.broker_transport_options = {
            "data_folder_in": str(broker.folder),
            "data_folder_out": str(broker.folder),
            "control_folder": str(broker.folder / "control"),
            "polling_interval": 0.02,
        }
    return app
