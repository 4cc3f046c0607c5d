"""Draw pages from an archive at random, and estimate how many it has, without opening every file."""

import logging
import random
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from typing import NoReturn

from pagemill.discovery.tree import Tree
from pagemill.discovery.walk import walk
from pagemill.errors import DocumentError, UsageError
from pagemill.processes import targets
from pagemill.processes.child import Parent
from pagemill.processes.sandbox import ChildFailedError, Progress, Sandbox, answer_calls
from pagemill.request import AcceptedRequest
from pagemill.settings import Settings
from pagemill.storage import is_url
from pagemill.storage.sources import snapshot

log = logging.getLogger(__name__)

# Counting pages is cheap beside reading them, and files differ far more in length than pages do in cost.
_FILES_COUNTED = 500


@dataclass(frozen=True)
class Sample:
    """`pages` is exact if every file was `counted`. `chosen` has the files to read, by page selection."""

    files: int
    counted: int
    pages: int
    chosen: dict[str, list[str]]


def draw(settings: Settings, request: AcceptedRequest, size: int) -> Sample:
    # Seeded, so that two providers or profiles are measured on the same pages.
    chance = random.Random(0)
    # An object has to be downloaded to be counted.
    wanted_files = size if any(map(is_url, request.sources)) else max(size, _FILES_COUNTED)
    files, kept = _some_files(settings, request.sources, wanted_files, chance)
    password = request.password and request.password.get_secret_value()
    pages: list[tuple[str, int]] = []
    with closing(Sandbox(targets.PAGE_COUNTER, settings)) as counter:
        for location in kept:
            try:
                pages += [(location, n + 1) for n in range(counter.call((location, password)))]
            except (DocumentError, ChildFailedError, OSError) as error:
                log.warning("%s counts as no pages: %s", location, error)
    if not pages:
        raise UsageError(f"No readable page was found in {', '.join(request.sources)}.")
    numbers: dict[str, list[int]] = defaultdict(list)
    for location, number in sorted(chance.sample(pages, min(size, len(pages)))):
        numbers[location].append(number)
    chosen: dict[str, list[str]] = defaultdict(list)
    for location, wanted in numbers.items():
        chosen[",".join(map(str, wanted))].append(location)
    return Sample(files, len(kept), round(len(pages) * files / len(kept)), chosen)


def _some_files(
    settings: Settings, sources: tuple[str, ...], size: int, chance: random.Random
) -> tuple[int, list[str]]:
    """How many documents there are, and `size` of them, each as likely as any other."""
    kept: list[str] = []
    seen = 0
    for found in walk(sources, Tree(settings), is_output=lambda *_: False):
        if found.skip_reason is None and found.error is None:
            seen += 1
            if len(kept) < size:
                kept.append(found.location)
            elif (place := chance.randrange(seen)) < size:
                kept[place] = found.location
    return seen, kept


def count(parent: Parent, settings: Settings) -> NoReturn:
    from pagemill.documents.limits import check_bytes
    from pagemill.documents.reader import count_pages

    def pages_of(location: str, password: str | None) -> int:
        taken = snapshot(location, None, settings, lambda: parent.send(Progress()), check_bytes)
        return count_pages(taken.path, password)

    answer_calls(parent, lambda call: pages_of(*call))
