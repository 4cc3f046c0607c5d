"""Flower's record of tasks whose last event is late or lost, against a real store."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pagemill.broker.task_outcome import describe
from pagemill.dashboard import task_states
from pagemill.dashboard.task_states import TaskStates
from pagemill.db import pages, queue
from pagemill.db.pages import AttemptError
from pagemill.db.records import PageMetrics
from tests.support.backlog import add_job, claim, commit, dispatch_all

WORKER = "card@host"
EXPIRED = -1


class Record(TaskStates):
    def hear(self, kind, age=0, **fields):
        at = time.time() - age
        self.event(
            {"type": kind, "hostname": WORKER, "timestamp": at, "local_received": at, "clock": 1} | fields
        )

    def begin(self, page, uuid="task", age=0):
        self.hear("worker-heartbeat", age, freq=60, active=1)
        self.hear("task-received", age, uuid=uuid, name="pagemill.read_page", args=f"({page.page_id},)")
        self.hear("task-started", age, uuid=uuid)

    def state(self, uuid="task"):
        # In a thread, since a browser's test may have left a loop running in this one.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, self.reconcile()).result()
        return self.tasks[uuid].state

    def counts(self):
        return [self.counter[WORKER][f"task-{kind}"] for kind in ("succeeded", "failed", "retried")]


@pytest.fixture
def record(store):
    with ThreadPoolExecutor(1) as readers:
        yield Record(store, readers, {}, max_tasks_in_memory=100)


@pytest.fixture
def page(store):
    add_job(store)
    return dispatch_all(store)[0]


def test_a_dead_workers_task_is_retry_and_not_active(store, record, page):
    held = claim(store, page)
    record.begin(page, age=600)
    assert (record.state(), record.counts()) == ("RETRY", [0, 0, 1])
    assert record.tasks["task"].exception.startswith(f"Page 1 of {held.location}: lease_lost")
    assert (record.workers[WORKER].alive, record.workers[WORKER].active) == (False, 0)


def test_a_replaced_workers_task_ends_though_no_heartbeat_was_missed(store, record, page):
    claim(store, page)
    record.begin(page)
    assert record.state() == "STARTED"
    record.hear("worker-online")
    assert record.state() == "RETRY"


def test_a_page_committed_just_before_the_death_counts_once(store, record, page):
    commit(store, claim(store, page), "text")
    record.begin(page, age=600)
    assert (record.state(), record.counts()) == ("SUCCESS", [1, 0, 0])
    record.hear("task-succeeded", uuid="task", result="late")
    assert (record.state(), record.counts(), record.tasks["task"].result) == ("SUCCESS", [1, 0, 0], "late")


def test_a_page_that_another_worker_reads_is_not_the_dead_ones_success(store, record, page):
    claim(store, page, EXPIRED)
    record.begin(page, age=600)
    assert record.state() == "RETRY"
    commit(store, claim(store, *queue.reclaim_orphans(store, 60)), "text")
    assert (record.state(), record.counts()) == ("RETRY", [0, 0, 1])


def test_a_second_message_for_a_page_is_not_a_second_success(store, record, page):
    commit(store, claim(store, page), "text")
    record.begin(page, "first", age=600)
    record.hear("task-succeeded", 600, uuid="first")
    record.begin(page, age=600)
    assert (record.state(), record.counts()) == ("RETRY", [1, 0, 1])


def test_a_page_that_is_set_aside_for_killing_workers_is_a_failure(store, record, page):
    for _ in range(pages.MAX_FAULTS):
        claim(store, page, EXPIRED)
        queue.reclaim_orphans(store, 60)
    claim(store, page, EXPIRED)
    record.begin(page, age=600)
    assert record.state() == "RETRY"
    queue.reclaim_orphans(store, 60)
    assert (record.state(), record.counts()) == ("FAILURE", [0, 1, 0])
    assert "set aside after 3 attempts" in record.tasks["task"].exception


def test_a_live_workers_task_ends_with_its_page_if_the_event_is_lost(store, record, page, monkeypatch):
    monkeypatch.setattr(task_states, "_OVERDUE_SECONDS", -1)
    held = claim(store, page)
    record.begin(page)
    assert record.state() == "STARTED"
    pages.give_back(store, held, AttemptError("damaged", "torn", final=True), PageMetrics())
    assert (record.state(), record.counts()) == ("FAILURE", [0, 1, 0])


def test_a_rejected_message_is_retry_until_it_comes_again(record, page):
    record.begin(page)
    record.hear("task-rejected", uuid="task", requeue=True)
    assert record.state() == "RETRY"
    record.begin(page)
    assert (record.state(), record.tasks["task"].result) == ("STARTED", None)


def test_a_description_is_one_printable_line_that_keeps_the_end_of_a_long_cause():
    line = describe(
        {"page": 7, "number": 2, "file": "a\nb\udcff.tif", "cause": "x" * 9000 + " Scan it again."}
    )
    assert line.startswith(r"Page 2 of a\nb\udcff.tif: xx") and line.endswith("Scan it again.")
    assert len(line) < 700
