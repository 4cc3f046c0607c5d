"""Flower's record of tasks, completed from the store where a task's last event never came."""

import asyncio
import re
import time
from collections import defaultdict
from concurrent.futures import Executor
from contextlib import suppress
from typing import Any

from flower.events import EventsState

from pagemill.broker.task_outcome import EVENT_TYPES, TaskOutcome, TaskState
from pagemill.db import page_states
from pagemill.db.database import Store
from pagemill.db.page_states import PageState
from pagemill.errors import StoreUnavailableError

_OPEN = ("RECEIVED", "STARTED")
_FINAL: dict[str, TaskState] = {"done": "SUCCESS", "failed": "FAILURE"}
# A live worker's task that has been open for this long is compared with the store.
_OVERDUE_SECONDS = 10


class TaskStates(EventsState):  # type: ignore[misc]
    """Like Flower's own, it is used only in the thread of Flower's loop."""

    def __init__(
        self, store: Store, readers: Executor, inspected: dict[str, dict[str, Any]], **limits: int
    ) -> None:
        """`inspected` holds the workers' last answers to Flower's questions."""
        super().__init__(**limits)
        self._store = store
        self._readers = readers
        self._inspected = inspected
        self._offline: set[str] = set()
        # Tasks whose worker is gone, for as long as their page is still leased, each with that attempt.
        self._orphans: dict[str, int | None] = {}
        # Tasks that were ended here, each with the event that was counted for it.
        self._inferred: dict[str, str] = {}

    def event(self, event: dict[str, Any]) -> None:
        worker, uuid = event["hostname"], event.get("uuid")
        self._offline.discard(worker)
        if event["type"] == "worker-online":
            # It was replaced or has reconnected, perhaps too soon for its heartbeats to be missed.
            self._orphans |= {t.uuid: None for t in self._open_tasks() if t.worker.hostname == worker}
        elif event["type"] == "task-rejected":
            # Celery's record would ignore this event after `task-started`.
            summary = {
                "page": _page_id(self.tasks.data.get(uuid)),
                "outcome": "the worker takes no pages now",
            }
            event = event | {"type": EVENT_TYPES["RETRY"]} | TaskOutcome("RETRY", summary).event_fields()
        elif event["type"] == "task-received":
            # A message that was rejected comes again under the same id.
            event = event | {"result": None, "exception": None}
        if uuid is not None and event["type"] in EVENT_TYPES.values():
            # The worker was only slow, and its word replaces ours.
            self._orphans.pop(uuid, None)
            self._uncount(uuid)
            event = {"exception": None} | event
        super().event(event)

    async def reconcile(self) -> None:
        """End the tasks of workers that are gone, and those whose page no worker holds."""
        offline = {name for name, worker in self.workers.items() if not worker.alive}
        for name in offline - self._offline:
            self._set_offline(name)
        self._offline = offline
        self._orphans = {uuid: attempt for uuid, attempt in self._orphans.items() if uuid in self.tasks.data}
        self._inferred = {uuid: kind for uuid, kind in self._inferred.items() if uuid in self.tasks.data}
        open_tasks = self._open_tasks()
        self._orphans |= {task.uuid: None for task in open_tasks if not task.worker.alive}
        overdue = {t.uuid for t in open_tasks if t.local_received < time.time() - _OVERDUE_SECONDS}
        if not (doubtful := [self.tasks.data[uuid] for uuid in overdue.union(self._orphans)]):
            return
        pages = None
        with suppress(StoreUnavailableError):
            ids = set(map(_page_id, doubtful))
            pages = await asyncio.wrap_future(self._readers.submit(page_states.look_up, self._store, ids))
        self._settle(doubtful, pages)

    def _settle(self, doubtful: list[Any], pages: dict[int, PageState] | None) -> None:
        """`pages` is None while the store is away. Events may have come while it was asked."""
        by_page = defaultdict(list)
        for task in self.tasks.data.values():
            by_page[task.args].append(task)
        for task in doubtful:
            page = (pages or {}).get(_page_id(task))
            if page is not None and task.uuid in self._orphans:
                if self._orphans[task.uuid] not in (None, page.attempt):
                    # Another worker has claimed the page, though its events may not have come yet.
                    del self._orphans[task.uuid]
                    continue
                self._orphans[task.uuid] = page.attempt
            is_leased = pages is None or (page is not None and page.state == "running")
            if task.uuid in self._orphans or (task.state in _OPEN and not is_leased):
                others = {other.state for other in by_page[task.args] if other is not task}
                self._end(task, _outcome(_page_id(task), page, others))
            if not is_leased:
                self._orphans.pop(task.uuid, None)

    def _end(self, task: Any, outcome: TaskOutcome) -> None:
        if task.uuid not in self.tasks.data:
            return
        fields = {"exception": None} | outcome.event_fields()
        if task.state == outcome.state:
            vars(task).update(fields)
            self.search_engine.upsert(task)
            return
        self._uncount(task.uuid)
        kind = self._inferred[task.uuid] = EVENT_TYPES[outcome.state]
        event = {"type": kind, "uuid": task.uuid, "hostname": task.worker.hostname, "clock": task.clock}
        # With a time of receipt, the event would count as a heartbeat.
        super().event(event | {"timestamp": time.time(), "local_received": None} | fields)

    def _uncount(self, uuid: str) -> None:
        if (kind := self._inferred.pop(uuid, None)) and (task := self.tasks.data.get(uuid)):
            self.counter[task.worker.hostname][kind] -= 1
            # Celery's record lets no event overrule a success.
            task.state = "STARTED"

    def _set_offline(self, name: str) -> None:
        """Flower would go on showing what the worker last said."""
        self.workers[name].active = 0
        if name in self._inspected:
            self._inspected[name].update(active=[], reserved=[])
        self.metrics.worker_online.labels(name).set(0)
        self.metrics.worker_number_of_currently_executing_tasks.labels(name).set(0)

    def _open_tasks(self) -> list[Any]:
        return [task for task in self.tasks.data.values() if task.state in _OPEN]


def _page_id(task: Any) -> int:
    """0, which no page has, if the event with the task's arguments was lost."""
    found = re.fullmatch(r"[(\[](\d{1,18}),?[)\]]", str(task and task.args))
    return int(found[1]) if found else 0


def _outcome(page_id: int, page: PageState | None, other_tasks: set[str]) -> TaskOutcome:
    """A page's end is this task's, unless another task of that page has it or may yet report it."""
    summary: dict[str, Any] = {"page": page_id}
    if page is not None:
        summary |= {"job": page.job_id, "document": page.document_id, "number": page.number}
        summary["file"] = page.location
        state = _FINAL.get(page.state)
        if state and not other_tasks & {state, *_OPEN}:
            return TaskOutcome(state, summary | {"outcome": page.error_code or "read", "cause": page.error})
    cause = "lease_lost: the worker stopped answering"
    return TaskOutcome("RETRY", summary | {"outcome": "lease_lost", "cause": cause})
