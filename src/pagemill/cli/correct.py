"""`pagemill correct`."""

import getpass
import os
from typing import Annotated

import typer

from pagemill.cli import options as opt
from pagemill.cli.printing import say, show
from pagemill.errors import PagemillError, UsageError
from pagemill.nouns import plural
from pagemill.settings import load_settings


def correct(
    output: Annotated[str, typer.Argument(metavar="OUT", help="A folder that holds manifest.jsonl.")],
    files: Annotated[
        list[str] | None, typer.Argument(metavar="[FILE]...", help="Only these outputs.", show_default=False)
    ] = None,
    author: Annotated[
        str | None, typer.Option(metavar="NAME", help="For the history.", show_default="your user name")
    ] = None,
    force: Annotated[
        bool,
        typer.Option("--force", help="Take the named files even if they undo corrections or most of a page."),
    ] = False,
    password: opt.Password = None,
    home: opt.Home = None,
) -> None:
    """Take edited txt, ALTO and PAGE outputs back as corrections, and write their documents again."""
    from pagemill import storage
    from pagemill.db.database import Store
    from pagemill.edits import PageChange
    from pagemill.export.take_back import TakeBack
    from pagemill.storage.checks import reason
    from pagemill.storage.locations import resolve, tidy

    folder = resolve(tidy(output))
    if not (storage.is_url(folder) or os.path.isdir(folder)):
        raise UsageError(f"{folder} is not a folder. Name the one that holds manifest.jsonl.")
    if force and not files:
        raise UsageError("--force needs the files that it is meant for. Name them after the folder.")
    author = PageChange.parse(
        {"author": _user() if author is None else author, "expected_revision": 0}
    ).author
    settings = load_settings(home=home)
    pages = documents = left = failed = 0
    with Store.open(settings) as store:
        try:
            named = {_within(folder, file) for file in files or ()}
            for report in TakeBack(store, settings, folder, author, force, password).run(named):
                if not report.is_input and (report.pages or not report.problems):
                    show(f"{report.path}: {plural(report.pages, 'page')} corrected")
                for sentence in (*report.notes, *report.problems):
                    say(f"{report.path}: {sentence}")
                pages, documents = pages + report.pages, documents + report.is_input
                left += bool(report.problems) and not report.is_input
                failed += bool(report.problems)
        except OSError as error:
            raise PagemillError(
                f"Cannot work in {folder}: {reason(error)}. Mend that, and run this again."
            ) from None
    if pages or documents or failed:
        say(f"Corrected {plural(pages, 'page')}, and wrote {plural(documents, 'document')} again.")
    else:
        say("No txt, ALTO or PAGE output has been edited.")
    if left:
        say(f"Not taken in full, and left as edited: {plural(left, 'file')}.")
    raise typer.Exit(1 if failed else 0)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise UsageError("This user has no name. Give one with --author.") from None


def _within(folder: str, file: str) -> str:
    """A file may be named as the shell finds it, or by its path within the folder."""
    from pagemill.storage.locations import relative_to, resolve, tidy

    return relative_to(resolve(tidy(file)), folder) or file.replace(os.sep, "/")
