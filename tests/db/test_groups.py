"""Claiming and committing several pages in one transaction."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import sqlalchemy as sa

from pagemill.db import control, document_leases, documents, jobs, pages, queue, results, schema
from pagemill.db.grouping import GroupCommit
from pagemill.db.records import PackedPage, PageMetrics
from pagemill.results import EngineInfo, Line, Page
from tests.support.backlog import add_job, claim, dispatch_all


def claim_group(store, ids):
    return pages.claim_group(store, ids, "standard", "worker", 60)


def reading(store, held, text=None, flags=()):
    line = Line(text or f"page {held.id}", 0.9, ((0, 0), (9, 0), (9, 4), (0, 4)))
    page = PackedPage.of(Page(held.number, "read", 10, 10, flags=flags, lines=(line,)))
    metrics = PageMetrics("host/cpu", 0.5, lines=1, stage_seconds={"detect": 1, "detect_tables": 2})
    return pages.reading_of(store, held, page, EngineInfo("cpu", "a core", "standard"), metrics)


def texts(store, job):
    listed = documents.listing(store, job, limit=100)
    return [page.text for document in listed for page in results.finished_pages(store, document.id)]


def test_a_group_claims_each_page_once_and_none_of_a_paused_job(store):
    add_job(store, count=3)
    paused = add_job(store)
    first, second, taken, stopped = sorted(dispatch_all(store), key=lambda page: page.page_id)
    control.pause(store, paused)
    claim(store, taken)
    claims = claim_group(store, [page.page_id for page in (second, stopped, first, taken, second)] + [999])
    assert [page and pages.lease_of(page).number for page in claims] == [2, None, 1, None, None, None]


def test_a_group_gives_each_page_its_own_result_and_counts_them_all(store):
    # Forced, so that identical pages are read side by side.
    job = add_job(store, "same", "same", "other", count=2, force=True)
    held = [claim(store, page) for page in dispatch_all(store)]
    readings = [reading(store, page, flags=("mirrored",) * (page.number - 1)) for page in reversed(held)]
    assert pages.commit_group(store, readings) == [True] * 6
    assert texts(store, job) == [f"page {page.id}" for page in held]
    status = jobs.get(store, job)
    assert (status.pages.done, status.pages.flagged, status.cpu_seconds) == (6, 3, 3)
    assert len(document_leases.lease(store, "read", 100, 60)) == 3
    with store.read() as connection:
        sums = sa.select(*map(sa.func.sum, schema.throughput.c["pages_read", "lines", "detect_seconds"]))
        assert tuple(connection.execute(sums).one()) == (6, 6, 18)


def test_only_current_claims_of_a_group_commit(store):
    job = add_job(store, count=2)
    first, second = dispatch_all(store)
    stale, other = claim(store, first, -1), claim(store, second)
    current = claim(store, *queue.reclaim_orphans(store, 60))
    readings = [reading(store, stale, "stale"), reading(store, other, "b"), reading(store, current, "a")]
    assert pages.commit_group(store, readings) == [False, True, True]
    assert pages.commit_group(store, readings) == [False] * 3
    assert texts(store, job) == ["a", "b"]
    assert (jobs.get(store, job).pages.done, jobs.get(store, job).cpu_seconds) == (2, 1)


def test_a_group_that_fails_leaves_every_page_to_commit_alone(store):
    job = add_job(store, count=3)
    readings = [reading(store, claim(store, page)) for page in dispatch_all(store)]
    readings[1] = replace(readings[1], result=readings[1].result | {"body": None})
    grouping = GroupCommit(lambda job, group: pages.commit_group(store, group), 60, 3)
    grouping.join(job, readings[1])
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(grouping.join, [job] * 3, readings)) == [None] * 3
    assert texts(store, job) == []
    assert [pages.commit_group(store, [good]) for good in readings[::2]] == [[True], [True]]


def test_a_locked_page_does_not_hold_up_its_group(store):
    if store.is_sqlite:
        pytest.skip("SQLite locks no rows")
    add_job(store, count=4)
    ids = [page.page_id for page in dispatch_all(store)]
    readings = [reading(store, pages.lease_of(page)) for page in claim_group(store, ids[:2])]
    with store.write() as frozen:
        frozen.execute(sa.select(schema.pages).where(schema.pages.c.id.in_(ids[::2])).with_for_update())
        assert pages.commit_group(store, readings) == [False, True]
        assert [page and page.id for page in claim_group(store, ids[2:])] == [None, ids[3]]
    assert pages.commit_group(store, readings[:1]) == [True]


def test_the_first_item_goes_at_once_and_later_ones_gather_by_key():
    groups = []

    def run(key, items):
        groups.append((key, sorted(items)))
        return [-item for item in items]

    grouping = GroupCommit(run, 3600, 3)
    assert grouping.join("a", 1) == -1
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(grouping.join, "ababab", range(2, 8))) == [-2, -3, -4, -5, -6, -7]
    assert sorted(groups) == [("a", [1]), ("a", [2, 4, 6]), ("b", [3, 5, 7])]


def test_a_group_that_is_stuck_does_not_stop_the_next():
    stuck = threading.Event()
    grouping = GroupCommit(lambda key, items: [key == "free" or stuck.wait(60)], 0.01, 8)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(grouping.join, "locked", 1)
        time.sleep(0.1)
        assert grouping.join("free", 2)
        assert not waiting.done()
        stuck.set()


def test_a_page_that_is_put_back_is_published_again_and_its_claim_is_void(store):
    job = add_job(store, count=1)
    (published,) = dispatch_all(store)
    first = claim(store, published)
    pages.put_back(store, first)
    assert dispatch_all(store) == [published]
    second = claim(store, published)
    pages.put_back(store, first)
    assert pages.commit_group(store, [reading(store, first), reading(store, second)]) == [False, True]
    assert jobs.get(store, job).pages.done == 1
