"""Deleting a job. The other controls are single transactions, in `store.control`."""

import threading

from pagemill.settings import Settings
from pagemill.store import control
from pagemill.store.database import Store


def delete(store: Store, settings: Settings, job_id: str) -> None:
    """Remove what pagemill holds of a job; its outputs stay. If this is cut short, a coordinator goes on."""
    control.mark_deleted(store, job_id)
    purge(store, settings, job_id, threading.Event())


def purge(store: Store, settings: Settings, job_id: str, stop: threading.Event) -> None:
    # The pause lets other writers in: SQLite has one lock and no queue for it.
    while control.purge_some(store, job_id) and not stop.wait(0.02):
        pass
