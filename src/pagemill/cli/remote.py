"""With `--url`, the commands act on a system on another machine."""

from itertools import islice
from typing import Any

from pagemill.cli.printing import say, show
from pagemill.client import Client
from pagemill.nouns import plural
from pagemill.reports import JobStatus
from pagemill.settings import Settings

_FAILURES_SHOWN = 10


def connect(url: str, settings: Settings) -> Client:
    key = settings.api_key or next(iter(settings.api_read_keys), None)
    return Client(url, key.get_secret_value() if key else None)


def submit(url: str, settings: Settings, fields: dict[str, Any], upload: bool | None, wait: bool) -> int:
    """Returns the exit code."""
    with connect(url, settings) as client:
        job = client.submit(upload=upload, **fields)
        show(job.id)
        if not wait:
            return 0
        job = follow(client, job.id)
        if job.documents.failed and not url.startswith(("redis", "valkey")):
            for document in islice(client.documents(job, failed_only=True), _FAILURES_SHOWN):
                say(f"{document.path}: {document.error}")
    return 0 if job.state == "done" else 1


def follow(client: Client, job_id: str) -> JobStatus:
    told: list[str] = []

    def tell(job: JobStatus) -> None:
        pages = job.pages
        total = f"{pages.total:,}{'' if job.walked else '+'}"
        lines = [
            f"Job {job.id}: {job.state}, {pages.done:,}/{total} pages, {pages.failed:,} failed",
            *job.problems,
        ]
        for line in lines:
            if line not in told:
                say(line)
        told[:] = lines

    job = client.wait(job_id, on_progress=tell)
    tell(job)
    if job.state == "cancelled":
        say(f"Left unfinished: {plural(job.pages.cancelled, 'page')}, {plural(job.documents.open, 'file')}.")
    return job


def status(url: str, settings: Settings, job_id: str | None, watch: bool, limit: int) -> dict[str, Any]:
    with connect(url, settings) as client:
        if job_id is None:
            # The list has no rates.
            jobs = (
                client.status(job.id) if job.state == "running" else job
                for job in islice(client.jobs(), limit)
            )
            return {"jobs": [job.model_dump() for job in jobs], "problems": []}
        return (follow(client, job_id) if watch else client.status(job_id)).model_dump()
