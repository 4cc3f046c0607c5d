"""The coordinator's dealings with producers: what they put into Redis, and what they are told."""

import logging
from collections.abc import Callable
from functools import partial

import redis

from pagemill.broker.streams import EVENT_STREAM, connect, event_fields
from pagemill.coordinator.context import CoordinatorContext
from pagemill.coordinator.intake.celery_consumer import CeleryConsumer
from pagemill.coordinator.intake.handler import SubmissionHandler
from pagemill.coordinator.intake.stream_consumer import StreamConsumer
from pagemill.coordinator.webhooks import Webhooks
from pagemill.db import outbox
from pagemill.processes.periodic import PeriodicTask
from pagemill.reports import Event

log = logging.getLogger(__name__)

_EVENTS_AT_ONCE = 200


def tasks(context: CoordinatorContext) -> list[PeriodicTask]:
    found = []
    if context.serving:
        found.append(PeriodicTask("webhooks", Webhooks(context.settings, context.store).step))
    if context.serving and context.broker.url and context.broker.is_redis:
        client = connect(context.broker.url)
        events = _redis_loop("events", partial(publish_events, context, client))
        handler = SubmissionHandler(context.settings, context.store, events.wake)
        found += [
            events,
            _redis_loop("intake", StreamConsumer(client, handler, context.settings.lease_seconds / 3).step),
            _redis_loop("Celery intake", CeleryConsumer(client, handler).step),
        ]
    return found


def _redis_loop(name: str, step: Callable[[], float]) -> PeriodicTask:
    complaint = ""

    def patient_step() -> float:
        nonlocal complaint
        try:
            rest = step()
        except (redis.ConnectionError, redis.TimeoutError):
            # The dispatcher reports a broker that is away.
            return 1
        except redis.RedisError as error:
            if complaint != (complaint := str(error)):
                log.warning("%s: Redis refuses, and will be asked again: %s", name, error)
            return 1
        complaint = ""
        return rest

    return PeriodicTask(name, patient_step)


def publish_events(context: CoordinatorContext, client: redis.Redis) -> float:
    messages = outbox.lease(context.store, _EVENTS_AT_ONCE, context.settings.lease_seconds, webhooks=False)
    if not messages:
        return 0.1
    try:
        with client.pipeline(transaction=False) as pipeline:
            for message in messages:
                fields = event_fields(Event.from_text(message.body))
                pipeline.xadd(EVENT_STREAM, fields, maxlen=context.settings.max_events)
            pipeline.execute()
    except redis.RedisError:
        # At once, so that they keep their place ahead of newer events.
        outbox.postpone(context.store, messages, 0)
        raise
    outbox.remove(context.store, messages)
    return 0
