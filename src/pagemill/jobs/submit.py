"""Accept a job, by whatever route. It is durable once this returns; a coordinator then walks its sources."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pagemill import storage
from pagemill.db import jobs, submissions
from pagemill.db.database import Store
from pagemill.db.submissions import Accepted, BrokerEntry
from pagemill.db.uploads import Upload
from pagemill.errors import PagemillError, UsageError
from pagemill.folder_identity import FolderIdentity
from pagemill.jobs import webhook_rules
from pagemill.jobs.languages import check_workers
from pagemill.reports import Event
from pagemill.request import AcceptedRequest, JobRequest
from pagemill.settings import Settings
from pagemill.storage.confinement import AllowedRoots
from pagemill.storage.locations import Resolver


class TooLargeError(UsageError):
    """A request is over one of the operator's limits."""

    code = "too_large"


class BacklogFullError(PagemillError):
    """The same request may be sent again later."""

    code = "backlog_full"


@dataclass(frozen=True)
class Received:
    """Files that came with a request: the sources that they make, and a hash of their names and bytes."""

    upload: Upload
    sources: tuple[str, ...]
    digest: str


def submit(store: Store, request: JobRequest, settings: Settings) -> str:
    """An operator's job, which may name any location."""
    digest, key = _digest(request, None), request.idempotency_key
    if key is not None and (job_id := submissions.holder(store, key, digest)):
        return job_id
    check_workers(store, settings, request)
    return submissions.create(store, checked(request, settings), digest, None, None).job_id


def submit_remote(
    store: Store,
    settings: Settings,
    fields: dict[str, Any],
    *,
    received: Received | None = None,
    entry: BrokerEntry | None = None,
) -> Accepted:
    """A producer's job, confined to the allowed roots. An `entry` is answered in the same transaction."""
    named = fields.get("sources") or []
    if isinstance(named, list):
        check_source_count(len(named) + len(received.sources if received else ()), settings)
        fields = fields | {"sources": [*named, *received.sources]} if received else fields
    request = JobRequest.parse(fields)
    digest, key = _digest(request, received), request.idempotency_key
    # Before the other checks: a repeat gets its job even if the sources have gone or the backlog is full.
    if key is not None and (job_id := submissions.holder(store, key, digest)):
        if entry is not None:
            event = Event.about("job.accepted", jobs.get(store, job_id).status(), entry.name)
            submissions.answer(store, entry, event)
        return Accepted(job_id, is_new=False)
    accepted = _confined(request, settings, received)
    check_workers(store, settings, request)
    check_backlog(store, settings)
    return submissions.create(store, accepted, digest, received.upload if received else None, entry)


def checked(request: JobRequest, settings: Settings) -> AcceptedRequest:
    """The request with absolute locations, after the checks that need no more than a glance at them."""
    resolve = Resolver()
    return _checked(request, settings, lambda source: storage.check_source(source, settings, resolve))


def _checked(request: JobRequest, settings: Settings, check_source: Callable[[str], str]) -> AcceptedRequest:
    if request.webhook is not None:
        webhook_rules.check(request.webhook, settings)
    sources = tuple(map(check_source, request.sources))
    output = None if request.output is None else storage.check_output(request.output, settings)
    located = {"sources": sources, "output": output, "output_identity": output_identity(output)}
    return AcceptedRequest.model_validate(dict(request) | located | {"precision": settings.precision})


def output_identity(output: str | None) -> FolderIdentity | None:
    return None if output is None or storage.is_url(output) else FolderIdentity.of(output)


def _confined(request: JobRequest, settings: Settings, received: Received | None) -> AcceptedRequest:
    roots = settings.allowed_roots
    allowed, resolve, named = AllowedRoots(roots, settings), Resolver(), set(_named(request, received))

    # A location is admitted before it is looked at, so that an error tells nothing of what lies outside.
    # One at a time, so that the first that is not there ends the work.
    def check_source(source: str) -> str:
        if source in named:
            allowed.admit(source, resolve)
        return storage.check_source(source, settings, resolve)

    if request.output is not None:
        allowed.admit(request.output, resolve)
    own = (received.upload.folder,) if received else ()
    return _checked(request, settings, check_source).model_copy(update={"roots": (*roots, *own)})


def _named(request: JobRequest, received: Received | None) -> list[str]:
    uploaded = set(received.sources if received else ())
    return [source for source in request.sources if source not in uploaded]


def _digest(request: JobRequest, received: Received | None) -> bytes:
    """The password is left out, as its hash would outlive the job's need for it."""
    fields = request.model_dump(exclude_defaults=True)
    fields |= {"sources": _named(request, received), "files": received and received.digest}
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).digest()


def check_source_count(count: int, settings: Settings) -> None:
    if count > settings.max_sources:
        raise TooLargeError(
            f"A request may have {settings.max_sources:,} sources or files (PAGEMILL_MAX_SOURCES). "
            "Split it, or name their folder for the server to open (--no-upload)."
        )


def check_backlog(store: Store, settings: Settings) -> None:
    open_jobs, open_pages = submissions.backlog(store)
    if open_jobs >= settings.max_open_jobs or open_pages >= settings.max_open_pages:
        raise BacklogFullError(
            f"The backlog is full, with {open_jobs:,} jobs and {open_pages:,} pages "
            "(PAGEMILL_MAX_OPEN_JOBS, PAGEMILL_MAX_OPEN_PAGES). Send the request again later."
        )
