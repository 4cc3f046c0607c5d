"""Read `pagemill:submit` through a consumer group."""

from functools import partial
from typing import Any

import redis

from pagemill.broker.streams import SUBMIT_STREAM
from pagemill.coordinator.intake.handler import SubmissionHandler
from pagemill.errors import UsageError
from pagemill.request import parse_object

GROUP = "pagemill"
# One name for every coordinator, so that dead ones leave none behind. Entries are reclaimed by their age.
_CONSUMER = "coordinator"
_BATCH = 32
_BLOCK_MS = 500


class StreamConsumer:
    def __init__(self, client: redis.Redis, handler: SubmissionHandler, reclaim_seconds: float) -> None:
        self._client: Any = client
        self._handler = handler
        self._reclaim_ms = round(1000 * reclaim_seconds)
        self._cursor = b"0-0"

    def step(self) -> float:
        try:
            self._cursor, pending, *_ = self._client.xautoclaim(
                SUBMIT_STREAM, GROUP, _CONSUMER, self._reclaim_ms, self._cursor, _BATCH
            )
            answered = self._answer(pending)
            block = None if answered else _BLOCK_MS
            for _, new in self._client.xreadgroup(GROUP, _CONSUMER, {SUBMIT_STREAM: ">"}, _BATCH, block):
                self._answer(new)
        except redis.ResponseError as error:
            if not any(code in str(error) for code in ("NOGROUP", "UNBLOCKED")):
                raise
            self._create_group()
        return 0

    def _create_group(self) -> None:
        """At id 0, so that what was added before the first coordinator, or since a wipe, is read too."""
        try:
            self._client.xgroup_create(SUBMIT_STREAM, GROUP, "0", mkstream=True)
        except redis.ResponseError as error:
            if "BUSYGROUP" not in str(error):
                raise

    def _answer(self, entries: list[tuple[bytes | None, dict[bytes, bytes]]]) -> int:
        answered = 0
        for entry_id, fields in entries:
            # Redis 6 lists a pending entry that has been deleted as nothing.
            if entry_id is not None and self._take(entry_id.decode(), fields):
                # Deleting keeps the stream short, and leaves no password in it.
                self._client.pipeline().xack(SUBMIT_STREAM, GROUP, entry_id).xdel(
                    SUBMIT_STREAM, entry_id
                ).execute()
                answered += 1
        return answered

    def _take(self, name: str, fields: dict[bytes, bytes]) -> bool:
        if fields.keys() == {b"status"}:
            self._handler.report(name, fields[b"status"][:100].decode(errors="replace"))
            return True
        return self._handler.submit(name, sum(map(len, fields.values())), partial(_request, fields))


def _request(fields: dict[bytes, bytes]) -> dict[str, Any]:
    if b"job" not in fields or fields.keys() - {b"job", b"idempotency_key"}:
        raise UsageError(f"Put the whole request, as JSON, in one field: XADD {SUBMIT_STREAM} * job JSON.")
    key = fields.get(b"idempotency_key")
    return ({"idempotency_key": key.decode(errors="replace")} if key else {}) | parse_object(fields[b"job"])
