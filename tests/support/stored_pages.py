"""Finished jobs put straight into a store, for tests and benchmarks that need text but no reading."""

import hashlib
import re

import sqlalchemy as sa

from pagemill.db import codec, jobs, schema
from pagemill.request import AcceptedRequest
from pagemill.results import Line, Page, Word


def typeset(text):
    """A page on which every character is 10 pixels wide and every line 20 high."""
    lines = []
    for row, line in enumerate(text.split("\n")):
        top, bottom, right = 20 * row, 20 * row + 20, 10 * len(line)
        found = re.finditer("[\u3000-\u9fff]|[^ \u3000-\u9fff]+", line)
        words = tuple(Word(m[0], 0.99, (10 * m.start(), top, 10 * m.end(), bottom)) for m in found)
        lines.append(Line(line, 0.99, ((0, top), (right, top), (right, bottom), (0, bottom)), words))
    return Page(1, "read", 1000, 1400, lines=tuple(lines))


def result_row(body):
    engine = {"provider": "cpu", "device": "test", "profile": "fast", "cpu_seconds": 0}
    return {"key": hashlib.sha256(body).digest(), "status": "read", "flags": "", "body": body} | engine


def new_job(store):
    job_id = jobs.create(store, AcceptedRequest.model_validate({"sources": ["/archive"]}))
    with store.write() as connection:
        ended = sa.update(schema.jobs).values(state="done", walked=True, finished_at=0)
        connection.execute(ended.where(schema.jobs.c.id == job_id))
    return job_id


def add_document(store, job_id, path, texts=(), *, bodies=(), result_ids=None):
    """A document with a page for each text, packed body or existing result. Returns the result ids."""
    rows = [result_row(body) for body in bodies or [codec.pack(typeset(text)) for text in texts]]
    document = {"job_id": job_id, "state": "done", "path": path, "output_name": path}
    document |= {"location": f"/archive/{path}", "location_hash": path.encode("utf-8", "surrogatepass")}
    with store.write() as connection:
        if result_ids is None:
            result_ids = sorted(
                connection.scalars(sa.insert(schema.results).returning(schema.results.c.id), rows)
            )
        count = len(result_ids)
        insert = sa.insert(schema.documents).returning(schema.documents.c.id)
        page = {"document_id": connection.scalar(insert, document | {"pages_total": count}), "job_id": job_id}
        page |= {"profile": "fast", "state": "done"}
        pages = [page | {"number": n, "result_id": i} for n, i in enumerate(result_ids, 1)]
        connection.execute(sa.insert(schema.pages), pages)
        counts = {name: schema.jobs.c[name] + count for name in ("pages_total", "pages_done")}
        connection.execute(sa.update(schema.jobs).where(schema.jobs.c.id == job_id).values(counts))
    return result_ids
