"""What is directly in a folder."""

import os
import stat
from dataclasses import dataclass

from pagemill.settings import Settings
from pagemill.storage import s3
from pagemill.storage.locations import Stamp, base_name, is_url


@dataclass(frozen=True, slots=True)
class FolderEntry:
    """Only listings of S3 come with a `stamp`."""

    name: str
    location: str
    is_folder: bool
    stamp: Stamp | None = None


def is_folder(location: str, settings: Settings) -> bool:
    """Raises OSError if there is nothing."""
    if is_url(location):
        return s3.connect(settings).is_folder(location)
    return stat.S_ISDIR(os.stat(location).st_mode)


def list_folder(folder: str, settings: Settings) -> list[FolderEntry]:
    """Sorted by name."""
    if is_url(folder):
        listed = map(_remote_child, s3.connect(settings).children(folder))
        # A console marks a folder with an empty object whose key ends in a slash.
        children = [child for child in listed if child.name or child.is_folder]
    else:
        with os.scandir(folder) as entries:
            children = list(map(_local_child, entries))
    return sorted(children, key=lambda child: child.name)


def _remote_child(found: s3.Object | str) -> FolderEntry:
    if isinstance(found, str):
        return FolderEntry(base_name(found), found, True)
    return FolderEntry(base_name(found.url), found.url, False, stamp=found.stamp)


def _local_child(entry: os.DirEntry[str]) -> FolderEntry:
    try:
        return FolderEntry(entry.name, entry.path, entry.is_dir())
    except OSError:
        # Such as a loop of links. Whoever opens it learns more.
        return FolderEntry(entry.name, entry.path, False)
