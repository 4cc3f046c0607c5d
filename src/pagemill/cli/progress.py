"""Follow a job to its end, and sum it up."""

import sys
import threading
import time
from collections.abc import Callable

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from pagemill.cli.printing import say, show
from pagemill.dashboard import words
from pagemill.db import documents, jobs
from pagemill.db.database import Store
from pagemill.db.jobs import Job
from pagemill.errors import StoreUnavailableError
from pagemill.jobs import forecast
from pagemill.jobs.forecast import FinishEstimate
from pagemill.jobs.status import poll_seconds, problems
from pagemill.nouns import plural
from pagemill.settings import Settings

_FORECAST_SECONDS = 1
_REPORT_SECONDS = 5
_FAILURES_SHOWN = 10


def follow(
    store: Store,
    settings: Settings,
    job_id: str,
    stop: threading.Event,
    tick: Callable[[], None] = lambda: None,
) -> Job:
    """Show progress until the job is final or `stop` is set: a bar on a terminal, otherwise lines."""
    console = Console(stderr=True)
    columns = BarColumn(), TextColumn("{task.description}")
    expected = FinishEstimate()
    began = reported_at = forecast_at = time.monotonic()
    told: list[str] = []
    job = jobs.get(store, job_id)
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=None)
        while not job.is_final and not stop.wait(poll_seconds(began)):
            tick()
            now = time.monotonic()
            due = now - reported_at > _REPORT_SECONDS
            try:
                job = jobs.get(store, job_id)
                found = problems(store, settings.lease_seconds, job) if due else told
                if now - forecast_at > _FORECAST_SECONDS:
                    expected, forecast_at = forecast.of_job(store, settings.lease_seconds, job), now
            except StoreUnavailableError as error:
                found, expected = [str(error)], FinishEstimate()
            for problem in found:
                if problem not in told:
                    say(problem)
            told = found
            line = _describe(job, expected)
            bar.update(task, total=job.pages.total or None, completed=_finished(job), description=line)
            if due:
                reported_at = now
                if not sys.stderr.isatty():
                    say(line)
    return job


def _finished(job: Job) -> int:
    return job.pages.done + job.pages.failed


def _describe(job: Job, expected: FinishEstimate) -> str:
    line = f"{_finished(job):,}/{job.pages.total:,}{'' if job.walked else '+'} pages"
    if expected.seconds_left is None:
        return line
    return f"{line}, {words.rate_and_end(expected.pages_per_second, expected.seconds_left, expected.certain)}"


def summarise(store: Store, job: Job, out: Callable[[str], None] = show, *, timed: bool = True) -> int:
    """Print the closing summary, and return the exit code. A retried job's age says nothing of its speed."""
    failed = documents.listing(store, job.id, limit=_FAILURES_SHOWN, failed_only=True)
    for document in failed:
        say(f"{document.path}: {document.error}")
    if job.documents.failed > len(failed):
        say(f"... and {job.documents.failed - len(failed):,} more. The manifest lists every one.")
    warned = documents.listing(store, job.id, limit=_FAILURES_SHOWN + 1, warned_only=True)
    for document in warned[:_FAILURES_SHOWN]:
        for warning in document.warnings:
            say(f"{document.path}: {warning}")
    if len(warned) > _FAILURES_SHOWN:
        say("... and more warnings. The manifest lists every one.")
    if job.state in ("partial", "failed") and job.error:
        say(job.error)

    tally = jobs.tally(store, job.id)
    pages, files = job.pages, job.documents
    seconds = (job.finished_at or store.now()) - job.created_at
    # After the clock has gone back, the duration is unknown.
    timed = timed and seconds >= 0
    kinds = {"reused": pages.reused} | {k: tally.statuses.get(k, 0) for k in ("native", "blank")}
    out(f"Job {job.id}: {job.state}" + (f" in {seconds:.1f} s" if timed else ""))
    out(f"Pages: {pages.done:,} read{_details(kinds)}, {pages.failed:,} failed, of {pages.total:,}")
    written = files.total - files.open - files.failed - files.skipped
    out(f"Files: {written:,} done, {files.failed:,} with failures, {files.skipped:,} skipped")
    for (provider, device), count in tally.devices.items():
        rate = f", {words.number(count / max(seconds, 1e-3))} pages/s" if timed else ""
        out(f"Device: {provider} on {device}, {plural(count, 'page')}{rate}")
    if not tally.devices:
        out("Device: none was needed")
    out(f"CPU-seconds: {job.cpu_seconds:.1f}")
    if accuracy := jobs.with_fresh_accuracy(store, job).word_accuracy:
        out(str(accuracy))
    if pages.flagged:
        out(f"Flagged for review: {plural(pages.flagged, 'page')}{_details(tally.flags)}")
        for advice, count in tally.advice.items():
            out(f"  {plural(count, 'page')}: {advice}")
        if tally.flags.get("unsupported_script"):
            out("  For another script, see --language, or `pagemill train`.")
        if tally.flags.get("unsupported_script", 0) < pages.flagged:
            out(f"  To read those again: pagemill retry {job.id} --flagged --profile accurate")
    if job.request.output:
        out(f"Outputs: {job.request.output}")
    if job.state == "done" and not pages.total:
        wanted = f" with any of the pages {job.request.pages}" if job.request.pages else ""
        say(f"No document{wanted} was found in the sources.")
    return 0 if job.state == "done" else 1


def _details(counts: dict[str, int]) -> str:
    listed = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    return f" ({listed})" if listed else ""
