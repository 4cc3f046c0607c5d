"""`pagemill submit` and `pagemill status`."""

import json
import threading
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pagemill.cli import options as opt
from pagemill.cli.printing import failed_files_clause, say, show
from pagemill.errors import UsageError
from pagemill.nouns import plural
from pagemill.reports import WordAccuracy
from pagemill.request import JobRequest
from pagemill.settings import Settings, load_settings

if TYPE_CHECKING:
    from pagemill.db.database import Store

_JOBS_SHOWN = 20


def submit(
    sources: opt.Sources,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FOLDER", help="Folder for the outputs.")
    ] = None,
    formats: opt.Formats = None,
    pages: opt.Pages = None,
    profile: opt.Profile = None,
    priority: opt.PriorityFlag = "normal",
    password: opt.Password = None,
    existing_text: opt.Existing = "keep",
    structure: opt.StructureFlag = None,
    recogniser: opt.Recogniser = None,
    language: opt.Language = None,
    force: opt.Force = False,
    volumes: opt.Volumes = False,
    rotate_pages: opt.RotatePages = False,
    pdf_images: opt.PdfImages = None,
    alto_version: opt.AltoVersion = None,
    alto_unit: opt.AltoUnit = None,
    mets_images: opt.MetsImages = None,
    idempotency_key: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Sent again, it gives the same job.")
    ] = None,
    webhook: Annotated[
        str | None, typer.Option(metavar="URL", help="URL to notify when the job ends.")
    ] = None,
    label: opt.Labels = None,
    wait: Annotated[bool, typer.Option("--wait", help="Show progress until the job ends.")] = False,
    url: opt.Url = None,
    upload: Annotated[
        bool | None,
        typer.Option(
            "--upload/--no-upload",
            metavar="",
            help="With --url: send the files, or name them for the server to open.",
            show_default="send those that are on this machine",
        ),
    ] = None,
    home: opt.Home = None,
) -> None:
    """Queue a job for the running workers, and print its id."""
    settings = load_settings(home=home, profile=profile)
    fields = {
        "sources": sources,
        "output": output,
        "formats": opt.split(formats),
        "pages": pages,
        "profile": settings.profile,
        "priority": priority,
        "password": password,
        "existing_text": existing_text,
        "structure": structure,
        "recogniser": recogniser,
        "language": language,
        "force": force,
        "volumes": volumes,
        "rotate_pages": rotate_pages,
        "pdf_images": pdf_images,
        "alto_version": alto_version,
        "alto_unit": alto_unit,
        "mets_images": mets_images,
        "idempotency_key": idempotency_key,
        "webhook": webhook,
        "labels": opt.labels(label),
    }
    if url:
        from pagemill.cli import remote

        raise typer.Exit(remote.submit(url, settings, fields, upload, wait))
    if upload:
        raise UsageError("--upload needs --url.")

    from pagemill.cli.progress import follow, summarise
    from pagemill.db.database import Store
    from pagemill.jobs.submit import submit as submit_job

    request = JobRequest.parse(fields)
    with Store.open(settings) as store:
        job_id = submit_job(store, request, settings)
        show(job_id)
        if wait:
            raise typer.Exit(summarise(store, follow(store, settings, job_id, threading.Event()), say))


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
    if url:
        from pagemill.cli import remote

        if watch and job is None:
            raise UsageError("With --url, --watch needs a job's id.")
        report = remote.status(url, settings, job, watch, _JOBS_SHOWN)
    else:
        from pagemill.db import jobs
        from pagemill.db.database import Store
        from pagemill.jobs.status import job_status

        with Store.open(settings) as store:
            if watch:
                from pagemill.cli.monitor import monitor

                monitor(store, settings, job)
                return
            if job is None:
                report = _overview(store, settings)
            else:
                report = job_status(store, settings.lease_seconds, jobs.get(store, job)).model_dump()
    if as_json:
        print(json.dumps(report))
        return
    for line in _overview_lines(report) if job is None else _job_lines(report):
        show(line)
    for problem in report["problems"]:
        show(problem)


def _overview(store: "Store", settings: Settings) -> dict[str, Any]:
    from pagemill.db import fleet, jobs
    from pagemill.jobs.status import job_json, problems

    listed = [*jobs.recent(store, _JOBS_SHOWN, open_only=True), *jobs.recent(store, _JOBS_SHOWN)]
    roles = fleet.alive(store, settings.lease_seconds)
    return {
        "jobs": [job_json(job, []) for job in {job.id: job for job in listed}.values()],
        "workers": [asdict(role) for role in roles if role.kind == "worker"],
        "coordinators": [
            {"host": r.host, "pid": r.pid, "state": r.state} for r in roles if r.kind == "coordinator"
        ],
        "problems": problems(store, settings.lease_seconds),
    }


def _overview_lines(report: dict[str, Any]) -> list[str]:
    lines = [f"Coordinator on {role['host']}: {role['state']}" for role in report.get("coordinators", ())]
    lines += [
        f"Worker {role['device_id']}: {role['state']}, {role['provider']} on {role['device']}, "
        f"{role['profile']}, {plural(role['lanes'], 'lane')}"
        for role in report.get("workers", ())
    ]
    return lines + ([_job_lines(job)[0] for job in report["jobs"]] or ["There are no jobs."])


def _job_lines(job: dict[str, Any]) -> list[str]:
    pages, files = job["pages"], job["documents"]
    total = f"{pages['total']:,}{'' if job['walked'] else '+'}"
    others = len(job["sources"]) - 1
    sources = job["sources"][0] + (f" and {others:,} more" if others else "")
    progress = f"{pages['done']:,}/{total} pages, {pages['failed']:,} failed"
    progress += failed_files_clause(files["failed"])
    accuracy = [str(WordAccuracy(**job["word_accuracy"]))] if job["word_accuracy"] else []
    return [
        f"{job['id']}  {job['state']:9}  {progress}  {sources}",
        "Pages: " + ", ".join(f"{count:,} {name}" for name, count in pages.items()),
        "Files: " + ", ".join(f"{count:,} {name}" for name, count in files.items()),
        f"Profile {job['profile']}, priority {job['priority']}, {job['cpu_seconds']:.1f} CPU-seconds",
        *accuracy,
        f"Outputs: {job['output'] or 'kept in the store'}",
    ]
