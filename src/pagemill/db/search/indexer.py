"""Keeping the index up with the stored results. Any number of processes may do so at once."""

import logging

from pagemill.db.codec import StoredPage
from pagemill.db.database import Store
from pagemill.db.search import index_writer
from pagemill.db.search.terms import index_entry

log = logging.getLogger(__name__)

# Pages in one transaction, for which SQLite's only write lock is held.
BATCH = 64
# What a search indexes before it answers, at about a millisecond a page.
_SMALL_REMAINDER = 2000


def index_some(store: Store, *, newest_first: bool = False) -> int:
    """Index one batch. Returns the number of its pages."""
    batch = index_writer.next_batch(store, BATCH, newest_first=newest_first)
    entries = {result_id: _entry(result_id, body) for result_id, body in batch.bodies.items()}
    index_writer.add(store, entries, batch)
    return len(entries)


def _entry(result_id: int, body: bytes) -> str:
    try:
        return index_entry(StoredPage(body).texts)
    except ValueError as error:
        # One damaged row must not keep every later page out of the index.
        log.warning("The stored result %d cannot be indexed: %s", result_id, error)
        return ""


def catch_up(store: Store) -> int:
    """Index a small remainder, or the newest part of a large one. Returns how many pages are left."""
    missing = index_writer.count_missing(store)
    large = missing > _SMALL_REMAINDER
    for _ in range(0, _SMALL_REMAINDER // 4 if large else missing, BATCH):
        missing -= index_some(store, newest_first=large)
    return max(missing, 0) if large else 0
