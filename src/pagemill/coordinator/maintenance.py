"""Upkeep of the store: the search index, confidences, the history, retention and producers' leftovers."""

from functools import partial

from pagemill.coordinator.context import CoordinatorContext
from pagemill.db import confidences, control, history, outbox, submissions
from pagemill.db.search.indexer import BATCH, index_some
from pagemill.jobs.control import purge, sweep_uploads
from pagemill.processes.periodic import PeriodicTask

_WEEK = 7 * 86400


def tasks(context: CoordinatorContext) -> list[PeriodicTask]:
    steps = {"retention": _apply_retention, "statistics": _merge_history, "expiry": _expire_submissions}
    steps["confidences"] = _score_results
    if context.settings.search_index:
        steps["indexing"] = _index_results
    return [PeriodicTask(name, partial(step, context)) for name, step in steps.items()]


def _index_results(context: CoordinatorContext) -> float:
    """Pause between full batches, so that workers get SQLite's lock, and otherwise let a batch gather."""
    return 0.02 if index_some(context.store) == BATCH else 0.5


def _score_results(context: CoordinatorContext) -> float:
    return 0.05 if confidences.score_some(context.store) == confidences.BATCH else 300


def _merge_history(context: CoordinatorContext) -> float:
    """Pause between transactions, so that pages are committed meanwhile."""
    return 0.1 if history.merge_some(context.store) else 300


def _apply_retention(context: CoordinatorContext) -> float:
    store, settings = context.store, context.settings
    if settings.retention_days:
        control.mark_expired(store, settings.retention_days * 86400)
    while not context.stop.is_set() and (job_id := control.next_deleted(store)):
        purge(store, settings, job_id, context.stop)
    return 5


def _expire_submissions(context: CoordinatorContext) -> float:
    sweep_uploads(context.store, context.settings)
    submissions.expire_receipts(context.store, _WEEK)
    outbox.expire_events(context.store, _WEEK)
    return 60
