"""Download pinned files with the Hugging Face hub's client, which retries and resumes."""

import hashlib
import logging
import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from filelock import FileLock
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError, RevisionNotFoundError

from pagemill.engine.types import Reason
from pagemill.profiles import ModelSpec, PinnedFile

log = logging.getLogger(__name__)
# The client's own handler would print each warning again, unmasked and whatever the log format.
logging.getLogger("huggingface_hub").handlers.clear()

Pin = tuple[ModelSpec, PinnedFile]


class DownloadError(Exception):
    def __init__(self, message: str, reason: Reason = "models_unavailable") -> None:
        super().__init__(message)
        self.reason = reason


def download(wanted: list[Pin], folder: Path, needed: Callable[[ModelSpec, PinnedFile], bool]) -> None:
    """Fetch the files that are still `needed` once the folder's lock is held."""
    folder.mkdir(parents=True, exist_ok=True)
    log.info("Downloading models (%.1f MB) to %s", sum(file.size for _, file in wanted) / 1e6, folder)
    with FileLock(folder / ".download.lock"):
        for model, file in wanted:
            if needed(model, file):
                download_file(model.repository, model.revision, file, folder / model.name)


def download_file(repository: str, revision: str, file: PinnedFile, folder: Path) -> None:
    """Put one file into `folder`, but only if it matches its pinned SHA-256. One caller at a time."""
    staging = folder / ".download"
    try:
        path = _from_hub(repository, revision, file.name, staging)
        with path.open("r+b") as stream:
            if hashlib.file_digest(stream, "sha256").hexdigest() != file.sha256:
                message = f"what the hub sent for {repository}/{file.name} has another SHA-256"
                raise DownloadError(message, "artifact_hash_mismatch")
            os.fsync(stream.fileno())
        path.replace(folder / file.name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def download_unpinned(repository: str, revision: str, name: str, folder: Path) -> None:
    """Put a file that has no pin into `folder`, as that revision has it."""
    _from_hub(repository, revision, name, folder, is_pinned=False)


def _from_hub(repository: str, revision: str, name: str, staging: Path, *, is_pinned: bool = True) -> Path:
    # Not the user's hub cache, from which a damaged copy would come back every time.
    fetch = partial(hf_hub_download, repository, name, local_dir=staging, cache_dir=staging)
    try:
        try:
            return Path(fetch(revision=revision))
        except RevisionNotFoundError:
            if not is_pinned:
                raise
            # The repository's history was rewritten. The file must still match its pinned SHA-256.
            return Path(fetch(revision="main"))
    except Exception as error:  # Which HTTP library raises depends on the version of the client.
        cause = error.__cause__ if isinstance(error, LocalEntryNotFoundError) and error.__cause__ else error
        if isinstance(cause, HfHubHTTPError):
            raise DownloadError(f"the hub answered {cause.response.status_code} for {repository}") from error
        detail = str(cause).partition("\n")[0]
        raise DownloadError(f"the download failed ({type(cause).__name__}: {detail})") from error
