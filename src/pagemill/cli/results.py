"""`pagemill export` and `verify`."""

import os
from collections import Counter
from typing import Annotated

import typer

from pagemill.cli import options as opt
from pagemill.cli.printing import say, show
from pagemill.errors import PagemillError, UsageError
from pagemill.nouns import plural
from pagemill.request import JobRequest
from pagemill.settings import load_settings


def export(
    job: opt.JobId,
    output: Annotated[str, typer.Option("--output", "-o", metavar="FOLDER", help="Folder for the outputs.")],
    formats: opt.Formats = None,
    rotate_pages: opt.RotatePages = False,
    pdf_images: opt.PdfImages = None,
    alto_version: opt.AltoVersion = None,
    alto_unit: opt.AltoUnit = None,
    mets_images: opt.MetsImages = None,
    label: opt.Labels = None,
    password: opt.Password = None,
    home: opt.Home = None,
) -> None:
    """Write a job's stored results in any format. Nothing is read again, and no worker is needed."""
    from pagemill import storage
    from pagemill.db import jobs
    from pagemill.db.database import Store
    from pagemill.export.reexport import export_job
    from pagemill.jobs.submit import output_identity

    settings = load_settings(home=home)
    with Store.open(settings) as store:
        found = jobs.get(store, job)
        options = {
            "pdf_images": pdf_images,
            "alto_version": alto_version,
            "alto_unit": alto_unit,
            "mets_images": mets_images,
            "labels": found.request.labels | opt.labels(label) if label else None,
        }
        asked = JobRequest.parse(
            {"sources": ["."], "output": output, "formats": opt.split(formats)} | options
        )
        folder = storage.check_output(output, settings)
        # The operator is not bound to the roots of the job's producer. Originals are checked by their hash.
        changes = {
            "output": folder,
            "output_identity": output_identity(folder),
            "formats": asked.formats,
            "roots": None,
        }
        changes |= {name: getattr(asked, name) for name, value in options.items() if value is not None}
        request = found.request.model_copy(
            update=changes | {"rotate_pages": rotate_pages or found.request.rotate_pages}
        )
        counts: Counter[str] = Counter()
        for path, outcome in export_job(store, settings, found, request, password):
            counts[outcome.state if outcome else "open"] += 1
            for note in filter(None, (outcome.error, *outcome.warnings)) if outcome else ():
                say(f"{path}: {note}")
    failures = counts["partial"] + counts["failed"]
    say(f"Files: {counts['done']:,} done, {failures:,} with failures, {counts['skipped']:,} skipped")
    say(f"Outputs: {folder}")
    if failures:
        say("Once the cause is gone, export again. Pages that failed or were not read need `retry` first.")
    is_unfinished = counts["open"] or not (found.walked or found.is_final)
    if is_unfinished:
        say("The job has files that are not read yet. Export again when it has ended.")
    if found.is_final and not found.walked:
        say("The job ended before it had listed all of its files, so others may be missing.")
    raise typer.Exit(1 if failures or is_unfinished or not found.walked else 0)


def verify(
    output: Annotated[str, typer.Argument(metavar="OUT", help="A folder that holds manifest.jsonl.")],
    inputs: Annotated[bool, typer.Option(help="Check the originals' hashes too.")] = True,
    allow_failed: Annotated[
        bool,
        typer.Option("--allow-failed", help="Accept the failures that the manifest records."),
    ] = False,
) -> None:
    """Check outputs and originals against the manifest. Exits with 1 on any gap or change."""
    from pagemill import storage
    from pagemill.export import verify as proof
    from pagemill.storage.checks import reason
    from pagemill.storage.locations import resolve, tidy

    folder = resolve(tidy(output))
    if not (storage.is_url(folder) or os.path.isdir(folder)):
        raise UsageError(f"{folder} is not a folder. Name the one that holds manifest.jsonl.")
    tally = proof.Checked()
    problems = accepted = 0
    try:
        for problem in proof.verify(folder, load_settings(), tally, inputs=inputs):
            show(f"{problem.kind}: {problem.path}: {problem.detail}")
            is_accepted = allow_failed and problem.kind == "failed"
            problems, accepted = problems + (not is_accepted), accepted + is_accepted
    except OSError as error:
        raise PagemillError(f"Cannot verify {folder}: {reason(error)}.") from None
    checked = f"{plural(tally.inputs, 'input')}, {plural(tally.pages, 'page')} ({tally.flagged:,} flagged)"
    verdict = plural(problems, "problem") if problems else "all in order"
    verdict += f", besides {plural(accepted, 'recorded failure')}" if accepted else ""
    say(f"Checked {checked} and {plural(tally.outputs, 'output')}: {verdict}.")
    raise typer.Exit(1 if problems else 0)
