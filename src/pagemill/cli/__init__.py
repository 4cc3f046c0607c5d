"""The `pagemill` command. Commands import what they need when they run, so that each starts quickly."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from pagemill import logs
from pagemill.cli import (
    control,
    correct,
    diagnostics,
    doctor,
    evaluate,
    jobs,
    models,
    results,
    roles,
    run,
    search,
    status,
    train,
    watch,
)
from pagemill.cli.help import Command, Group
from pagemill.cli.printing import say
from pagemill.errors import PagemillError, StartError, shorten

_MAX_ERROR_CHARACTERS = 2000

app = typer.Typer(
    cls=Group,
    help="Read archives of scanned pages on any GPU, and account for every page.",
    no_args_is_help=True,
    add_completion=False,
    # They would print local variables, passwords among them.
    pretty_exceptions_enable=False,
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"pagemill {version('pagemill')}")
        raise typer.Exit


@app.callback()
def _common(
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Settings file, instead of ./pagemill.toml.")
    ] = None,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Log every page.")] = False,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    if config is not None:
        os.environ["PAGEMILL_CONFIG"] = str(config)
    logs.configure("DEBUG" if verbose else "INFO")


_COMMANDS: dict[str, tuple[Callable[..., None], ...]] = {
    "Read": (run.run, watch.watch, jobs.submit, status.status),
    "Results": (
        results.export,
        results.verify,
        search.search,
        correct.correct,
        evaluate.evaluate,
        train.train,
    ),
    "Control a job": (control.pause, control.resume, control.cancel, control.retry, control.delete),
    "Serve": (
        roles.up,
        roles.coordinator,
        roles.worker,
        roles.api,
        roles.dashboard,
        roles.health,
        status.dismiss,
    ),
    "Set up": (doctor.doctor, diagnostics.bench, diagnostics.qualify, diagnostics.sbom),
}
for _panel, _commands in _COMMANDS.items():
    for _command in _commands:
        app.command(cls=Command, rich_help_panel=_panel)(_command)
app.add_typer(models.app, name="models", rich_help_panel="Set up")


def main() -> None:
    try:
        app(prog_name="pagemill")
    except PagemillError as error:
        # Only a failure to start lists its details on further lines.
        first, *details = str(error).split("\n") if isinstance(error, StartError) else [str(error)]
        say(f"pagemill: {shorten(first, _MAX_ERROR_CHARACTERS)}")
        for detail in details:
            say(f"  {detail.lstrip()}")
        sys.exit(error.exit_code)
