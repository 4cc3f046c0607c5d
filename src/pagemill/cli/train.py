"""`pagemill train`."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pagemill.cli import options as opt
from pagemill.cli.printing import say, show
from pagemill.errors import UsageError
from pagemill.settings import load_settings

_REPORT_SECONDS = 5


def train(
    name: Annotated[str, Argument(metavar="NAME", help="What to call it. A name in use gets a new version.")],
    paths: Annotated[
        list[Path] | None,
        Argument(
            metavar="PATH", help="Images, or folders of them, with NAME.gt.txt, ALTO or PAGE beside each."
        ),
    ] = None,
    job: Annotated[
        list[str] | None,
        Option("--job", metavar="JOB", help="Learn from its corrected and checked pages; may be repeated."),
    ] = None,
    language: Annotated[
        str,
        Option(
            metavar="LIST",
            help="ISO 639 codes. Tesseract's reading in them helps to match the lines of a new alphabet.",
            show_default=False,
        ),
    ] = "",
    seed: Annotated[int, Option(metavar="N", help="The same truth and seed give the same recogniser.")] = 0,
    password: opt.Password = None,
    as_json: opt.Json = False,
    models: opt.Models = None,
    offline: opt.Offline = None,
    home: opt.Home = None,
) -> None:
    """Fit a recogniser to a collection, from some pages of it with their true text."""
    from pagemill.db.database import Store
    from pagemill.recogniser_reports import TrainingRequest
    from pagemill.training.process import train_and_save
    from pagemill.training.truth import Truth

    asked = TrainingRequest.parse({"name": name, "seed": seed, "language": language})
    if not paths and not job:
        raise UsageError("Name what to learn from: images with their transcriptions, or --job.")
    settings = load_settings(home=home, model_dir=models, offline=offline)
    truth = Truth()
    truth.add_files(paths or [], password)
    with Store.open(settings) as store, _progress() as progress:
        for job_id in dict.fromkeys(job or []):
            truth.add_job(store, settings, job_id, password)
        pin, report = train_and_save(store, settings, asked, truth, progress)
    if as_json:
        show(json.dumps(vars(pin) | report.model_dump() | {"better": report.is_better}))
        return
    for note in report.notes:
        say(f"Not used: {note}")
    for line in report.summary():
        show(line)
    show(f"Saved as {pin} (SHA-256 {pin.sha256[:12]}). Read with it: --recogniser {name}")


@contextmanager
def _progress() -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal, otherwise lines."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    console = Console(stderr=True)
    columns = BarColumn(), TextColumn("{task.description}")
    reported_at = 0.0
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Loading the models", total=None)

        def report(stage: str, done: int, total: int) -> None:
            nonlocal reported_at
            text = f"{stage}: {done:,} of {total:,}"
            bar.update(task, description=text, completed=done, total=total)
            if not console.is_terminal and time.monotonic() - reported_at > _REPORT_SECONDS:
                reported_at = time.monotonic()
                say(text)

        yield report
