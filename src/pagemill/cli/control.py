"""`pagemill pause`, `resume`, `cancel`, `retry` and `delete`."""

import threading
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pagemill.cli import options as opt
from pagemill.cli.printing import say
from pagemill.errors import DocumentError, HasCorrectionsError, UsageError
from pagemill.nouns import plural
from pagemill.profiles import ProfileName, Structure
from pagemill.request import JobRequest
from pagemill.settings import Settings, load_settings

if TYPE_CHECKING:
    from pagemill.db.database import Store


def _open(home: Path | None) -> "Store":
    from pagemill.db.database import Store

    return Store.open(load_settings(home=home))


def _control(verb: str, job: str, url: str | None, home: Path | None, **options: bool) -> None:
    settings = load_settings(home=home)
    if url:
        from pagemill.cli import remote

        with remote.connect(url, settings) as client:
            getattr(client, verb)(job, **options)
        return
    from pagemill.db import control

    with _open(home) as store:
        if verb == "delete":
            from pagemill.jobs.control import delete

            delete(store, settings, job, **options)
        else:
            getattr(control, verb)(store, job)


def pause(job: opt.JobId, url: opt.Url = None, home: opt.Home = None) -> None:
    """Start no further page of a job. Pages in flight finish."""
    _control("pause", job, url, home)
    say(f"Job {job} is paused.")


def resume(job: opt.JobId, url: opt.Url = None, home: opt.Home = None) -> None:
    """Continue a paused job."""
    _control("resume", job, url, home)
    say(f"Job {job} continues.")


def cancel(job: opt.JobId, url: opt.Url = None, home: opt.Home = None) -> None:
    """End a job now. Finished pages keep their results."""
    _control("cancel", job, url, home)
    say(f"Job {job} is cancelled.")


def delete(
    job: opt.JobId,
    discard_corrections: Annotated[
        bool, typer.Option("--discard-corrections", help="Even if it has corrected or checked pages.")
    ] = False,
    url: opt.Url = None,
    home: opt.Home = None,
) -> None:
    """Remove a job and the results that no other job shares. Its output files stay."""
    try:
        _control("delete", job, url, home, discard_corrections=discard_corrections)
    except UsageError as error:
        if error.code != HasCorrectionsError.code:
            raise
        raise HasCorrectionsError(f"{error} The flag is --discard-corrections.") from None
    say(f"Job {job} is deleted.")


def _check_password(
    store: "Store", settings: Settings, job: str, password: str | None, *, flagged: bool
) -> None:
    """Without the right one, unread pages would fail, and flagged ones lose the text that they have."""
    from pagemill.export.on_demand import Renderer
    from pagemill.export.password_check import require_password

    try:
        with closing(Renderer(settings)) as renderer:
            require_password(store, renderer, job, password, "flagged" if flagged else "unfinished")
    except DocumentError as error:
        reason = (
            "This password does not open them"
            if error.code == "password_wrong"
            else "It forgot its password when it ended"
        )
        raise UsageError(
            f"Job {job} is for encrypted files. {reason}, so nothing was queued. Give it with --password."
        ) from None


def retry(
    job: opt.JobId,
    flagged: Annotated[bool, typer.Option("--flagged", help="Read the flagged pages again instead.")] = False,
    profile: Annotated[
        ProfileName | None,
        typer.Option(help="Read with these models.", show_default="accurate with --flagged"),
    ] = None,
    structure: Annotated[
        Structure | None,
        typer.Option(help="Find tables and regions this way from now on.", show_default="the job's"),
    ] = None,
    recogniser: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Read with this recogniser from now on.", show_default="the job's"),
    ] = None,
    language: Annotated[
        str | None,
        typer.Option(metavar="CODES", help="Read in these languages from now on.", show_default="the job's"),
    ] = None,
    password: opt.Password = None,
    wait: Annotated[
        bool | None,
        typer.Option(
            "--wait/--no-wait",
            metavar="",
            help="Stay until the job ends, and read here if nothing is running.",
            show_default="only if nothing is running",
        ),
    ] = None,
    provider: opt.Provider = None,
    models: opt.Models = None,
    url: opt.Url = None,
    home: opt.Home = None,
) -> None:
    """Try a job's failed pages and files again, or continue a cancelled job."""
    from pagemill.cli.progress import follow, summarise
    from pagemill.cli.run import run_job
    from pagemill.db import control, fleet, jobs, recognisers
    from pagemill.jobs.languages import check_machine, check_workers

    profile = profile or ("accurate" if flagged else None)
    language = language and JobRequest.parse({"sources": [job], "language": language}).language
    if url:
        from pagemill.cli import remote

        with remote.connect(url, load_settings(home=home)) as client:
            client.retry(
                job,
                flagged=flagged,
                profile=profile,
                structure=structure,
                recogniser=recogniser,
                language=language,
                password=password,
            )
            say(f"Job {job} is queued again.")
            raise typer.Exit(int(bool(wait) and remote.follow(client, job).state != "done"))

    def requeue(store: "Store") -> str:
        count = control.retry(
            store,
            job,
            flagged=flagged,
            profile=profile,
            structure=structure,
            recogniser=recogniser,
            language=language,
            password=password,
            precision=settings.precision,
        )
        what = plural(count, "flagged page") if flagged else f"{count:,} of its pages and files"
        say(f"Job {job}: {what} queued again.")
        if flagged and (found.pages.corrected or found.pages.checked):
            say("Pages that are corrected or checked are not read again.")
        return job

    with _open(home) as store:
        found = jobs.get(store, job)
        if recogniser is not None:
            recognisers.resolve(store, recogniser)
        settings = load_settings(
            home=home, provider=provider, model_dir=models, profile=profile or found.request.profile
        )
        changes = {"language": language, "recogniser": recogniser}
        asked = found.request.model_copy(update={name: value for name, value in changes.items() if value})
        check_workers(store, settings, asked)
        if found.request.had_password and (flagged or found.state == "cancelled"):
            _check_password(store, settings, job, password, flagged=flagged)
        has_work = found.pages.flagged if flagged else found.state != "done"
        if wait is False or not has_work or fleet.alive(store, settings.lease_seconds):
            requeue(store)
            if wait:
                raise typer.Exit(
                    summarise(store, follow(store, settings, job, threading.Event()), timed=False)
                )
            return
    check_machine(settings, asked)
    raise typer.Exit(run_job(settings, requeue, structure or found.request.structure, timed=False))
