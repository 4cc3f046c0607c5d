"""Take the task `pagemill.submit` from the Redis lists in which another Celery app leaves it.

No Celery consumer does this, as one would pop every message of a queue. The default queue may belong to
somebody else's workers, so messages are read where they lie, and removed only if ours and answered.
"""

import base64
import hashlib
import json
from functools import partial
from typing import Any

import redis

from pagemill.coordinator.intake.handler import SubmissionHandler
from pagemill.errors import UsageError
from pagemill.request import parse_object

TASK = "pagemill.submit"
OWN_QUEUE = "pagemill.submit"
DEFAULT_QUEUE = "celery"

# Kombu keeps a list for each of four priorities.
_LISTS = {
    f"{queue}\x06\x16{priority}" if priority else queue: queue == OWN_QUEUE
    for queue in (OWN_QUEUE, DEFAULT_QUEUE)
    for priority in (0, 3, 6, 9)
}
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
        try:
            message = json.loads(raw)
            task, name = message["headers"]["task"], str(message["headers"]["id"])[:255]
        except (ValueError, LookupError, TypeError, RecursionError):
            message, task, name = None, None, hashlib.sha256(raw).hexdigest()[:32]
        if not is_own_queue and task != TASK:
            return False
        return self._handler.submit(name, len(raw), partial(_request, message, task))


def _request(message: Any, task: object) -> dict[str, Any]:
    usage = UsageError(f'Send the task as uncompressed JSON: send_task("{TASK}", args=[REQUEST]).')
    if task != TASK or message.get("content-type") != "application/json":
        raise usage
    try:
        encoded = message["properties"].get("body_encoding") == "base64"
        args, kwargs, canvas = json.loads(base64.b64decode(message["body"]) if encoded else message["body"])
        named = kwargs["job"] if kwargs.keys() == {"job"} else kwargs
        (job,) = [*args, named] if named else args
        has_more = message["headers"].get("eta") or message["headers"].get("expires") or any(canvas.values())
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise usage from None
    if has_more:
        raise UsageError(f"{TASK} takes no countdown, eta, expiry, link or chain. Send it by itself.")
    return parse_object(job if isinstance(job, str) else json.dumps(job))
