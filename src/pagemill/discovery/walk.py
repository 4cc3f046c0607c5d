"""List the files under a job's sources, tell which are documents, and give each of those its name."""

import errno
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import replace

from pagemill.db.documents import Found
from pagemill.db.scratch import ScratchMap
from pagemill.discovery.grouping import Grouping, archive_documents, is_archive
from pagemill.discovery.tree import Tree, TreeFile, unreadable
from pagemill.documents.sniff import HEAD_BYTES, skip_reason
from pagemill.output_names import fold, unused_names
from pagemill.settings import Settings
from pagemill.storage.files import read_head
from pagemill.storage.listing import is_folder
from pagemill.storage.locations import base_name, is_archive_name, is_url

# Recognises pagemill's own files, as `Manifest.is_ours` does.
IsOutput = Callable[[str, float], bool]


def walk(
    sources: Iterable[str], tree: Tree, is_output: IsOutput, *, volumes: bool = False
) -> Iterator[Found]:
    """Yield every file that is not part of a volume, also those that are skipped, and every volume."""
    return named(file for source in sources for file in _walk_source(source, tree, is_output, volumes))


def named(files: Iterable[Found]) -> Iterator[Found]:
    """Each file once. Of those that would share an output name, the first gets it."""
    with closing(ScratchMap()) as seen:
        for file in files:
            if seen.get(f"location:{file.location}") is not None:
                continue
            seen[f"location:{file.location}"] = ""
            if file.skip_reason is None:
                name = next(unused_names(file.naming_path, lambda n: seen.get(f"name:{fold(n)}") is not None))
                seen[f"name:{fold(name)}"] = ""
                file = replace(file, output_name=name)
            yield file


def ignore_reason(location: str, settings: Settings, *, volumes: bool = False) -> str | None:
    """Why a file met in a folder is no document. Raises OSError."""
    name = base_name(location)
    if not is_url(location):
        if not stat.S_ISREG(os.stat(location).st_mode):
            return "not a regular file"
    elif skip_reason(name, b"") is None:
        # Named like a scan, so it is to be read whatever it holds, and a request is saved.
        return None
    why = skip_reason(name, read_head(location, HEAD_BYTES, settings))
    if why and is_archive_name(name) and not name.startswith("._"):
        return None if volumes else "ZIP file; --volumes reads it"
    return why


def _walk_source(source: str, tree: Tree, is_output: IsOutput, volumes: bool) -> Iterator[Found]:
    name = base_name(source)
    if refused := tree.refusal(source, name):
        yield refused
        return
    try:
        folder = tree.persist(source, is_folder)
    except OSError as error:
        yield unreadable(source, name, error)
        return
    if not folder:
        # A file that was named is meant to be read, whatever it looks like.
        yield from _unpacked(Found(source, name, ""), tree)
        return
    files = (
        file if isinstance(file, Found) else examine(file, tree.settings, volumes=volumes)
        for file in tree.files(source)
        if isinstance(file, Found) or not is_output(file.real, file.seen_at)
    )
    for file in Grouping(name, tree.settings).documents(files) if volumes else files:
        yield from _unpacked(file, tree) if volumes else (file,)


def _unpacked(file: Found, tree: Tree) -> Iterable[Found]:
    """The file or, for a ZIP file, what it holds."""
    if not is_archive(file):
        return (file,)
    try:
        return tree.persist(file.location, lambda _, settings: archive_documents(file, settings))
    except OSError as error:
        return (unreadable(file.location, file.path, error),)


def examine(file: TreeFile, settings: Settings, *, volumes: bool = False) -> Found:
    """The file as a document, or with the reason why it is none."""
    try:
        reason = ignore_reason(file.location, settings, volumes=volumes)
    except OSError as error:
        if error.errno == errno.ELOOP:
            reason = "link that leads back to itself"
        elif error.errno == errno.ENOENT and os.path.islink(file.location):
            reason = skip_reason(base_name(file.location), b"") and "broken link"
            if reason is None:
                return unreadable(file.location, file.path, error)
        else:
            # It may be a scan. Inspection waits for it, and says so if it stays unreadable.
            reason = None
    return Found(file.location, file.path, "", skip_reason=reason)
