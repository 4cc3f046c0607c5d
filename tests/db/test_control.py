import pytest
import sqlalchemy as sa

from pagemill.db import control, documents, jobs, pages, queue, results, schema
from pagemill.db.pages import AttemptError
from pagemill.db.records import PageMetrics
from pagemill.errors import ConflictError, NotFoundError
from pagemill.jobs.control import delete
from tests.support.backlog import add_job, claim, close_jobs, commit, dispatch_all, read_all

DAMAGED = AttemptError("damaged", "no", final=True)


def count(store, table):
    with store.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


def texts(store, job):
    (document,) = documents.listing(store, job, limit=2)
    return [page.text for page in results.finished_pages(store, document.id)]


def test_pause_lets_pages_in_flight_finish_and_starts_no_other(store):
    job = add_job(store, count=3)
    first, second, _ = dispatch_all(store)
    held = claim(store, first)
    control.pause(store, job)
    assert claim(store, second) is None
    assert commit(store, held)
    queue.return_to_backlog(store)
    assert dispatch_all(store) == []
    assert jobs.get(store, job).state == "paused"
    control.resume(store, job)
    assert read_all(store) == 2


def test_each_structure_has_results_and_a_provenance_of_its_own_and_retry_may_change_it(store):
    def models(job):
        (document,) = documents.listing(store, job, limit=2)
        return [len(page.provenance.models) for page in results.finished_pages(store, document.id)]

    # So many labels that the request is stored in both its forms.
    plain = add_job(store, "same", labels={str(n): "x" * 1000 for n in range(50)})
    assert read_all(store, flags=("uncertain_table",)) == 1
    tables = add_job(store, "same", structure="tables")
    assert read_all(store) == 1
    assert (models(plain), models(tables)) == ([2], [4])
    close_jobs(store)

    assert control.retry(store, plain, flagged=True, structure="tables") == 1
    assert read_all(store) == 0
    assert models(plain) == [4] and jobs.get(store, plain).request.structure == "tables"


def test_cancel_drops_pages_in_flight_and_retry_goes_on(store):
    job = add_job(store, count=3)
    first, second, third = dispatch_all(store)
    commit(store, claim(store, first))
    held = claim(store, second)
    control.cancel(store, job)
    assert not commit(store, held)
    assert claim(store, third) is None
    cancelled = jobs.get(store, job)
    assert (cancelled.state, cancelled.pages.done, cancelled.pages.cancelled) == ("cancelled", 1, 2)
    with pytest.raises(ConflictError, match="already ended as cancelled"):
        control.resume(store, job)

    assert control.retry(store, job) == 2
    assert read_all(store) == 2
    close_jobs(store)
    assert jobs.get(store, job).state == "done"


def test_retry_reads_only_what_failed(store):
    job = add_job(store, count=2)
    good, bad = dispatch_all(store)
    commit(store, claim(store, good))
    pages.give_back(store, claim(store, bad), DAMAGED, PageMetrics())
    close_jobs(store)
    assert jobs.get(store, job).state == "partial"
    assert control.retry(store, job) == 1
    assert read_all(store) == 1
    close_jobs(store)
    after = jobs.get(store, job)
    assert (after.state, after.pages.done, after.pages.failed, after.documents.failed) == ("done", 2, 0, 0)
    assert control.retry(store, job) == 0
    assert jobs.get(store, job).state == "done"


def test_retry_of_flagged_pages_replaces_their_text_or_else_keeps_it(store):
    job = add_job(store, count=3)
    for page, flags in zip(dispatch_all(store), [(), ("low_confidence",), ("low_confidence",)], strict=True):
        commit(store, claim(store, page), "first", flags)
    close_jobs(store)
    assert jobs.tally(store, job).flags == {"low_confidence": 2}
    assert control.retry(store, job, flagged=True, profile="accurate") == 2
    better, broken = dispatch_all(store)
    assert better.profile == broken.profile == "accurate"
    commit(store, claim(store, better), "second")
    pages.give_back(store, claim(store, broken), DAMAGED, PageMetrics())
    close_jobs(store)
    assert texts(store, job) == ["first", "second", "first"]
    assert (jobs.get(store, job).state, jobs.get(store, job).pages.flagged) == ("done", 1)
    assert count(store, schema.results) == 3


def test_flagged_pages_that_wait_for_one_profile_can_be_given_another(store):
    job = add_job(store, count=3)
    first, second, unread = dispatch_all(store)
    commit(store, claim(store, first), "first", ("low_confidence",))
    commit(store, claim(store, second), "first")
    control.retry(store, job, flagged=True, profile="medium")
    (stale,) = dispatch_all(store)
    assert control.retry(store, job, flagged=True, profile="accurate") == 1
    (again,) = dispatch_all(store)
    assert again.profile == "accurate" and claim(store, stale) is None
    assert commit(store, claim(store, again), "second") and commit(store, claim(store, unread), "first")
    close_jobs(store)
    assert (jobs.get(store, job).state, texts(store, job)) == ("done", ["second", "first", "first"])


def test_a_cancelled_job_goes_on_with_the_profile_that_retry_names(store):
    job = add_job(store, count=2, profile="medium")
    control.cancel(store, job)
    assert control.retry(store, job, profile="fast") == 2
    assert [page.profile for page in dispatch_all(store)] == ["fast", "fast"]


def test_delete_keeps_the_results_that_another_job_shares(store, settings):
    first = add_job(store, "shared", "own", count=2)
    read_all(store)
    second = add_job(store, "shared", count=2)
    read_all(store)
    delete(store, settings, first)
    with pytest.raises(NotFoundError):
        jobs.get(store, first)
    assert texts(store, second) == ["text", "text"]
    assert count(store, schema.results) == 2
    delete(store, settings, second)
    assert [count(store, t) for t in (schema.jobs, schema.documents, schema.pages, schema.results)] == [0] * 4
    assert count(store, schema.throughput) > 0


def test_a_page_of_a_deleted_job_cannot_be_committed(store, settings):
    job = add_job(store)
    held = claim(store, *dispatch_all(store))
    delete(store, settings, job)
    add_job(store)
    claim(store, *dispatch_all(store))
    assert not commit(store, held)


def test_retention_takes_only_jobs_that_ended_long_enough_ago(store):
    finished = add_job(store)
    read_all(store)
    close_jobs(store)
    unfinished = add_job(store)
    assert control.mark_expired(store, 3600) == 0
    assert control.mark_expired(store, -1) == 1
    assert control.next_deleted(store) == finished
    assert jobs.get(store, unfinished).state == "queued"


@pytest.mark.parametrize("job_id", ["", "nope", "a\0b", "caf\udce9", "' OR 1=1 --"])
def test_any_text_is_just_an_unknown_job(store, job_id):
    with pytest.raises(NotFoundError, match="There is no job"):
        control.cancel(store, job_id)
