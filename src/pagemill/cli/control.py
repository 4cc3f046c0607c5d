"""`pagemill pause`, `resume`, `cancel`, `retry` and `delete`."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pagemill.cli import options as opt
from pagemill.cli.printing import say
from pagemill.profiles import ProfileName
from pagemill.settings import load_settings

if TYPE_CHECKING:
    from pagemill.store.database import Store


def _open(home: Path | None) -> "Store":
    from pagemill.store.database import Store

    return Store.open(load_settings(home=home))


def pause(job: opt.JobId, home: opt.Home = None) -> None:
    """Start no further page of a job. Pages in flight finish."""
    from pagemill.store import control

    with _open(home) as store:
        control.pause(store, job)
    say(f"Job {job} is paused.")


def resume(job: opt.JobId, home: opt.Home = None) -> None:
    """Continue a paused job."""
    from pagemill.store import control

    with _open(home) as store:
        control.resume(store, job)
    say(f"Job {job} continues.")


def cancel(job: opt.JobId, home: opt.Home = None) -> None:
    """End a job now. Finished pages keep their results."""
    from pagemill.store import control

    with _open(home) as store:
        control.cancel(store, job)
    say(f"Job {job} is cancelled.")


def delete(job: opt.JobId, home: opt.Home = None) -> None:
    """Remove a job and the results that no other job shares. Its output files stay."""
    from pagemill.jobs import control

    with _open(home) as store:
        control.delete(store, load_settings(home=home), job)
    say(f"Job {job} is deleted.")


def retry(
    job: opt.JobId,
    flagged: Annotated[bool, typer.Option("--flagged", help="Read the flagged pages again instead.")] = False,
    profile: Annotated[
        ProfileName | None,
        typer.Option(help="Read with these models.", show_default="accurate with --flagged"),
    ] = None,
    password: opt.Password = None,
    wait: Annotated[
        bool | None,
        typer.Option(
            "--wait/--no-wait",
            help="Stay until the job ends, and read here if nothing is running.",
            show_default="only if nothing is running",
        ),
    ] = None,
    provider: opt.Provider = None,
    models: opt.Models = None,
    home: opt.Home = None,
) -> None:
    """Try a job's failed pages and files again, or continue a cancelled job."""
    from pagemill.cli.progress import follow, summarise
    from pagemill.cli.run import run_job
    from pagemill.store import control, fleet, jobs

    profile = profile or ("accurate" if flagged else None)

    def requeue(store: "Store") -> str:
        count = control.retry(store, job, flagged=flagged, profile=profile, password=password)
        say(f"Job {job}: {count:,} {'flagged pages' if flagged else 'pages or files'} queued again.")
        return job

    with _open(home) as store:
        found = jobs.get(store, job)
        settings = load_settings(
            home=home, provider=provider, model_dir=models, profile=profile or found.request.profile
        )
        has_work = found.pages.flagged if flagged else found.state != "done"
        if wait is False or not has_work or fleet.alive(store, settings.lease_seconds):
            requeue(store)
            if wait:
                raise typer.Exit(summarise(store, follow(store, settings, job, threading.Event())))
            return
    raise typer.Exit(run_job(settings, requeue))
