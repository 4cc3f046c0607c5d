"""`pagemill submit`."""

import threading
from typing import Annotated

import typer

from pagemill.cli import options as opt
from pagemill.cli.printing import say, show
from pagemill.errors import UsageError
from pagemill.request import JobRequest
from pagemill.settings import load_settings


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
