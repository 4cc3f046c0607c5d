"""Take the task `pagemill.submit` from the Redis lists in which another Celery app leaves it.

No Celery consumer does this, as one would pop every message of a queue. The default queue may belong to
somebody else's workers, so messages are read where they lie, and removed only if ours and answered.
"""

import hashlib
import json
from functools import partial
from typing import Any

import redis

from pagemill.broker.app import SUBMIT_QUEUE
from pagemill.broker.celery_compat import decode_entry, redis_lists, task_and_id
from pagemill.coordinator.intake.handler import SubmissionHandler
from pagemill.errors import UsageError
from pagemill.request import parse_object

TASK = "pagemill.submit"
OWN_QUEUE = SUBMIT_QUEUE
DEFAULT_QUEUE = "celery"

_LISTS = {name: queue == OWN_QUEUE for queue in (OWN_QUEUE, DEFAULT_QUEUE) for name in redis_lists(queue)}
_BATCH = 32


class CeleryConsumer:
    def __init__(self, client: redis.Redis, handler: SubmissionHandler) -> None:
        self._client: Any = client
        self._handler = handler
        # How many messages at the old end of each list have been passed over in this round.
        self._passed = dict.fromkeys(_LISTS, 0)

    def step(self) -> float:
        with self._client.pipeline(transaction=False) as pipeline:
            for name, passed in self._passed.items():
                pipeline.lrange(name, -passed - _BATCH, -passed - 1)
            batches = pipeline.execute(raise_on_error=False)
        rest = 0.25
        for (name, is_own), batch in zip(_LISTS.items(), batches, strict=True):
            # Somebody else's key of that name need not be a list.
            messages = batch if isinstance(batch, list) else []
            for raw in reversed(messages):
                if self._take(raw, is_own):
                    self._client.lrem(name, -1, raw)
                    rest = 0
                else:
                    self._passed[name] += 1
            if len(messages) < _BATCH:
                self._passed[name] = 0
        return rest

    def _take(self, raw: bytes, is_own_queue: bool) -> bool:
        if not is_own_queue and TASK.encode() not in raw:
            return False
        task, name = task_and_id(raw) or (None, hashlib.sha256(raw).hexdigest()[:32])
        if not is_own_queue and task != TASK:
            return False
        return self._handler.submit(name[:255], len(raw), partial(_request, raw))


def _request(raw: bytes) -> dict[str, Any]:
    usage = UsageError(f'Send the task as uncompressed JSON: send_task("{TASK}", args=[REQUEST]).')
    if (message := decode_entry(raw)) is None or message.task != TASK:
        raise usage
    try:
        named = message.kwargs["job"] if message.kwargs.keys() == {"job"} else message.kwargs
        (job,) = [*message.args, named] if named else message.args
    except (ValueError, TypeError, AttributeError):
        raise usage from None
    if message.has_extras:
        raise UsageError(f"{TASK} takes no countdown, eta, expiry, link or chain. Send it by itself.")
    return parse_object(job if isinstance(job, str) else json.dumps(job))
