"""`pagemill search`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer

from pagemill.cli import options as opt
from pagemill.cli.printing import say, show
from pagemill.errors import UsageError
from pagemill.nouns import plural
from pagemill.settings import load_settings


def search(
    query: Annotated[
        list[str],
        typer.Argument(
            metavar="QUERY",
            help="Words that must all be on a page. '\"a b\"' is a phrase, 'ab*' a prefix.",
        ),
    ],
    tolerant: Annotated[
        bool,
        typer.Option("--tolerant", help="Also find the usual misreadings, such as rn for m and f for ſ."),
    ] = False,
    job: Annotated[str | None, typer.Option("--job", metavar="JOB", help="Search only this job.")] = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=100_000, help="The most pages to list.")] = 20,
    wait: Annotated[bool, typer.Option("--wait", help="First index all that the index lacks.")] = False,
    as_json: opt.Json = False,
    home: opt.Home = None,
) -> None:
    """Find words and phrases in the pages of every job, whatever their case and accents."""
    from pagemill.db.database import Store
    from pagemill.db.search import finder, indexer

    settings = load_settings(home=home)
    if wait and not settings.search_index:
        raise UsageError("--wait cannot index while PAGEMILL_SEARCH_INDEX is off. Turn it on first.")
    with Store.open(settings) as store:
        while wait and indexer.index_some(store) == indexer.BATCH:
            pass
        answer = finder.search(
            store, " ".join(query), job_id=job, limit=limit, indexing=settings.search_index, tolerant=tolerant
        )

    if as_json:
        print(json.dumps(asdict(answer)))
    else:
        for hit in answer.hits:
            show(f"{hit.location}, page {hit.page}: {hit.snippet}")
        if not answer.hits:
            say("No page matches.")
        elif answer.next:
            say("More pages match. --limit shows them.")
    if answer.unindexed:
        remedy = (
            "A running coordinator indexes them, or add --wait."
            if settings.search_index
            else "Indexing is off: set PAGEMILL_SEARCH_INDEX=true."
        )
        say(f"Not searched: {plural(answer.unindexed, 'page')} that the index lacks. {remedy}")
