"""What a watched folder holds, less what its entry's globs leave out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from wcmatch import glob
from wcmatch._wcparse import PatternLimitException

from pagemill.db.documents import Found
from pagemill.discovery.grouping import is_paperwork
from pagemill.discovery.tree import Tree, TreeFile
from pagemill.discovery.walk import examine
from pagemill.errors import UsageError
from pagemill.settings import Settings
from pagemill.settings.ingest import IngestEntry
from pagemill.storage.checks import reason
from pagemill.storage.files import stamp
from pagemill.storage.locations import Stamp, join, resolve

_GLOBS = glob.GLOBSTAR | glob.MATCHBASE | glob.BRACE | glob.IGNORECASE | glob.DOTGLOB | glob.FORCEUNIX
_MAX_GLOBS = 1000
# What copying programs call a file until it is whole, and where file servers keep previews and waste.
_PASSING = (".part", ".partial", ".filepart", ".crdownload", ".download", ".tmp", "~")
_HOUSEKEEPING = ("@eadir", "#recycle", "#snapshot", "$recycle.bin", "system volume information", "lost+found")
# For folders and broken links.
_NO_STAMP = Stamp(0, 0)


@dataclass(frozen=True, slots=True)
class ListedFile:
    """A file, or a folder that is not entered.

    `skip_reason` is set if it is not to be opened. `may_be_temporary` says that it is named like a copy in
    progress, which is no news until it has stayed.
    """

    file: TreeFile | Found
    stamp: Stamp
    skip_reason: str | None = None
    may_be_temporary: bool = False


def listed_files(
    entry: IngestEntry, settings: Settings, complain: Callable[[str], None], check_stop: Callable[[], None]
) -> Iterator[ListedFile]:
    """`complain` is told of what cannot be looked at. Raises OSError if the source is away."""
    top = resolve(entry.source)
    included = _matcher(entry.include, default=True)
    excluded = _matcher(entry.exclude, default=False)
    ours = {resolve(place) for place in (entry.output, entry.move_to) if place}
    volumes = entry.request(settings.profile).volumes
    hidden_folders: list[Found] = []

    def give_up(location: str, error: OSError, seconds: float) -> bool:
        if location == top:
            raise _SourceAwayError(error)
        return False

    def enter(path: str, real: str) -> bool:
        check_stop()
        if real in ours or excluded(f"{path}/"):
            return False
        if is_hidden := _name(path).startswith(".") or _name(path) in _HOUSEKEEPING:
            hidden_folders.append(Found(join(top, path), path, ""))
        return not is_hidden

    try:
        for file in Tree(settings, None, give_up, enter).files(top):
            check_stop()
            if excluded(file.path):
                continue
            by_name = _reason_in_name(file.path)
            if isinstance(file, Found):
                if file.skip_reason:
                    yield ListedFile(file, _NO_STAMP, file.skip_reason)
                elif file.error and not by_name and _name(file.path) not in _HOUSEKEEPING:
                    complain(file.error)
            elif included(file.path) or (volumes and is_paperwork(file.path)):
                try:
                    yield ListedFile(
                        file, file.stamp or stamp(file.location, settings), by_name, bool(by_name)
                    )
                except OSError as error:
                    if why := by_name or examine(file, settings).skip_reason:
                        yield ListedFile(file, _NO_STAMP, why, bool(by_name))
                    else:
                        complain(f"cannot read {file.location}: {reason(error)}")
    except _SourceAwayError as away:
        raise away.args[0] from None
    for folder in hidden_folders:
        yield ListedFile(folder, _NO_STAMP, "hidden or system folder", may_be_temporary=True)


class _SourceAwayError(Exception):
    """Carries an OSError past the tree, which would take it for one folder's trouble."""


def _name(path: str) -> str:
    return path.rpartition("/")[2].lower()


def _reason_in_name(path: str) -> str | None:
    name = _name(path)
    if name.startswith("~$") or name.endswith(_PASSING):
        return "temporary file"
    return "hidden file" if name.startswith(".") else None


def _matcher(patterns: tuple[str, ...], *, default: bool) -> Callable[[str], bool]:
    if not patterns:
        return lambda path: default
    try:
        return glob.compile(patterns, flags=_GLOBS, limit=_MAX_GLOBS).match
    except PatternLimitException:
        raise UsageError(f"include and exclude may each expand to at most {_MAX_GLOBS:,} patterns") from None
