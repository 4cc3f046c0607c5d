"""List the files under a job's sources, one folder at a time and always in the same order."""

import errno
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from pagemill.documents.sniff import HEAD_BYTES, skip_reason
from pagemill.output_names import fold, output_names
from pagemill.store.documents import Found
from pagemill.store.scratch import ScratchMap

T = TypeVar("T")


@dataclass(frozen=True)
class WalkRules:
    """`is_output` recognises pagemill's own files. `wait` is asked before an unreadable folder is tried
    again, with the error and the seconds spent so far, and says whether to do so."""

    is_output: Callable[[Path], bool]
    wait: Callable[[Path, OSError, float], bool]


def walk(sources: tuple[str, ...], rules: WalkRules) -> Iterator[Found]:
    """Yield every file, litter included; of those that would share an output name, the first gets it."""
    with closing(ScratchMap()) as seen:
        for source in sources:
            for file in _walk_source(Path(source), rules):
                if seen.get(f"location:{file.location}") is not None:
                    continue
                seen[f"location:{file.location}"] = ""
                if file.skip_reason is None:
                    name = next(n for n in output_names(file.path) if seen.get(f"name:{fold(n)}") is None)
                    seen[f"name:{fold(name)}"] = ""
                    file = replace(file, output_name=name)
                yield file


def _walk_source(source: Path, rules: WalkRules) -> Iterator[Found]:
    try:
        is_folder = stat.S_ISDIR(_persist(source, os.stat, rules).st_mode)
    except OSError as error:
        yield _unreadable(source, source.name, error)
        return
    if not is_folder:
        # A file that was named is meant to be read, whatever it looks like.
        yield Found(str(source), source.name, "")
        return
    # An explicit stack, as a tree may be deeper than Python's recursion.
    stack: list[tuple[Path, str, tuple[Path, ...]]] = [(source, "", (source.resolve(),))]
    while stack:
        folder, prefix, ancestors = stack.pop()
        try:
            names = sorted(_persist(folder, os.listdir, rules))
        except OSError as error:
            yield _unreadable(folder, prefix.rstrip("/") or folder.name, error)
            continue
        below = []
        for name in names:
            path = folder / name
            if not os.path.isdir(path):
                if not rules.is_output(ancestors[-1] / name):
                    yield _examine(path, prefix + name)
                continue
            real = path.resolve()
            if any(ancestor.is_relative_to(real) for ancestor in ancestors):
                yield Found(str(path), prefix + name, "", skip_reason="link to a folder above it")
            else:
                below.append((path, f"{prefix}{name}/", (*ancestors, real)))
        stack += reversed(below)


def _examine(path: Path, relative: str) -> Found:
    reason: str | None
    try:
        if stat.S_ISREG(os.stat(path).st_mode):
            with path.open("rb", buffering=0) as file:
                reason = skip_reason(path.name, file.read(HEAD_BYTES))
        else:
            reason = "not a regular file"
    except OSError as error:
        if error.errno == errno.ELOOP:
            reason = "link that leads back to itself"
        elif error.errno == errno.ENOENT and os.path.islink(path):
            reason = skip_reason(path.name, b"") and "broken link"
            if reason is None:
                return _unreadable(path, relative, error)
        else:
            # It may be a scan. Inspection waits for it, and says so if it stays unreadable.
            reason = None
    return Found(str(path), relative, "", skip_reason=reason)


def _persist(path: Path, action: Callable[[Path], T], rules: WalkRules) -> T:
    began = time.monotonic()
    while True:
        try:
            return action(path)
        except OSError as error:
            if not rules.wait(path, error, time.monotonic() - began):
                raise


def _unreadable(path: Path, relative: str, error: OSError) -> Found:
    return Found(str(path), relative, "", error=f"source_unreadable: cannot open {path}: {error.strerror}")
