"""Volumes in a watched folder. Each is taken whole, when none of its files is still arriving."""

import posixpath
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from pagemill.db.documents import Found
from pagemill.discovery.grouping import Grouping, archive_documents, is_archive, is_paperwork
from pagemill.discovery.tree import TreeFile
from pagemill.discovery.walk import IsOutput, examine
from pagemill.discovery.watched_tree import ListedFile
from pagemill.documents.sniff import SYSTEM_FILE
from pagemill.settings import Settings
from pagemill.storage.checks import reason
from pagemill.storage.locations import base_name, member_location


def folder_of(seen: ListedFile) -> str:
    return posixpath.dirname(seen.file.path)


@dataclass
class Taken:
    """Documents for a job, and the locations of the files that they stand for."""

    documents: list[Found] = field(default_factory=list)
    covered: list[str] = field(default_factory=list)


class WatchedVolumes:
    """For one scan, which goes from the top folder down."""

    def __init__(
        self, source: str, settings: Settings, is_output: IsOutput, complain: Callable[[str], None]
    ) -> None:
        self._grouping = Grouping(base_name(source), settings)
        self._settings, self._is_output, self._complain = settings, is_output, complain
        self._arriving: set[str] = set()

    def take(self, listed: Sequence[ListedFile], ready: Sequence[Found], arriving: Collection[str]) -> Taken:
        """Of one folder. `ready` are its new files that are finished, and `arriving` the other new ones."""
        folder = folder_of(listed[0])
        self._arriving.update(arriving)
        if not ready:
            self._grouping.note(folder, (seen.file.path for seen in listed))
            return Taken()
        new = {file.location: file for file in ready}
        files = [self._examine(seen, new) for seen in listed if not self._is_ours(seen)]
        # Such a file may be a page under a temporary name.
        has_page_arriving = any(seen.may_be_temporary and seen.file.location in arriving for seen in listed)
        taken = Taken()
        for found in self._grouping.folder(folder, files):
            if found.delivery and not has_page_arriving:
                self._add_volume(taken, found, new)
            elif found.location in new:
                self._add_file(taken, new[found.location])
        return taken

    def _is_ours(self, seen: ListedFile) -> bool:
        return isinstance(seen.file, TreeFile) and self._is_output(seen.file.real, seen.file.seen_at)

    def _examine(self, seen: ListedFile, new: dict[str, Found]) -> Found:
        file = seen.file
        if isinstance(file, Found) or seen.skip_reason:
            is_litter = isinstance(file, TreeFile) and base_name(file.location).startswith(".")
            return Found(file.location, file.path, "", SYSTEM_FILE if is_litter else seen.skip_reason)
        return new.get(file.location) or examine(file, self._settings, volumes=True)

    def _add_volume(self, taken: Taken, volume: Found, new: Collection[str]) -> None:
        assert volume.delivery is not None
        images, sidecars, above = (
            [member_location(volume.location, name, is_archive=False) for name in names]
            for names in (volume.delivery.images, volume.delivery.sidecars, volume.delivery.above)
        )
        if self._arriving.isdisjoint((*images, *sidecars, *above)):
            taken.covered += (*images, *sidecars)
            # A new Thumbs.db is no reason to read a book again.
            if any(file in new for file in (*images, *filter(is_paperwork, sidecars))):
                taken.documents.append(volume)

    def _add_file(self, taken: Taken, file: Found) -> None:
        try:
            taken.documents += archive_documents(file, self._settings) if is_archive(file) else [file]
            taken.covered.append(file.location)
        except OSError as error:
            self._complain(f"cannot read {file.location}: {reason(error)}")
