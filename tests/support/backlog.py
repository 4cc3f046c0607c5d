"""Play the coordinator's and the workers' parts against a store, with no files and no processes."""

import hashlib
import itertools

from pagemill.db import document_leases, documents, jobs, pages, queue
from pagemill.db.document_leases import Inspection
from pagemill.db.documents import Found
from pagemill.db.records import Fingerprint, PackedPage, PageMetrics
from pagemill.db.results import outcome_of
from pagemill.request import AcceptedRequest
from pagemill.results import EngineInfo, Line, Page, Word

_serial = itertools.count()


def add_job(store, *contents, count=1, **request):
    """A walked and inspected job with a document of `count` pages for each content."""
    job_id = jobs.create(store, AcceptedRequest(sources=("/in",), **request))
    walk = jobs.lease(store, 600)
    while walk.id != job_id:
        walk = jobs.lease(store, 600)
    by_path = {f"/in/{n}.tif": text for n, text in enumerate(contents or [f"unique {next(_serial)}"])}
    documents.add(store, walk, [Found(path, path[4:], path[4:-4]) for path in by_path])
    jobs.end_walk(store, walk)
    while leases := document_leases.lease(store, "new", 100, 600):
        digests = [hashlib.sha256(by_path[held.document.location].encode()).hexdigest() for held in leases]
        found = [Inspection(Fingerprint(digest, 1, 1), range(1, count + 1)) for digest in digests]
        document_leases.record_inspections(store, list(zip(leases, found, strict=True)))
    return job_id


def dispatch_all(store, seconds=60):
    return [page for job in queue.demand(store) for page in queue.dispatch(store, job, 1000, seconds)[1]]


def claim(store, page, seconds=60):
    return pages.claim(store, page.page_id, page.profile, "worker", seconds)


def commit(store, held, text="text", flags=()):
    line = Line(text, 0.9, ((0, 0), (9, 0), (9, 4), (0, 4)), (Word(text, 0.9, (0, 0, 9, 4)),))
    page = PackedPage.of(Page(held.number, "read", 10, 10, flags=flags, lines=(line,)))
    return pages.commit(
        store, held, page, EngineInfo("cpu", "a core", held.profile), PageMetrics("host/cpu", 0.5)
    )


def read_all(store, **result):
    """Returns how many pages a worker had to read."""
    return sum(commit(store, claim(store, page), **result) for page in dispatch_all(store))


def close_jobs(store):
    """Export and finish whatever is ready for it."""
    while leases := document_leases.lease(store, "read", 100, 60):
        document_leases.record_exports(store, [(held, outcome_of(store, held.document)) for held in leases])
    while held := jobs.lease(store, 60):
        jobs.finish(store, held)
