"""`pagemill status --watch`: the OCR page's essentials in a terminal."""

import time
from collections.abc import Iterable, Sequence

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from pagemill.broker.app import Broker
from pagemill.cli.printing import failed_files_clause
from pagemill.cli.status import outside_broker
from pagemill.dashboard import overview, words
from pagemill.dashboard.findings import diagnose, of_broker
from pagemill.db import jobs
from pagemill.db.database import Store
from pagemill.errors import StoreUnavailableError
from pagemill.logs import one_line
from pagemill.processes.role_context import RoleContext
from pagemill.settings import Settings

_REFRESH_SECONDS = 2
_PIPED_SECONDS = 5


def monitor(store: Store, settings: Settings, job_id: str | None) -> None:
    """Until Ctrl-C or, if a job is named, until it ends. A pipe gets one frame after another."""
    console, stop = Console(), RoleContext.from_signals().stop
    broker = outside_broker(settings)
    with Live(console=console, auto_refresh=False) as live:
        while True:
            try:
                job = jobs.get(store, job_id) if job_id else None
                if job and job.is_final:
                    done = (
                        f"{job.pages.done:,} of {job.pages.total:,} pages read, {job.pages.failed:,} failed"
                    )
                    files = failed_files_clause(job.documents.failed)
                    live.update(Text(f"Job {job.id}: {job.state}, {done}{files}\n"))
                    return
                shown = frame(store, settings.lease_seconds, job_id, broker)
            except StoreUnavailableError as error:
                shown = Text(
                    "\n".join(map(one_line, [str(error), *(f.sentence for f in of_broker(broker))])), "red"
                )
            if console.is_interactive:
                live.update(shown, refresh=True)
            else:
                console.print(shown, "")
            if stop.wait(_REFRESH_SECONDS if console.is_interactive else _PIPED_SECONDS):
                return


def frame(
    store: Store, lease_seconds: float, job_id: str | None = None, broker: Broker | None = None
) -> RenderableType:
    view = overview.take(store, lease_seconds, job_id)
    findings = diagnose(store, lease_seconds, view, broker)
    verdict = [Text(one_line(f.sentence), "red" if f.urgent else "yellow") for f in findings]
    devices = [
        (
            d.role.device_id,
            d.role.provider,
            d.state,
            words.number(d.rate),
            words.share(d.busy_share),
            words.failures(d),
        )
        for d in view.devices
    ]
    open_jobs = [
        (
            row.job.id,
            words.progress(row.job),
            f"{row.job.failed:,}",
            words.job_end(row),
            words.sources(row.job),
        )
        for row in view.jobs
        if job_id in (None, row.job.id)
    ]
    return Group(
        *(verdict or [Text("Healthy", "bold green")]),
        Text(words.fleet_figures(view), "bold"),
        *_table(("Device", "Provider", "State", "Pages/s", "Busy", "Failures"), devices),
        *_table(("Job", "Pages", "Failed", "Done in", "Sources"), open_jobs),
        Text(f"\nAs of {time.strftime('%H:%M:%S')}", "dim"),
    )


def _table(headings: Iterable[str], rows: Sequence[Sequence[str]]) -> list[RenderableType]:
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        # As Text, or Rich would read a name such as [red] as markup.
        table.add_row(*(Text(one_line(cell)) for cell in row))
    return ["", table] if rows else []
