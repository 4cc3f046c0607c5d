"""Give each message from a producer exactly one answer, in the transaction that acts on it."""

import hashlib
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pagemill.db import jobs, submissions
from pagemill.db.database import Store
from pagemill.db.submissions import AlreadyAnsweredError, BrokerEntry
from pagemill.errors import PagemillError, StoreUnavailableError, UsageError, shorten
from pagemill.jobs.status import job_status
from pagemill.jobs.submit import BacklogFullError, TooLargeError, submit_remote
from pagemill.reports import Event
from pagemill.request import MAX_REQUEST_BYTES
from pagemill.settings import Settings

log = logging.getLogger(__name__)

_MAX_ECHO = 1000


class SubmissionHandler:
    def __init__(self, settings: Settings, store: Store, on_answer: Callable[[], None]) -> None:
        self._settings = settings
        self._store = store
        self._on_answer = on_answer

    def submit(self, name: str, size: int, decode: Callable[[], dict[str, Any]]) -> bool:
        """True once the message is answered and may go. While the backlog is full it has to stay."""
        fields: dict[str, Any] = {}
        entry = _entry(name, size)
        try:
            if size > MAX_REQUEST_BYTES:
                raise TooLargeError(f"A job request may be {MAX_REQUEST_BYTES >> 20} MB long at most.")
            fields = decode()
            entry = _entry(name, {key: value for key, value in fields.items() if key != "password"})
            submit_remote(self._store, self._settings, fields, entry=entry)
        except BacklogFullError:
            return False
        except AlreadyAnsweredError:
            pass
        except StoreUnavailableError:
            raise
        except PagemillError as error:
            self._reject(entry, error, fields.get("idempotency_key"))
        # Left in Redis, it would fail in the same way for ever.
        except Exception:
            log.exception("The submission %s could not be handled", name)
            unexpected = UsageError("The request could not be handled. The coordinator's log has the reason.")
            self._reject(entry, unexpected, fields.get("idempotency_key"))
        self._on_answer()
        return True

    def report(self, name: str, job_id: str) -> None:
        entry = _entry(name, job_id)
        try:
            status = job_status(self._store, self._settings.lease_seconds, jobs.get(self._store, job_id))
        except UsageError as error:
            self._reject(entry, error, None)
        else:
            with suppress(AlreadyAnsweredError):
                submissions.answer(self._store, entry, Event.about("job.status", status, name))
        self._on_answer()

    def _reject(self, entry: BrokerEntry, error: PagemillError, key: object) -> None:
        event = Event(
            type="job.rejected",
            entry=entry.name,
            idempotency_key=str(key)[:_MAX_ECHO] if isinstance(key, str | int) else None,
            code=error.code,
            error=shorten(str(error), _MAX_ECHO),
        )
        with suppress(AlreadyAnsweredError):
            submissions.answer(self._store, entry, event)
            log.info("Rejected the submission %s: %s", entry.name, event.error)


def _entry(name: str, content: object) -> BrokerEntry:
    """The content counts too, as a producer that chooses its own ids may use one again after a wipe."""
    return BrokerEntry(name, hashlib.sha256(json.dumps([name, content]).encode()).digest())
