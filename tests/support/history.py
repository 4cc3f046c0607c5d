"""Rows of history and of the fleet, as workers would have left them."""

import sqlalchemy as sa

from pagemill.db import fleet, jobs, schema
from pagemill.db.columns import NOW
from pagemill.request import AcceptedRequest


def add_work(store, rows):
    """Each row has `minute`, `device_id` and the same choice of sums."""
    with store.write() as connection:
        connection.execute(sa.insert(schema.throughput), rows)


def add_events(store, rows):
    """Each row is a device, a kind and a time."""
    values = [{"device_id": d, "kind": kind, "message": f"{kind} on {d}", "at": at} for d, kind, at in rows]
    with store.write() as connection:
        connection.execute(sa.insert(schema.device_events), values)


def add_worker(store, device_id, *, age=3600, silent=0, **values):
    usual = {"provider": "cuda", "device": "Card", "profile": "fast", "profiles": ("fast",), "lanes": 4}
    role = fleet.Role("worker", device_id=device_id, **usual | values)
    fleet.heartbeat(store, role)
    with store.write() as connection:
        times = {"started_at": store.now() - age, "seen_at": store.now() - silent if silent else NOW}
        connection.execute(sa.update(schema.roles).where(schema.roles.c.id == role.id).values(times))


def add_job(store, pages, *, done=0, age=3600, state="active", source="/scans", **request):
    """A walked job of one document. The first `done` pages are counted as done, but still have no rows."""
    job_id = jobs.create(store, AcceptedRequest(sources=(source,), **{"profile": "fast"} | request))
    counts = {"pages_total": pages, "pages_done": done, "documents_total": 1, "documents_open": 1}
    values = counts | {"walked": True, "state": state, "created_at": store.now() - age}
    names = {"location": source, "location_hash": b"", "path": "a", "output_name": "a"}
    with store.write() as connection:
        connection.execute(sa.update(schema.jobs).where(schema.jobs.c.id == job_id).values(values))
        document = sa.insert(schema.documents).values(job_id=job_id, state="reading", **names)
        document_id = connection.scalar(document.returning(schema.documents.c.id))
        page = {"document_id": document_id, "job_id": job_id, "state": "waiting"}
        page["profile"] = request.get("profile", "fast")
        connection.execute(sa.insert(schema.pages), [page | {"number": n + 1} for n in range(done, pages)])
    return job_id
