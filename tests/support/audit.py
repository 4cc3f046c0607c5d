"""The promise, checked in the store and the outputs: every page ended once, and every count agrees."""

import hashlib
import json


def audit(system, job_id, out=None):
    """Returns the text of each written document by its path."""
    job = system.job(job_id)
    pages = system.rows("SELECT state, result_id FROM pages WHERE job_id = :job", job=job_id)
    done = [result for state, result in pages if state == "done"]
    failed = sum(state == "failed" for state, _ in pages)
    assert job.is_final and job.documents.open == 0
    assert len(done) + failed == len(pages) == job.pages.total, "a page did not end"
    assert (len(done), failed) == (job.pages.done, job.pages.failed), "the job's counters are wrong"
    assert len(set(done)) >= job.pages.done - job.pages.reused
    unused = "SELECT id FROM results WHERE NOT EXISTS (SELECT 1 FROM pages WHERE result_id = results.id)"
    assert not system.rows(unused), "a page was stored twice"

    out = out or system.out
    entries = [entry for entry in system.manifest(out).values() if entry["job"] == job_id]
    assert len(entries) == job.documents.total
    assert sum(len(entry["pages"]) for entry in entries) == job.pages.total
    assert not list(out.glob(".pagemill-*")), "drafts were left behind"
    texts = {}
    for entry in entries:
        for output in entry["outputs"]:
            data = (out / output["path"]).read_bytes()
            assert hashlib.sha256(data).hexdigest() == output["sha256"]
            if output["format"] == "json":
                texts[entry["path"]] = [page["text"] for page in json.loads(data)["pages"]]
    return texts


def charged_attempts(system, job_id):
    query = "SELECT kind FROM attempts JOIN pages ON pages.id = page_id WHERE charged AND job_id = :job"
    return [kind for (kind,) in system.rows(query, job=job_id)]
