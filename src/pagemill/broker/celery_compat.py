"""Every use of Celery's and Kombu's internals. tests/broker/test_celery_compat.py has a test for each."""

import base64
import json
import logging
import os
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty
from typing import Any

from celery.bootsteps import RUN
from celery.utils.nodenames import anon_nodename
from celery.worker import loops
from celery.worker.consumer import Consumer
from kombu.exceptions import ChannelError
from kombu.transport import filesystem, redis
from kombu.utils.json import dumps, loads

from pagemill.broker.slots import Slots

log = logging.getLogger(__name__)

_IDLE_SECONDS = 0.25
_CALL = b'[[%d], {}, {"callbacks": null, "errbacks": null, "chain": null, "chord": null}]'


@dataclass(frozen=True)
class TaskMessage:
    """A call in Celery's protocol 2. `has_extras` is for a countdown, an expiry, a link or a chain."""

    task: object
    id: object
    args: Any
    kwargs: Any
    has_extras: bool


def _task_message(headers: Any, body: Any) -> TaskMessage:
    args, kwargs, canvas = body
    has_extras = bool(headers.get("eta") or headers.get("expires") or any(canvas.values()))
    return TaskMessage(headers["task"], headers["id"], args, kwargs, has_extras)


def redis_lists(queue: str) -> list[str]:
    """The keys under which Kombu keeps a queue in Redis: a list for each of four priorities."""
    return [f"{queue}\x06\x16{priority}" if priority else queue for priority in (0, 3, 6, 9)]


