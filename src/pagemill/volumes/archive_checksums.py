"""The checksums that came with a ZIP file. Lists are tried by name, as its folder may hold many files."""

import posixpath
from collections.abc import Callable, Iterator

from pagemill.errors import IN_VOLUME
from pagemill.output_names import fold
from pagemill.storage.locations import base_name, is_archive_name, member_location, parent
from pagemill.volumes.checksums import ALGORITHMS, Checksum, parse_checksums

_SHARED = [name for kind in ALGORITHMS.values() for name in (f"manifest-{kind}.txt", f"{kind.upper()}SUMS")]


def archive_checksums(
    archive: str, path: str, read: Callable[[str], bytes | None]
) -> tuple[list[Checksum], list[str]]:
    """With warnings. `path` is the ZIP file's below its source. `read` gives None for an absent file."""

    def listed_in(file: str) -> list[Checksum] | None:
        content = read(member_location(parent(archive), file, is_archive=False))
        return None if content is None else parse_checksums(file, content)[0]

    name, found, warnings = base_name(archive), [], []
    stem = posixpath.splitext(name)[0]
    for file in (f"{start}.{kind}" for start in (name, stem) for kind in ALGORITHMS.values()):
        if (listed := listed_in(file)) is None:
            continue
        is_renamed = len(listed) == 1 and is_archive_name(listed[0].name)
        own = [
            item for item in listed if is_renamed or fold(base_name(item.name)) in (fold(name), fold(stem))
        ]
        found += own
        if not own:
            warnings.append(f"{IN_VOLUME}{file} has no checksum of {name} that pagemill can read.")
    for file, reference in _shared_lists([*path.split("/")[:-1], name]):
        listed = listed_in(file) or []
        found += (item for item in listed if fold(posixpath.normpath(item.name)) == fold(reference))
    return found, warnings


def _shared_lists(parts: list[str]) -> Iterator[tuple[str, str]]:
    """Each list that may lie in its folder or one above, and what that would call the ZIP file."""
    for steps in range(len(parts)):
        for name in _SHARED:
            yield "../" * steps + name, "/".join(parts[-steps - 1 :])
