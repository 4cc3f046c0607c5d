"""Which outputs in a folder are an input's own, and which name it may have there."""

import itertools
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pagemill import storage
from pagemill.db.documents import Document
from pagemill.export.formats import NUMBERED_ENDING
from pagemill.export.manifest.base import Manifest
from pagemill.export.manifest.index import Entry
from pagemill.output_names import fold, output_names, unused_names
from pagemill.request import MANIFEST_NAME
from pagemill.settings import Settings


def earlier_entry(manifest: Manifest, settings: Settings, document: Document) -> Entry | None:
    """This input's line from an earlier job, also if its archive has moved since."""
    if entry := manifest.entry(document.location):
        return entry
    if not document.fingerprint:
        return None
    content = document.path, document.fingerprint.sha256
    owners = manifest.index.owner_of_name(document.output_name), *manifest.index.copies(*content)
    for owner in filter(None, owners):
        # A manifest is only text in a folder, so what it says is no reason to call on a server.
        if storage.is_url(owner) > storage.is_url(document.location) or storage.exists(owner, settings):
            continue
        entry = manifest.entry(owner)
        if entry and (entry["path"], entry.get("sha256")) == content:
            return entry
    return None


@dataclass
class Placement:
    """Where an input's outputs go, and what is there now.

    `replaced` has the SHA-256 of pagemill's own files. `edited` has a free name for each that somebody has
    changed. `foreign` are listed outputs of the input's earlier name in whose place is now an original, and
    `left_edited` those of that name that somebody has changed. `surplus` are pagemill's own files for tables
    and figures that are no more. `set_aside` has a free name for each with figures or corrections that its
    successor lacks.
    """

    name: str
    replaced: dict[str, str] = field(default_factory=dict)
    edited: dict[str, str] = field(default_factory=dict)
    foreign: list[str] = field(default_factory=list)
    left_edited: list[str] = field(default_factory=list)
    surplus: list[str] = field(default_factory=list)
    set_aside: dict[str, str] = field(default_factory=dict)


def place_outputs(
    manifest: Manifest, document: Document, earlier: Entry | None, digests: dict[str, str]
) -> Placement:
    """The name that the input had before, or else the best one that is free. `digests` are by suffix."""
    index = manifest.index
    location = earlier["location"] if earlier else document.location

    def is_taken(name: str) -> bool:
        return index.owner_of_name(name) not in (None, location)

    def may_write(file: str) -> bool:
        if fold(file) == MANIFEST_NAME or index.owner_of_file(file) not in (None, location):
            return False
        return bool(index.hashes(file)) or not manifest.holds(file)

    # The manifest may have been edited, so its name counts only in the folder where this input belongs.
    before = (earlier and earlier["name"]) or ""
    kept = [before] if before and Path(before).parent == Path(document.output_name).parent else []
    # The names that are better than its own are those of other files of the job.
    rank = 1 if document.output_name == next(output_names(document.naming_path)) else 2
    foreign: list[str] = []
    left_edited: list[str] = []
    for name in itertools.chain(
        kept, [document.output_name], unused_names(document.naming_path, is_taken, rank)
    ):
        files = [name + suffix for suffix in digests]
        if is_taken(name) or set(files) & set(foreign) or not all(map(may_write, files)):
            continue
        placement = _examine(manifest, name, digests)
        if not placement.foreign:
            break
        foreign += placement.foreign
        left_edited += placement.edited
    placement.foreign, placement.left_edited = foreign, left_edited
    return placement


def find_surplus(
    manifest: Manifest,
    placement: Placement,
    earlier: Entry,
    formats: Collection[str],
    suffixes: Collection[str],
) -> None:
    """Note the numbered files of `formats` that an earlier export had, and that are not among `suffixes`."""
    name = placement.name
    paths = (output["path"] for output in earlier["outputs"] if output.get("format") in formats)
    endings = (path.removeprefix(name) for path in paths if path.startswith(name))
    surplus = {
        ending: "" for ending in endings if NUMBERED_ENDING.fullmatch(ending) and ending not in suffixes
    }
    found = _examine(manifest, name, surplus)
    placement.edited |= found.edited
    placement.foreign += found.foreign
    not_ours = {*found.edited, *found.foreign}
    placement.surplus = [name + ending for ending in surplus if name + ending not in not_ours]


def keep_figures(manifest: Manifest, placement: Placement, earlier: Entry, suffixes: Iterable[str]) -> None:
    """The outputs with `suffixes` lack figures. Those that they replace may hold the only copy of them."""
    whole = {output["path"] for output in earlier["outputs"] if not output.get("lacks_figures")}
    for suffix in suffixes:
        if (file := placement.name + suffix) in whole and file in placement.replaced:
            placement.set_aside[file] = marked_name(manifest, placement.name, "earlier", suffix)


def _examine(manifest: Manifest, name: str, digests: dict[str, str]) -> Placement:
    """A file is pagemill's only if its content is what the manifest says."""
    placement = Placement(name)
    for suffix, digest in digests.items():
        file = name + suffix
        if not (hashes := manifest.index.hashes(file)) or not manifest.holds(file):
            continue
        content = manifest.content(file)
        as_input = manifest.entry(manifest.location_of(file))
        if content is None or (as_input and as_input.get("sha256") == content.sha256):
            placement.foreign.append(file)
        elif content.sha256 in (*hashes, digest):
            placement.replaced[file] = content.sha256
        elif content.is_scan:
            placement.foreign.append(file)
        else:
            placement.edited[file] = marked_name(manifest, name, "edited", suffix)
    return placement


def marked_name(manifest: Manifest, name: str, word: str, suffix: str) -> str:
    marks = itertools.chain([word], (f"{word}-{number}" for number in itertools.count(2)))
    files = (f"{name}.{mark}{suffix}" for mark in marks)
    return next(f for f in files if not manifest.index.owner_of_file(f) and not manifest.holds(f))