def task_and_id(entry: bytes) -> tuple[object, str] | None:
    """Of an entry of such a list, however its body is serialised. None if it is no task."""
    try:
        headers = json.loads(entry)["headers"]
        return headers["task"], str(headers["id"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return None


def decode_entry(entry: bytes) -> TaskMessage | None:
    """None unless it is a task in uncompressed JSON."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        message = json.loads(entry)
        if message["content-type"] == "application/json":
            encoded = message["properties"].get("body_encoding") == "base64"
            body = base64.b64decode(message["body"]) if encoded else message["body"]
            return _task_message(message["headers"], json.loads(body))
    return None


def push_to_redis(producer: Any, task: str, queue: str, priority: int, numbers: Iterable[int]) -> None:
    """A call of `task` for each number, as `send_task` would make it, and all in one command."""
    blank = {
        "body": "%(body)s",
        "content-encoding": "utf-8",
        "content-type": "application/json",
        "headers": {
            "lang": "py",
            "task": task,
            "id": "%(id)s",
            "root_id": "%(id)s",
            "argsrepr": "(%(number)d,)",
            "kwargsrepr": "{}",
            "origin": anon_nodename().replace("%", "%%"),
            "ignore_result": True,
        },
        "properties": {
            "correlation_id": "%(id)s",
            "delivery_tag": "%(id)s",
            "delivery_mode": 2,
            "delivery_info": {"exchange": "", "routing_key": queue},
            "priority": priority,
            "body_encoding": "base64",
        },
    }
    form = json.dumps(blank)
    entries = [
        form % {"id": uuid.uuid4(), "number": n, "body": base64.b64encode(_CALL % n).decode()}
        for n in numbers
    ]
    producer.channel.client.lpush(redis_lists(queue)[priority // 3], *entries)


def ping_redis(producer: Any) -> None:
    """Kombu has no call that proves a connection to be alive."""
    producer.channel.client.ping()


def discard_connection(producer: Any) -> None:
    """Without waiting for a broker that is away."""
    with suppress(Exception):
        producer.connection.collect()
        producer.connection.release()


def send_task_event(controller: Any, event_type: str, task_id: str, fields: dict[str, str]) -> None:
    """Behind the worker's buffered events, which `Task.send_event` would overtake."""
    if dispatcher := controller.consumer.event_dispatcher:
        dispatcher.send(event_type, uuid=task_id, **fields)


def flush_events(controller: Any) -> None:
    """A worker that stops would drop its buffered events."""
    if dispatcher := controller.consumer.event_dispatcher:
        with suppress(Exception):
            dispatcher.flush(errors=False)


def paced_consumer(
    slots: Slots, wanted_queue: Callable[[], str | None], check: Callable[[TaskMessage], None]
) -> type:
    """A consumer class that reads the queue that `wanted_queue` names, and drops what `check` raises for."""
    return type(
        "Consumer",
        (_PacedConsumer,),
        {"slots": slots, "wanted_queue": staticmethod(wanted_queue), "check": staticmethod(check)},
    )


class _PacedConsumer(Consumer):  # type: ignore[misc]
    """The blocking loop that Celery uses on Windows, without its two-second stall between tasks.

    With every slot taken, the stock loop sleeps on the broker's socket, where the end of a task
    cannot wake it. This one sleeps on an event that each acknowledgement sets.
    """

    slots: Slots
    wanted_queue: Callable[[], str | None]
    check: Callable[[TaskMessage], None]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._events_due = 0.0
        self._qos: Any = None
        self._last_priority: int | None = None
        self.loop = self._loop

    def _loop(self, _self: Any, connection: Any, consumer: Any, *rest: Any) -> None:
        self._qos = qos = consumer.channel.qos
        # The coordinator publishes lost pages again. Kombu would too, or else dump them to a file.
        qos.restore_at_shutdown = False
        qos.can_consume = lambda: self._room() > 0
        # A page makes three events for Flower. Sent one by one, each is a round trip to the broker.
        self.event_dispatcher.buffer_group = {"task"}
        self.event_dispatcher.buffer_limit = sys.maxsize
        # The loop needs nothing of the connection but `drain_events`, so this object stands in for it.
        loops.synloop(self, self, consumer, *rest)

    def _room(self) -> int:
        threads: int = self._qos.can_consume_max_estimate()
        room = min(threads, self.slots.room(self._qos.prefetch_count - threads))
        return room if room and self.wanted_queue() is not None else 0

    def drain_events(self, timeout: float) -> None:
        self._send_events()
        # Even with no room, the worker must now and then answer Flower's questions.
        timeout = _IDLE_SECONDS if self._await_room() else 0.001
        self._last_priority = None
        with self._dropping_junk():
            self.connection.drain_events(timeout=timeout)
            if self._last_priority is not None:
                self._take_more(self._last_priority)

    def _take_more(self, priority: int) -> None:
        """Kombu takes one message in a round trip. This fills the room from the list that just gave one."""
        channel, queue = self.task_consumer.channel, self.wanted_queue()
        if (
            isinstance(channel, redis.Channel)
            and queue in channel.active_queues
            and (room := self._room()) > 1
        ):
            # RPOP takes a count only from Redis 6.2 on.
            with channel.conn_or_acquire() as client, client.pipeline(transaction=False) as pipeline:
                for _ in range(room):
                    pipeline.rpop(channel._q_for_pri(queue, priority))
                entries = pipeline.execute()
            for entry in filter(None, entries):
                with self._dropping_junk():
                    channel.connection._deliver(loads(entry), queue)

    @contextmanager
    def _dropping_junk(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # Kombu counts KeyError among the broker's errors, but here it means a message without a field.
            broker_errors = (OSError, *self.connection_errors, *self.channel_errors)
            if isinstance(error, broker_errors) and not isinstance(error, KeyError):
                raise
            # Stopping closes the connection under this thread.
            if self.blueprint.state == RUN:
                log.warning("Dropped an entry on the queue that is not a message (%s)", type(error).__name__)

    def _await_room(self) -> bool:
        deadline = time.monotonic() + _IDLE_SECONDS
        while True:
            self.slots.freed.clear()
            if self._room():
                self._follow_queue()
                return True
            if not self.slots.freed.wait(deadline - time.monotonic()):
                return False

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
            if self._room():
                self.slots.freed.set()

    def create_task_handler(self, *args: Any) -> Callable[[Any], None]:
        """The stock handler dies of some malformed messages, and puts them back for the next worker."""
        handle = super().create_task_handler(*args)

        def guarded(message: Any) -> None:
            try:
                self.check(_task_message(message.headers, message.decode()))
                handle(message)
                self._last_priority = int(message.properties.get("priority") or 0)
            except Exception as error:
                log.warning("Dropped a message that is not a page of ours (%s)", type(error).__name__)
                with suppress(Exception):
                    message.ack()

        return guarded


class _FolderChannel(filesystem.Channel):  # type: ignore[misc]
    def _put(self, queue: str, payload: Any, **options: Any) -> None:
        priority = self._get_message_priority(payload, reverse=False)
        name = f"{priority}_{time.time_ns()}_{uuid.uuid4().hex[:8]}"
        draft = Path(self.data_folder_out, f"{name}.draft")
        try:
            draft.write_text(dumps(payload), "utf-8")
            draft.rename(draft.with_name(f"{name}.{queue}.msg"))
        except OSError as error:
            raise ChannelError(f"cannot write to {draft.parent}: {error.strerror}") from error

    def _get(self, queue: str) -> Any:
        ending = f"{queue}.msg"
        for name in sorted(n for n in os.listdir(self.data_folder_in) if n.partition(".")[2] == ending):
            path = Path(self.data_folder_in, name)
            try:
                text = path.read_bytes()
                # Of several readers, only one succeeds here.
                path.unlink()
            except OSError:
                continue
            return loads(text)
        raise Empty


class FolderTransport(filesystem.Transport):  # type: ignore[misc]
    """Messages appear whole and are taken once. In Kombu's own, a reader can take one that is empty."""

    Channel = _FolderChannel
