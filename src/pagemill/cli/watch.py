"""`pagemill watch`: read whatever arrives in a folder, until stopped."""

from typing import Annotated

import typer
from pydantic import ValidationError
from typer import Option

from pagemill.cli import options as opt
from pagemill.cli import recognisers
from pagemill.cli.printing import say
from pagemill.errors import UsageError, describe_invalid
from pagemill.settings import Settings, load_settings
from pagemill.settings.ingest import IngestEntry


def watch(
    source: Annotated[str, typer.Argument(metavar="IN", help="The folder or s3:// prefix to watch.")],
    output: Annotated[str, Option("--output", "-o", metavar="FOLDER", help="Folder for the outputs.")],
    formats: opt.Formats = None,
    include: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Take only files that match such a glob.")
    ] = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Leave files and folders that match such a glob.")
    ] = None,
    schedule: Annotated[
        str | None, Option(metavar="CRON", help="Scan by this cron line instead of polling.")
    ] = None,
    timezone: Annotated[
        str | None, Option(metavar="ZONE", help="Of the schedule.", show_default="this machine's")
    ] = None,
    poll: Annotated[
        float | None, Option(metavar="SECONDS", help="Seconds between scans.", show_default="5")
    ] = None,
    settle: Annotated[
        float | None, Option(metavar="SECONDS", help="Seconds a file must stay the same.", show_default="5")
    ] = None,
    incomplete: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Seconds to wait for a file that is cut short.", show_default="3600"),
    ] = None,
    move_to: Annotated[
        str | None, Option(metavar="FOLDER", help="Move originals here once their outputs are verified.")
    ] = None,
    pages: opt.Pages = None,
    profile: opt.Profile = None,
    priority: opt.PriorityFlag = "normal",
    password: opt.Password = None,
    existing_text: opt.Existing = "keep",
    structure: opt.StructureFlag = None,
    recogniser: opt.Recogniser = None,
    language: opt.Language = None,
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
    """Read each new or changed file of a folder once, on this machine, until stopped."""
    machine = {"provider": provider, "device": device, "lanes": lanes, "low_impact": low_impact}
    settings = load_settings(home=home, model_dir=models, offline=offline, profile=profile, **machine)
    fields = {
        "source": source,
        "output": output,
        "formats": opt.split(formats),
        "include": include,
        "exclude": exclude,
        "schedule": schedule,
        "timezone": timezone,
        "poll_seconds": poll,
        "settle_seconds": settle,
        "incomplete_seconds": incomplete,
        "move_to": move_to,
        "pages": pages,
        "priority": priority,
        "password": password,
        "existing_text": existing_text,
        "structure": structure,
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
    try:
        entry = IngestEntry.model_validate({name: v for name, v in fields.items() if v is not None})
    except ValidationError as error:
        raise UsageError(f"Cannot watch: {describe_invalid(error)}") from None
    _check_folders(entry, settings)
    recognisers.require(settings, recogniser)
    from pagemill.jobs.languages import check_machine

    check_machine(settings, entry.request())
    _serve(entry, settings)


def _check_folders(entry: IngestEntry, settings: Settings) -> None:
    from pagemill import storage
    from pagemill.storage.listing import is_folder

    # A prefix in S3 is not there until its first object is.
    if not storage.is_url(entry.source) and not is_folder(
        storage.check_source(entry.source, settings), settings
    ):
        raise UsageError(f"{entry.source} is a file. Watch its folder, or read it with `pagemill run`.")
    for folder in filter(None, (entry.output, entry.move_to)):
        storage.check_output(folder, settings)


def _serve(entry: IngestEntry, settings: Settings) -> None:
    from pagemill.coordinator.watcher import Watcher
    from pagemill.launcher.local import local_system
    from pagemill.processes.role_context import RoleContext

    context = RoleContext()
    with local_system(settings, context.stop, entry.request().structure) as system:
        context.stop_on_signals()
        tasks = Watcher(settings, system.store, entry, context.stop).tasks()
        for task in tasks:
            task.start()
        say(f"Watching {entry.source}; outputs go to {entry.output}. Ctrl-C stops.")
        try:
            while not context.stop.wait(0.2):
                system.supervisor.poll()
        finally:
            context.stop.set()
            for task in tasks:
                task.stop(2)
