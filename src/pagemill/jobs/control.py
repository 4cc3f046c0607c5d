"""Deleting a job. The other controls are single transactions, in `store.control`."""

import logging
import threading

from pagemill import storage
from pagemill.db import control, uploads
from pagemill.db.database import Store
from pagemill.errors import PagemillError
from pagemill.settings import Settings

log = logging.getLogger(__name__)


def delete(store: Store, settings: Settings, job_id: str, *, discard_corrections: bool = False) -> None:
    """Remove what pagemill holds of a job; its outputs stay. If this is cut short, a coordinator goes on."""
    control.mark_deleted(store, job_id, discard_corrections=discard_corrections)
    purge(store, settings, job_id, threading.Event())


def purge(store: Store, settings: Settings, job_id: str, stop: threading.Event) -> None:
    # First, so that the files are swept up even if this is cut short.
    uploads.release_job(store, job_id)
    # The pause lets other writers in: SQLite has one lock and no queue for it.
    while control.purge_some(store, job_id) and not stop.wait(0.02):
        pass
    sweep_uploads(store, settings)


def sweep_uploads(store: Store, settings: Settings) -> None:
    """Remove the uploads of deleted jobs, and of submissions that were refused or died."""
    for upload in uploads.abandoned(store):
        try:
            storage.remove_tree(upload.folder, settings)
        except (OSError, PagemillError) as error:
            log.warning("Cannot remove the upload %s, and will try again: %s", upload.folder, error)
            return
        uploads.forget(store, upload.id)
