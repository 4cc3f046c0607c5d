"""Keep a remote producer's job under its roots, and out of pagemill's own state."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath

from pagemill.errors import UsageError
from pagemill.settings import Settings
from pagemill.storage.locations import is_url, is_within, join, relative_to, resolve, tidy

Roots = Sequence[str] | None

_UPLOAD_ID = re.compile(r"[A-Za-z0-9_-]+")


class NotAllowedError(UsageError):
    """A location lies outside what its producer may name."""

    code = "not_allowed"


def confine(location: str, roots: Roots, settings: Settings) -> str:
    """The resolved location, which is the one to open. An operator's, with `roots` None, stays as it is."""
    return location if roots is None else AllowedRoots(roots, settings).admit(location)


class AllowedRoots:
    """`confine` for many locations, with the roots resolved once."""

    def __init__(self, roots: Sequence[str], settings: Settings) -> None:
        self._roots = [resolve(root) for root in roots]
        self._drives = {PurePath(root).drive.lower() for root in (*roots, *self._roots)}
        uploads = _uploads(settings)
        self._own_uploads = [r for r in self._roots if _UPLOAD_ID.fullmatch(relative_to(r, uploads) or "")]
        self._state = state_locations(settings)

    def admit(self, location: str, resolve: Callable[[str], str] = resolve) -> str:
        if not self._roots:
            raise NotAllowedError(
                "No ALLOWED_ROOTS are set, so paths and URLs are refused. Upload the files."
            )
        try:
            location = tidy(location)
        except UsageError as error:
            raise NotAllowedError(str(error)) from None
        refusal = _refusal(location)
        # Before resolving, since Windows would log in to whichever host a UNC path names.
        path = PurePath(location)
        if not is_url(location) and not (path.is_absolute() and path.drive.lower() in self._drives):
            raise refusal
        try:
            real = resolve(location)
            # At a loop of links, resolving stops and leaves the rest of the path as it is.
            settled = resolve(real) == real
        except (OSError, ValueError):
            raise refusal from None
        if not settled or not self.allows(real):
            raise refusal
        return real

    def allows(self, real: str) -> bool:
        """For a location that is resolved."""
        if not any(is_within(real, root) for root in self._roots):
            return False
        if any(is_within(real, folder) for folder in self._own_uploads):
            return True
        # Without regard to case, as the disks of macOS have none and resolving keeps the spelling.
        return not any(is_within(real.casefold(), state.casefold()) for state in self._state)


def _refusal(location: str) -> NotAllowedError:
    """The same words whatever is there, so that a refusal tells nothing of other files."""
    return NotAllowedError(
        f"{location} is not under ALLOWED_ROOTS. "
        "Name an absolute path or URL on the server that is. Sources can also be uploaded."
    )


def upload_folder(settings: Settings, upload_id: str) -> str:
    if not _UPLOAD_ID.fullmatch(upload_id):
        raise ValueError(f"{upload_id!r} is not an upload's id")
    return join(_uploads(settings), upload_id)


def cache_folder(settings: Settings) -> Path:
    return settings.source_cache_dir or settings.home / "sources"


def state_locations(settings: Settings) -> list[str]:
    """Resolved."""
    state = [settings.home, cache_folder(settings), settings.cache_dir, settings.model_dir]
    database = settings.database_url.get_secret_value() if settings.database_url else ""
    if database.startswith("sqlite"):
        file = database.partition(":///")[2].partition("?")[0]
        state += [Path(file + suffix) for suffix in ("", "-wal", "-shm", "-journal")]
    return [_uploads(settings), *(os.path.realpath(path) for path in state if path)]


def is_upload(location: str, settings: Settings) -> bool:
    return is_within(location, _uploads(settings))


def _uploads(settings: Settings) -> str:
    return resolve(join(tidy(settings.storage_url or str(settings.home)), "uploads"))
