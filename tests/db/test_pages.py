import threading
from concurrent.futures import ThreadPoolExecutor

import sqlalchemy as sa

from pagemill.db import document_leases, documents, jobs, pages, queue, results
from pagemill.db.pages import AttemptError
from pagemill.db.records import PageMetrics
from pagemill.db.schema import throughput
from pagemill.request import ReadOptions
from tests.support.backlog import add_job, claim, close_jobs, commit, dispatch_all, read_all

EXPIRED = -1


def stored(store, job_id):
    listed = documents.listing(store, job_id, limit=100)
    return [page for document in listed for page in results.finished_pages(store, document.id)]


def test_of_many_workers_with_the_same_message_one_claims_the_page(store):
    add_job(store)
    (page,) = dispatch_all(store)
    barrier = threading.Barrier(6)

    def race(_):
        barrier.wait()
        return claim(store, page)

    with ThreadPoolExecutor(6) as pool:
        assert sum(held is not None for held in pool.map(race, range(6))) == 1


def test_a_worker_that_wakes_after_its_lease_cannot_commit(store):
    job = add_job(store)
    frozen = claim(store, *dispatch_all(store), EXPIRED)
    current = claim(store, *queue.reclaim_orphans(store, 60))
    assert not commit(store, frozen, "stale")
    assert not pages.give_back(store, frozen, AttemptError("crash", "late", final=True), PageMetrics())
    assert commit(store, current, "fresh")
    assert not commit(store, current, "twice")
    assert [page.text for page in stored(store, job)] == ["fresh"]
    assert jobs.get(store, job).pages.done == 1


def test_a_renewed_lease_is_not_taken_back(store):
    add_job(store)
    held = claim(store, *dispatch_all(store), EXPIRED)
    pages.renew(store, [held], 60)
    assert queue.reclaim_orphans(store, 60) == []


def test_the_first_lost_lease_is_free_and_three_more_set_the_page_aside(store):
    job = add_job(store)
    again, claims = dispatch_all(store), 0
    while again:
        claim(store, *again, EXPIRED)
        again, claims = queue.reclaim_orphans(store, 60), claims + 1
    assert claims == 4
    assert "set aside after 3 attempts: lease_lost" in stored(store, job)[0].error


def test_only_a_pages_own_faults_use_up_its_attempts(store):
    job = add_job(store)
    failures = [AttemptError("interrupted", "device", delay=EXPIRED)] * 5
    failures += [
        AttemptError(kind, "decoder\0\udce9", charged=True, delay=EXPIRED)
        for kind in ("crash", "hang", "crash")
    ]
    for failure in failures:
        assert jobs.get(store, job).pages.failed == 0
        pages.give_back(store, claim(store, *dispatch_all(store)), failure, PageMetrics())
        queue.return_to_backlog(store)
    close_jobs(store)
    assert jobs.get(store, job).state == "failed"
    assert (
        stored(store, job)[0].error
        == r"set aside after 3 attempts: crash: decoder\udce9; hang: decoder\udce9"
    )


def test_a_reused_page_keeps_its_engine_and_cost_but_adds_to_no_total(store):
    first = add_job(store, "scan", count=2)
    assert read_all(store) == 2
    second = add_job(store, "scan", count=2)
    assert read_all(store) == 0
    assert stored(store, second) == stored(store, first)
    assert stored(store, second)[0].cpu_seconds == 0.5
    assert (jobs.get(store, second).pages.reused, jobs.get(store, second).cpu_seconds) == (2, 0)
    with store.read() as connection:
        assert connection.scalar(sa.select(sa.func.sum(throughput.c.cpu_seconds))) == 1


def test_whatever_can_change_the_text_prevents_reuse(store):
    add_job(store, "scan")
    read_all(store)
    for options in ({"profile": "fast"}, {"existing_text": "redo"}, {"precision": "fp32"}, {"force": True}):
        add_job(store, "scan", **options)
        assert read_all(store) == 1, options
    add_job(store, "scan", priority="low", formats=("txt",))
    assert read_all(store) == 0


def test_the_key_follows_the_pipeline_version(monkeypatch):
    before = results.result_key("abc", 1, "fast", ReadOptions())
    monkeypatch.setattr(results, "PIPELINE_VERSION", results.PIPELINE_VERSION + 1)
    assert results.result_key("abc", 1, "fast", ReadOptions()) != before


def test_a_duplicate_waits_for_its_twin_but_never_takes_a_failure(store, monkeypatch):
    monkeypatch.setattr(queue, "_HOLD_SECONDS", EXPIRED)
    job = add_job(store, "same", "same", "same")
    (first,) = dispatch_all(store)
    pages.give_back(store, claim(store, first), AttemptError("damaged", "no", final=True), PageMetrics())
    for expected in (1, 0):
        queue.return_to_backlog(store)
        assert read_all(store) == expected
    counts = jobs.get(store, job).pages
    assert (counts.failed, counts.done, counts.reused) == (1, 2, 1)


def test_a_job_is_final_only_when_its_documents_are_exported(store):
    job = add_job(store, password="secret")
    read_all(store)
    assert jobs.lease(store, 60) is None
    assert jobs.get(store, job).state == "running"
    close_jobs(store)
    assert jobs.get(store, job).state == "done"
    with store.read() as connection:
        assert "secret" not in repr(tuple(jobs.find(connection, job)))


def test_an_export_whose_lease_ran_out_is_counted_once(store):
    job = add_job(store)
    read_all(store)
    (stale,), (current,) = (document_leases.lease(store, "read", 1, seconds) for seconds in (EXPIRED, 60))
    assert document_leases.lease(store, "read", 1, 60) == []
    for held in (stale, current, current):
        document_leases.record_exports(store, [(held, documents.DocumentOutcome("done"))])
    assert jobs.get(store, job).documents.open == 0
