"""`pagemill status`, and `pagemill dismiss` for a worker that it reports as lost."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pagemill.cli import options as opt
from pagemill.cli.printing import failed_files_clause, say, show
from pagemill.dashboard import words
from pagemill.errors import StoreUnavailableError, UsageError
from pagemill.nouns import plural
from pagemill.reports import WordAccuracy
from pagemill.settings import Settings, load_settings

if TYPE_CHECKING:
    from pagemill.broker.app import Broker
    from pagemill.db.database import Store

_JOBS_SHOWN = 20


def status(
    job: Annotated[
        str | None, typer.Argument(metavar="JOB", help="A job's id. Without it: the fleet and recent jobs.")
    ] = None,
    as_json: opt.Json = False,
    watch: Annotated[bool, typer.Option("--watch", help="Keep the essentials on the screen.")] = False,
    url: opt.Url = None,
    home: opt.Home = None,
) -> None:
    """Show progress, and why nothing is moving if nothing is."""
    settings = load_settings(home=home)
    summary: list[str] = []
    if url:
        from pagemill.cli import remote

        if watch and job is None:
            raise UsageError("With --url, --watch needs a job's id.")
        report = remote.status(url, settings, job, watch, _JOBS_SHOWN)
    else:
        from pagemill.db.database import Store

        try:
            with Store.open(settings) as store:
                if watch:
                    from pagemill.cli.monitor import monitor

                    monitor(store, settings, job)
                    return
                if job is None:
                    report, summary = _overview(store, settings)
                else:
                    report = _job_report(store, settings, job)
        except StoreUnavailableError:
            for problem in _broker_problems(settings):
                say(problem)
            raise
    if as_json:
        print(json.dumps(report))
        return
    lines = _overview_lines(report) if job is None else _job_lines(report)
    for line in (*lines, *summary, *report["problems"], *report.get("warnings", ())):
        show(line)


def dismiss(
    device: Annotated[str, typer.Argument(metavar="DEVICE", help="Its id, as `status` gives it.")],
    home: opt.Home = None,
) -> None:
    """End the warning and the alert about a lost worker that will not come back."""
    from pagemill.db import fleet
    from pagemill.db.database import Store

    settings = load_settings(home=home)
    with Store.open(settings) as store:
        fleet.dismiss(store, device, settings.lease_seconds)
    say(f"The worker on {device} counts as stopped.")


def outside_broker(settings: Settings) -> "Broker | None":
    """None for an embedded one, which comes and goes with the roles."""
    if settings.broker_url is None:
        return None
    from pagemill.broker.app import broker_at

    return broker_at(settings.broker_url.get_secret_value())


def _broker_problems(settings: Settings) -> list[str]:
    """For when no coordinator reports on the broker."""
    from pagemill.dashboard.findings import of_broker

    return [finding.sentence for finding in of_broker(outside_broker(settings))]


def _job_report(store: "Store", settings: Settings, job_id: str) -> dict[str, Any]:
    from pagemill.db import fleet, jobs
    from pagemill.jobs.status import job_status

    report = job_status(store, settings.lease_seconds, jobs.get(store, job_id)).model_dump()
    kinds = {role.kind for role in fleet.alive(store, settings.lease_seconds)}
    if report["state"] in ("queued", "running") and "coordinator" not in kinds:
        report["problems"] += _broker_problems(settings)
    return report


def _overview(store: "Store", settings: Settings) -> tuple[dict[str, Any], list[str]]:
    """The report, and its figures in words."""
    from pagemill.dashboard import overview
    from pagemill.dashboard.findings import diagnose
    from pagemill.db import jobs
    from pagemill.jobs.status import job_json

    listed = [*jobs.recent(store, _JOBS_SHOWN, open_only=True), *jobs.recent(store, _JOBS_SHOWN)]
    view = overview.take(store, settings.lease_seconds)
    broker = None if view.coordinators else outside_broker(settings)
    findings = diagnose(store, settings.lease_seconds, view, broker)
    report = {
        "jobs": [job_json(job, []) for job in {job.id: job for job in listed}.values()],
        "workers": [asdict(device.role) for device in view.devices if device.alive],
        "coordinators": [{"host": r.host, "pid": r.pid, "state": r.state} for r in view.coordinators],
        "pages_per_second": view.rate,
        "seconds_left": view.forecast.seconds_left,
        "problems": [finding.sentence for finding in findings if finding.urgent],
        "warnings": [finding.sentence for finding in findings if not finding.urgent],
    }
    return report, [words.fleet_figures(view)] if view.backlog.jobs else []


def _overview_lines(report: dict[str, Any]) -> list[str]:
    lines = [f"Coordinator on {role['host']}: {role['state']}" for role in report.get("coordinators", ())]
    lines += [
        f"Worker {role['device_id']}: {role['state']}, {role['provider']} on {role['device']}, "
        f"{role['profile']}, {plural(role['lanes'], 'lane')}"
        for role in report.get("workers", ())
    ]
    for job in report["jobs"]:
        lines.append(_job_lines(job)[0])
        if job["seconds_left"] is not None:
            lines.append(f"  {_rate_and_end(job)}")
    return lines if report["jobs"] else [*lines, "There are no jobs."]


def _rate_and_end(job: dict[str, Any]) -> str:
    return words.rate_and_end(job["pages_per_second"], job["seconds_left"], job["walked"])


def _job_lines(job: dict[str, Any]) -> list[str]:
    pages, files = job["pages"], job["documents"]
    total = f"{pages['total']:,}{'' if job['walked'] else '+'}"
    others = len(job["sources"]) - 1
    sources = job["sources"][0] + (f" and {others:,} more" if others else "")
    progress = f"{pages['done']:,}/{total} pages, {pages['failed']:,} failed"
    progress += failed_files_clause(files["failed"])
    accuracy = [str(WordAccuracy(**job["word_accuracy"]))] if job["word_accuracy"] else []
    is_due = job["state"] in ("queued", "running") and pages["waiting"] + pages["running"]
    return [
        f"{job['id']}  {job['state']:9}  {progress}  {sources}",
        "Pages: " + ", ".join(f"{count:,} {name}" for name, count in pages.items()),
        "Files: " + ", ".join(f"{count:,} {name}" for name, count in files.items()),
        f"Profile {job['profile']}, priority {job['priority']}, {job['cpu_seconds']:.1f} CPU-seconds",
        *([_rate_and_end(job)] if is_due else []),
        *accuracy,
        f"Outputs: {job['output'] or 'kept in the store'}",
    ]
