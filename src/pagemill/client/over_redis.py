"""Requests through the two Redis streams."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import redis

from pagemill.broker.streams import EVENT_STREAM, SUBMIT_STREAM, connect
from pagemill.client.errors import RefusedError, UnavailableError
from pagemill.errors import UsageError
from pagemill.reports import Event, JobStatus

# A wipe takes events along, so a waiting client asks again this often.
_ASK_AGAIN_SECONDS = 10
_RESEND_SECONDS = 3


class RedisRoute:
    def __init__(self, url: str, patience: float) -> None:
        try:
            self._redis: Any = connect(url)
        except ValueError:
            raise UsageError("The URL must look like redis://:password@host:6379/0.") from None
        self._patience = patience
        self._has_answered = False

    def close(self) -> None:
        self._redis.close()

    def submit(self, job: dict[str, Any], files: Sequence[Path]) -> JobStatus:
        if files:
            raise UsageError("Files cannot be uploaded through Redis. Use the HTTP API, or name them.")
        return self._ask({"job": json.dumps(job)})[0]

    def status(self, job_id: str, wait: float = 0) -> JobStatus:
        status, position = self._ask({"status": job_id.encode(errors="replace")})
        wanted = {b"type": b"job.finished", b"job": status.id.encode()}
        if wait and not status.is_final:
            with self._outlasting():
                seconds = min(wait, _ASK_AGAIN_SECONDS)
                event, _ = self._listen(position, seconds, lambda fields: wanted.items() <= fields.items())
                return event.data if event and event.data else status
        return status

    def _ask(self, fields: dict[str, Any]) -> tuple[JobStatus, bytes]:
        """The answer, and the event stream's position before the question. Sends again what was lost."""
        deadline = time.monotonic() + self._patience
        sent: list[bytes] = []
        start = position = b""
        while True:
            with self._outlasting():
                if not sent or not self._redis.xrange(SUBMIT_STREAM, sent[-1], sent[-1]):
                    if not start:
                        last = self._redis.xrevrange(EVENT_STREAM, count=1)
                        start = position = last[0][0] if last else b"0-0"
                    self._has_answered = True
                    sent.append(self._redis.xadd(SUBMIT_STREAM, fields))
                seconds = min(_RESEND_SECONDS, deadline - time.monotonic())
                event, position = self._listen(position, seconds, lambda told: told.get(b"entry") in sent)
                if event is not None:
                    if event.data is None:
                        raise RefusedError(event.code or "", event.error or "")
                    return event.data, start
            if time.monotonic() >= deadline:
                raise UnavailableError(
                    f"No answer in {self._patience:g} s: Redis or the coordinator is away "
                    "or the backlog is full. A request that is still in the stream will be taken later."
                )

    def _listen(
        self, position: bytes, seconds: float, is_wanted: Callable[[dict[bytes, bytes]], bool]
    ) -> tuple[Event | None, bytes]:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            block = max(1, round(1000 * min(left, 2)))
            for _, entries in self._redis.xread({EVENT_STREAM: position}, count=500, block=block):
                for position, fields in entries:
                    if is_wanted(fields):
                        return Event.from_text(fields[b"json"]), position
        return None, position

    @contextmanager
    def _outlasting(self) -> Iterator[None]:
        """Skip the rest of the block if a Redis that has answered before is away."""
        try:
            yield
        except redis.RedisError as error:
            is_away = isinstance(error, redis.ConnectionError | redis.TimeoutError)
            if not (is_away and self._has_answered):
                raise UnavailableError(f"Cannot use Redis: {error}") from None
            time.sleep(0.5)
