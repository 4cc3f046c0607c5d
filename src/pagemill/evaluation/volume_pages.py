"""Truth for a volume is named after its images. The manifest says which page each of those is."""

import json
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pagemill.output_names import fold
from pagemill.request import MANIFEST_NAME


def volume_pages(out: Path) -> dict[str, tuple[str, int]]:
    """The key of a volume's outputs and a page's number, by each name that means that page alone."""
    meanings: dict[str, set[tuple[str, int]]] = defaultdict(set)
    with suppress(OSError), (out / MANIFEST_NAME).open("rb") as manifest:
        for line in (line for line in manifest if b'"members"' in line):
            with suppress(ValueError, TypeError, KeyError):
                for name, page in _names(line):
                    meanings[fold(name)].add(page)
    return {name: next(iter(pages)) for name, pages in meanings.items() if len(pages) == 1}


def _names(line: bytes) -> Iterator[tuple[str, tuple[str, int]]]:
    """The truth may be in a folder like the volume's, or be that folder."""
    entry = json.loads(line)
    for member in entry["members"]:
        if member["pages"] == 1:
            stem = posixpath.splitext(posixpath.basename(member["name"]))[0]
            page = fold(entry["name"]), member["first_page"]
            for name in (f"{entry['path']}/{stem}", f"{entry['name']}/{stem}", stem):
                yield name, page
