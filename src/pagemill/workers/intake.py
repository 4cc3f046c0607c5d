"""The coordinator's dealings with producers: what they put into Redis, and what they are told."""

import logging
from collections.abc import Callable
from functools import partial

import redis

from pagemill.jobs.control import sweep_uploads
from pagemill.reports import Event
from pagemill.store import outbox, submissions
from pagemill.streams import EVENT_STREAM, connect, event_fields
from pagemill.workers.celery_inbox import CeleryInbox
from pagemill.workers.duties import Office
from pagemill.workers.lifeline import Loop
from pagemill.workers.reception import Reception
from pagemill.workers.stream_inbox import StreamInbox
from pagemill.workers.webhooks import Webhooks

log = logging.getLogger(__name__)

_WEEK = 7 * 86400
_EVENTS_AT_ONCE = 200


def loops(office: Office) -> list[Loop]:
    found = [Loop("producers' leftovers", partial(_tidy, office))]
    if office.serving:
        found.append(Loop("webhooks", Webhooks(office.settings, office.store).step))
    if office.serving and office.broker.url and office.broker.is_redis:
        client = connect(office.broker.url)
        events = _redis_loop("events", partial(publish_events, office, client))
        reception = Reception(office.settings, office.store, events.wake)
        found += [
            events,
            _redis_loop("intake", StreamInbox(client, reception, office.settings.lease_seconds / 3).step),
            _redis_loop("Celery intake", CeleryInbox(client, reception).step),
        ]
    return found


def _redis_loop(name: str, step: Callable[[], float]) -> Loop:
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

    return Loop(name, patient_step)


def publish_events(office: Office, client: redis.Redis) -> float:
    letters = outbox.lease(office.store, _EVENTS_AT_ONCE, office.settings.lease_seconds, webhooks=False)
    if not letters:
        return 0.1
    try:
        with client.pipeline(transaction=False) as pipeline:
            for letter in letters:
                fields = event_fields(Event.from_text(letter.body))
                pipeline.xadd(EVENT_STREAM, fields, maxlen=office.settings.max_events)
            pipeline.execute()
    except redis.RedisError:
        # At once, so that they keep their place ahead of newer events.
        outbox.postpone(office.store, letters, 0)
        raise
    outbox.remove(office.store, letters)
    return 0


def _tidy(office: Office) -> float:
    sweep_uploads(office.store, office.settings)
    submissions.expire_receipts(office.store, _WEEK)
    outbox.expire_events(office.store, _WEEK)
    return 60
