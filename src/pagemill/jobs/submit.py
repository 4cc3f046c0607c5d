"""Accept a job. It is durable once `submit` returns; a coordinator then walks its sources."""

import json
import os
import stat
from pathlib import Path

from pagemill.errors import UsageError
from pagemill.request import MANIFEST_NAME, AcceptedRequest, JobRequest
from pagemill.store import jobs
from pagemill.store.database import Store


def submit(store: Store, request: JobRequest) -> str:
    return jobs.create(store, checked(request))


def checked(request: JobRequest) -> AcceptedRequest:
    """The request with absolute paths, after the checks that need no more than a glance at the disk."""
    sources = tuple(dict.fromkeys(map(_check_source, request.sources)))
    output = None if request.output is None else check_output(request.output)
    return AcceptedRequest.model_validate(dict(request) | {"sources": sources, "output": output})


def _absolute(location: str) -> Path:
    # The last part stays as it is, since a link's own name is what its outputs are called.
    path = Path(location).absolute()
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _check_source(source: str) -> str:
    try:
        mode = os.stat(source).st_mode
    except OSError as error:
        raise UsageError(f"Cannot read the source {source}: {error.strerror}.") from None
    if not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)):
        raise UsageError(f"The source {source} is neither a file nor a folder. Save it to a file first.")
    return str(_absolute(source))


def check_output(output: str) -> str:
    """The absolute path of a folder that exists or can be created, and that pagemill may write to."""
    try:
        folder = Path(output).resolve()
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        if not nearest.is_dir():
            raise UsageError(f"The output must be a folder, but {nearest} is a file.")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise UsageError(f"Cannot write to the output folder {nearest}: permission denied.")
        if _is_foreign(folder / MANIFEST_NAME):
            raise UsageError(f"{folder / MANIFEST_NAME} was not written by pagemill. Choose another folder.")
    except (OSError, RuntimeError) as error:
        raise UsageError(f"Cannot use the output folder {output}: {error}") from None
    return str(folder)


def _is_foreign(manifest: Path) -> bool:
    if not manifest.exists():
        return False
    with manifest.open("rb") as file:
        line = file.readline()
    try:
        return not {"schema", "location", "outputs"} <= json.loads(line).keys()
    except (ValueError, AttributeError):
        # Ours if empty, or cut short by a crash.
        return not (line.startswith(b'{"schema"') or b'{"schema"'.startswith(line))
