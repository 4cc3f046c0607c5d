import json

import sqlalchemy as sa

from pagemill.db import backlog as open_work
from pagemill.db import control, document_leases, documents, jobs, queue
from pagemill.db.database import Store
from pagemill.db.document_leases import Inspection
from pagemill.db.documents import Found
from pagemill.db.records import Fingerprint
from pagemill.request import AcceptedRequest
from tests.db.test_released_stores import RELEASED, restore
from tests.support import backlog

SOURCES = tuple(f"/archive/box {number}" for number in range(2000))


def longest_in_job_rows(store):
    with store.read() as connection:
        return connection.scalar(sa.text("SELECT max(length(request)) FROM jobs"))


def test_work_on_a_page_does_not_fetch_the_sources(store):
    job = jobs.create(store, AcceptedRequest(sources=SOURCES, labels={"a": "b"}, existing_text="redo"))
    walk = jobs.lease(store, 60)
    documents.add(store, walk, [Found("/archive/a.tif", "a.tif", "a")])
    (held,) = document_leases.lease(store, "new", 1, 60)
    document_leases.record_inspections(store, [(held, Inspection(Fingerprint("ab", 1, 1), [1]))])
    assert len(queue.demand(store)[0].request) < 1000 and longest_in_job_rows(store) < 1000
    assert backlog.claim(store, backlog.dispatch_all(store)[0]).options.existing_text == "redo"
    assert walk.request.sources == open_work.open_jobs(store, 1)[0].sources == SOURCES
    assert jobs.get(store, job).request == jobs.recent(store, 1)[0].request == walk.request
    control.mark_deleted(store, job)
    while control.purge_some(store, job):
        pass
    with store.read() as connection:
        assert connection.scalar(sa.text("SELECT count(*) FROM long_requests")) == 0


def test_a_long_request_in_an_older_store_stays_whole(settings):
    saved = json.loads(RELEASED[0].read_bytes())
    for row in saved["tables"]["jobs"]:
        row["request"] = json.dumps(json.loads(row["request"]) | {"sources": SOURCES})
    restore(settings, "0005", saved["tables"])
    with Store.open(settings) as store:
        assert jobs.get(store, saved["unfinished_job"]).request.sources == SOURCES
        assert longest_in_job_rows(store) < 1000
