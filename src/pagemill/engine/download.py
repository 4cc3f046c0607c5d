"""Fetch pinned files from the Hugging Face hub, or from the mirror that HF_ENDPOINT names."""

import contextlib
import hashlib
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from pathlib import Path

from filelock import FileLock
from huggingface_hub import get_session, hf_hub_url
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

from pagemill.engine.types import Reason
from pagemill.profiles import Model, PinnedFile

# A download has stalled when less than _STALL_BYTES arrive in this time.
STALL_SECONDS = 20.0
_STALL_BYTES = 16384

Pin = tuple[Model, PinnedFile]


class DownloadError(Exception):
    def __init__(self, message: str, reason: Reason = "models_unavailable") -> None:
        super().__init__(message)
        self.reason = reason


def download(wanted: list[Pin], folder: Path, needed: Callable[[Model, PinnedFile], bool]) -> None:
    """Fetch the files that are still `needed` once the folder's lock is held.

    The work runs in a thread that can be abandoned, since no socket timeout covers a name lookup or a
    trickle. Progress is read from the disk, so waiting for another process's download counts too.
    """
    folder.mkdir(parents=True, exist_ok=True)
    outcome: Future[None] = Future()
    abandoned = threading.Event()

    def work() -> None:
        try:
            with FileLock(folder / ".download.lock"):
                for model, file in wanted:
                    if not abandoned.is_set() and needed(model, file):
                        _fetch(model, file, folder / model.name / file.name, abandoned)
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, name="download", daemon=True).start()
    try:
        _watch(outcome, wanted, folder)
        outcome.result()
    except (DownloadError, OSError):
        raise
    except Exception as error:  # Which HTTP library raises depends on the version of the hub's client.
        raise DownloadError(f"the hub cannot be reached ({type(error).__name__}: {error})") from error
    finally:
        abandoned.set()


def _watch(outcome: Future[None], wanted: list[Pin], folder: Path) -> None:
    columns = "{task.description}", BarColumn(), DownloadColumn(), TransferSpeedColumn()
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("Downloading models", total=sum(file.size for _, file in wanted))
        mark, marked_at = 0, time.monotonic()
        while True:
            finished = wait([outcome], timeout=0.1).done
            size = sum(_size_so_far(folder / model.name / file.name) for model, file in wanted)
            bar.update(task, completed=size)
            if finished:
                return
            if abs(size - mark) >= _STALL_BYTES:
                mark, marked_at = size, time.monotonic()
            elif time.monotonic() - marked_at > STALL_SECONDS:
                raise DownloadError(f"the hub has sent next to nothing for {STALL_SECONDS:.0f} s")


def _size_so_far(target: Path) -> int:
    for path in (_partial(target), target):
        with contextlib.suppress(OSError):
            return path.stat().st_size
    return 0


def _partial(target: Path) -> Path:
    return target.with_name(f"{target.name}.partial")


def _fetch(model: Model, file: PinnedFile, target: Path, abandoned: threading.Event) -> None:
    # A repository whose history was rewritten has lost the revision. The hash still binds.
    for revision in (model.revision, "main"):
        url = hf_hub_url(model.repository, file.name, revision=revision)
        with get_session().stream("GET", url, timeout=STALL_SECONDS, follow_redirects=True) as response:
            if response.status_code == 404:
                continue
            if response.status_code != 200:
                raise DownloadError(f"the hub answered {response.status_code} for {model.repository}")
            target.parent.mkdir(exist_ok=True)
            digest, partial = hashlib.sha256(), _partial(target)
            try:
                with partial.open("wb") as stream:
                    for chunk in response.iter_bytes():
                        if abandoned.is_set() or stream.tell() > file.size:
                            break
                        digest.update(chunk)
                        stream.write(chunk)
                    stream.flush()
                    os.fsync(stream.fileno())
                if digest.hexdigest() != file.sha256:
                    message = f"what the hub sent for {model.repository}/{file.name} has another SHA-256"
                    raise DownloadError(message, "artifact_hash_mismatch")
                os.replace(partial, target)
            finally:
                partial.unlink(missing_ok=True)
            return
    raise DownloadError(f"the hub has no {model.repository}/{file.name}")
