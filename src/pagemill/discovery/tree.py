"""Go through a folder tree, on a disk or in S3, one folder at a time and always in the same order."""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from pagemill.db.documents import Found
from pagemill.request import MAX_DEPTH
from pagemill.settings import Settings
from pagemill.storage.confinement import AllowedRoots, NotAllowedError, Roots, state_locations
from pagemill.storage.listing import FolderEntry, list_folder
from pagemill.storage.locations import (
    DRAFT_PREFIX,
    Stamp,
    base_name,
    is_url,
    is_within,
    resolve,
    resolve_child,
)

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class TreeFile:
    """`path` is relative to the tree. `real` has its folder's links resolved. `seen_at` is monotonic time."""

    location: str
    path: str
    real: str
    seen_at: float
    stamp: Stamp | None


@dataclass(frozen=True)
class _Folder:
    location: str
    prefix: str
    # Resolved, and ending with the folder itself.
    ancestors: tuple[str, ...]


class Tree:
    """`wait` is asked before an unreadable folder is tried again, with the error and the seconds spent so
    far, and says whether to do so. `enter` is asked of each subfolder, by relative and resolved path."""

    def __init__(
        self,
        settings: Settings,
        roots: Roots = None,
        wait: Callable[[str, OSError, float], bool] = lambda location, error, seconds: False,
        enter: Callable[[str, str], bool] = lambda path, real: True,
    ) -> None:
        self.settings = settings
        self._allowed = None if roots is None else AllowedRoots(roots, settings)
        self._state = state_locations(settings)
        self._wait = wait
        self._enter = enter

    def files(self, top: str) -> Iterator[TreeFile | Found]:
        """The files, and a `Found` that gives the reason for whatever is not to be opened."""
        # An explicit stack, as a tree may be deeper than Python's recursion.
        stack = [_Folder(top, "", (resolve(top),))]
        while stack:
            folder = stack.pop()
            try:
                children = self.persist(folder.location, list_folder)
            except OSError as error:
                yield unreadable(folder.location, folder.prefix.rstrip("/") or base_name(top), error)
                continue
            seen_at = time.monotonic()
            inside = folder.ancestors[-1] + "/" if is_url(top) else os.path.join(folder.ancestors[-1], "")
            below = []
            for child in children:
                path = folder.prefix + child.name
                if child.name.startswith(DRAFT_PREFIX):
                    continue
                plain = inside + child.name
                # Where a file's own link leads matters only to the allowed.
                real = (
                    resolve_child(folder.ancestors[-1], child.name)
                    if child.is_folder or self._allowed
                    else plain
                )
                if child.name in (".", ".."):
                    message = f"The key {child.location} has a part {child.name}. Rename it."
                    yield Found.failed(child.location, path, "not_allowed", message)
                elif refused := self._child_refusal(child, path, real if real == plain else None):
                    yield refused
                elif not child.is_folder:
                    yield TreeFile(child.location, path, plain, seen_at, child.stamp)
                elif isinstance(
                    step := self._step_down(folder, child, path, real, is_link=real != plain), Found
                ):
                    yield step
                elif self._enter(path, step.ancestors[-1]):
                    below.append(step)
            stack += reversed(below)

    def refusal(self, location: str, path: str) -> Found | None:
        try:
            if self._allowed:
                self._allowed.admit(location)
        except NotAllowedError as error:
            return Found.failed(location, path, error.code, str(error))
        return None

    def persist(self, location: str, action: Callable[[str, Settings], T]) -> T:
        began = time.monotonic()
        while True:
            try:
                return action(location, self.settings)
            except OSError as error:
                if not self._wait(location, error, time.monotonic() - began):
                    raise

    def _child_refusal(self, child: FolderEntry, path: str, real: str | None) -> Found | None:
        """`real` is None for a link. Only links are resolved from the top, which is slow in a deep tree."""
        if self._allowed is None or (real and not is_url(real) and self._allowed.allows(real)):
            return None
        return self.refusal(child.location, path)

    def _step_down(
        self, folder: _Folder, child: FolderEntry, path: str, real: str, is_link: bool
    ) -> _Folder | Found:
        if real in self._state:
            return Found(child.location, path, "", skip_reason="pagemill's own state")
        if is_link and any(is_within(ancestor, real) for ancestor in folder.ancestors):
            return Found(child.location, path, "", skip_reason="link to a folder above it")
        if len(folder.ancestors) > MAX_DEPTH:
            message = f"The folder lies over {MAX_DEPTH} levels below its source. Move it higher up."
            return Found.failed(child.location, path, "too_large", message)
        # A key like a//b.tif has a folder without a name.
        return _Folder(child.location, f"{path}/" if child.name else path, (*folder.ancestors, real))


def unreadable(location: str, path: str, error: OSError) -> Found:
    message = f"cannot open {location}: {error.strerror or error}"
    return Found.failed(location, path, "source_unreadable", message)
