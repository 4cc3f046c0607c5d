"""The checks of a job's locations that need no more than a glance at the storage."""

import json
import os
import stat
from collections.abc import Callable
from pathlib import Path

from pagemill.errors import UsageError, shorten
from pagemill.request import MANIFEST_NAME, path_problem
from pagemill.settings import Settings
from pagemill.storage import s3
from pagemill.storage.files import exists, read_head
from pagemill.storage.locations import is_url, join, resolve, tidy

_FIRST_LINE_BYTES = 1 << 16


def check_size(location: str) -> str:
    """The location, unless it is too long or too deep."""
    if problem := path_problem(location):
        # A URL is not quoted, as it may hold a password.
        raise UsageError(
            f"Cannot use {'the URL' if '://' in location else shorten(location, 100)}: {problem}."
        )
    return location


def check_source(location: str, settings: Settings, resolve: Callable[[str], str] = resolve) -> str:
    """The absolute location of a file or folder that is there."""
    source = tidy(check_size(location))
    try:
        if is_url(source):
            s3.connect(settings).is_folder(source)
            return source
        mode = os.stat(source).st_mode
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read the source {source}: {reason(error)}.") from None
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise UsageError(f"The source {source} is neither a file nor a folder. Save it to a file first.")
    path = Path(source).absolute()
    # The last part stays as it is, since a link's own name is what its outputs are called.
    return resolve(str(path)) if stat.S_ISDIR(mode) else os.path.join(resolve(str(path.parent)), path.name)


def check_output(location: str, settings: Settings) -> str:
    """The absolute location of a folder that exists or can be created, and that pagemill may write to."""
    folder = tidy(check_size(location))
    try:
        if is_url(folder):
            # A listing tells a missing bucket from a missing manifest.
            next(s3.connect(settings).children(folder, page_size=1), None)
        else:
            folder = _writable_folder(Path(folder).resolve())
        manifest = join(folder, MANIFEST_NAME)
        if exists(manifest, settings) and _is_foreign(manifest, settings):
            raise UsageError(f"{manifest} was not written by pagemill. Choose another folder.")
    except (OSError, RuntimeError, ValueError) as error:
        raise UsageError(f"Cannot use the output folder {folder}: {reason(error)}.") from None
    return folder


def reason(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error).rstrip(".")


def _writable_folder(folder: Path) -> str:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise UsageError(f"The output must be a folder, but {nearest} is a file.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise UsageError(f"Cannot write to the output folder {nearest}: permission denied.")
    return str(folder)


def _is_foreign(manifest: str, settings: Settings) -> bool:
    if not is_url(manifest) and (os.path.islink(manifest) or not os.path.isfile(manifest)):
        return True
    line = read_head(manifest, _FIRST_LINE_BYTES, settings).lstrip().partition(b"\n")[0]
    try:
        return not {"schema", "location", "outputs"} <= json.loads(line).keys()
    except (ValueError, AttributeError):
        # Ours if empty, very long, or cut short by a crash.
        return not (line.startswith(b'{"schema"') or b'{"schema"'.startswith(line))
