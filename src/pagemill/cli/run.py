"""`pagemill run`: start what is needed, read, write, stop."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from pagemill.cli import options as opt
from pagemill.cli import recognisers
from pagemill.cli.printing import say
from pagemill.errors import ConflictError
from pagemill.request import JobRequest, Structure
from pagemill.settings import Settings, load_settings

if TYPE_CHECKING:
    from pagemill.db.database import Store

INTERRUPTED = 130


def run(
    sources: opt.Sources,
    output: Annotated[str, typer.Option("--output", "-o", metavar="FOLDER", help="Folder for the outputs.")],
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
    label: opt.Labels = None,
    provider: opt.Provider = None,
    device: opt.Device = None,
    lanes: opt.Lanes = None,
    low_impact: opt.LowImpact = None,
    models: opt.Models = None,
    offline: opt.Offline = None,
    home: opt.Home = None,
) -> None:
    """Read files and folders on this machine. Run it again after an interruption, and it resumes."""
    from pagemill.db import jobs
    from pagemill.jobs.languages import check_machine
    from pagemill.jobs.submit import checked

    settings = load_settings(
        home=home,
        model_dir=models,
        offline=offline,
        provider=provider,
        device=device,
        profile=profile,
        lanes=lanes,
        low_impact=low_impact,
    )
    fields: dict[str, object] = {
        "sources": sources,
        "output": output,
        "formats": opt.split(formats),
        "pages": pages,
    }
    fields |= {
        "profile": settings.profile,
        "priority": priority,
        "password": password,
        "recogniser": recogniser,
        "language": language,
        "volumes": volumes,
        "rotate_pages": rotate_pages,
        "pdf_images": pdf_images,
        "alto_version": alto_version,
        "alto_unit": alto_unit,
        "mets_images": mets_images,
        "labels": opt.labels(label) or None,
    }
    asked = JobRequest.parse(
        fields | {"existing_text": existing_text, "structure": structure, "force": force}
    )
    request = checked(asked, settings)
    recognisers.require(settings, recogniser)
    check_machine(settings, request)
    raise typer.Exit(run_job(settings, lambda store: jobs.create(store, request), request.structure))


def run_job(
    settings: Settings,
    start: Callable[["Store"], str],
    structure: Structure = "geometry",
    *,
    timed: bool = True,
) -> int:
    """Bring the system up, and only then call `start` for the job's id. Returns the exit code."""
    from pagemill.cli.progress import follow, summarise
    from pagemill.db import control, jobs
    from pagemill.launcher.local import attached, local_system
    from pagemill.processes.role_context import RoleContext

    context = RoleContext()
    with local_system(settings, context.stop, structure) as system:
        context.stop_on_signals()
        store = system.store
        job_id = start(store)
        with attached(store, settings, job_id):
            job = follow(store, settings, job_id, context.stop, system.supervisor.poll)
            if not job.is_final:
                say(f"Finishing the pages in flight ({settings.drain_seconds:g} s at most). Ctrl-C quits.")
                with suppress(ConflictError):
                    control.pause(store, job_id)
                system.supervisor.stop()
        code = summarise(store, jobs.get(store, job_id), timed=timed)
    if job.is_final:
        return code
    say("Interrupted. Run the same command to go on from here.")
    return INTERRUPTED
