"""The broker, the database and the storage go away, and come back."""

import base64
import contextlib
import json
import os
import sqlite3
from contextlib import closing

import pytest

from pagemill.broker.app import READ_PAGE, page_queue
from pagemill.jobs.status import problems
from tests.support.audit import audit, charged_attempts
from tests.support.servers import PostgresServer, wait_for
from tests.support.system import write_scan


def ends_unharmed(system, job):
    system.steer("delay", 0)
    assert system.finish(job).state == "done"
    audit(system, job)
    assert charged_attempts(system, job) == []


def reported(system, job, words):
    wait_for(lambda: words in " ".join(problems(system.store, 15, system.job(job))), f"status to say {words}")


def fill(disk):
    with contextlib.suppress(OSError), (disk / "ballast").open("wb", buffering=0) as file:
        while True:
            file.write(bytes(1 << 20))
    return disk / "ballast"


def test_redis_is_wiped_and_then_goes_away(fleet):
    job = fleet.begin_slowly()
    fleet.redis.client.flushall()
    fleet.redis.stop()
    reported(fleet, job, "The broker is down")
    fleet.redis.start()
    ends_unharmed(fleet, job)


@pytest.mark.slow
def test_the_database_goes_away_for_longer_than_a_lease(fleet):
    job = fleet.begin_slowly()
    complaints = fleet.worker.log.read_text().count("is not available")

    def await_complaint():
        wait_for(lambda: fleet.worker.log.read_text().count("is not available") > complaints, "a complaint")

    if fleet.postgres:
        fleet.postgres.stop()
        await_complaint()
        fleet.cli("status", code=3)
        fleet.postgres.start()
        fleet.store.close()
    else:
        with closing(sqlite3.connect(fleet.store.name, timeout=30)) as hog:
            hog.execute("BEGIN EXCLUSIVE")
            await_complaint()
    ends_unharmed(fleet, job)


def test_strange_messages_harm_nothing(fleet):
    def message(body, content_type="application/json", **headers):
        delivery = {"delivery_tag": os.urandom(8).hex(), "body_encoding": "base64", "delivery_info": {}}
        body = base64.b64encode(json.dumps(body).encode()).decode()
        return json.dumps(
            {"body": body, "content-type": content_type, "headers": headers, "properties": delivery}
        )

    job = fleet.begin_slowly()
    ours = {"task": READ_PAGE, "id": "1"}
    strange = [
        b"\xff\xfe not JSON",
        "[]",
        "{}",
        message([[1], {}], **ours),
        message([[1], {}, {}], task=READ_PAGE),
        message([[1], {}, {}], None, **ours),
        message([[1], {}, {}], "application/x-python-serialize", **ours),
        message([[1], {}, {}], task="billing.charge", id="2"),
        message([["1; DROP TABLE pages"], {}, {}], **ours),
        message([[10**30], {}, {}], **ours),
        message([[1], {}, {}], eta="2999-01-01T00:00:00", **ours),
        message([[1], {}, {}], timelimit="soon", **ours),
    ]
    ids = [page for (page,) in fleet.rows("SELECT id FROM pages WHERE job_id = :job", job=job)]
    duplicates = [message([[page], {}, {}], **ours) for page in ids * 2]
    queue = page_queue(fleet.store.id, "fast")
    fleet.redis.client.lpush(queue, *strange, *duplicates)
    ends_unharmed(fleet, job)
    assert fleet.worker.poll() is None
    wait_for(lambda: fleet.redis.client.llen(queue) == 0, "the queue to empty")
    assert fleet.rows("SELECT id FROM pages WHERE attempt <> 1 AND job_id = :job", job=job) == []


def test_sources_that_change_after_submission(fleet):
    blockers = fleet.begin_slowly()
    fleet.inbox, first_out, fleet.out = fleet.inbox.with_name("later"), fleet.out, fleet.out.with_name("out2")
    paths = {
        name: write_scan(fleet.inbox / f"{name}.tif", name) for name in ("away", "changed", "gone", "touched")
    }
    job = fleet.submit(priority="low", force=True)
    wait_for(lambda: fleet.job(job).pages.total == 4, "the inspection")
    assert fleet.job(job).pages.waiting == 4
    paths["away"].rename(fleet.folder / "away.tif")
    write_scan(paths["changed"], "other words")
    paths["gone"].unlink()
    os.utime(paths["touched"], (1, 1))
    fleet.hurry()
    waiting = "SELECT id FROM pages WHERE blocked_since IS NOT NULL AND job_id = :job"
    wait_for(lambda: len(fleet.rows(waiting, job=job)) == 2, "both to be missed")
    (fleet.folder / "away.tif").rename(paths["away"])

    assert fleet.finish(job).state == "partial"
    audit(fleet, job)
    errors = {path: entry["error"] for path, entry in fleet.manifest().items()}
    assert errors["away.tif"] is errors["touched.tif"] is None
    assert "source_changed" in errors["changed.tif"] and "No such file" in errors["gone.tif"]
    assert charged_attempts(fleet, job) == []
    fleet.finish(blockers)
    audit(fleet, blockers, first_out)


def test_a_full_disk_under_the_outputs(fleet, small_disk):
    disk = small_disk(1)
    fleet.out, ballast = disk / "out", fill(disk)
    fleet.write_scans()
    job = fleet.submit()
    reported(fleet, job, "No space left")
    ballast.unlink()
    ends_unharmed(fleet, job)


@pytest.mark.slow
def test_a_full_disk_under_the_store(fleet, small_disk, make_system):
    # SQLite's log grows to 16 MB between checkpoints.
    disk = small_disk(100 if fleet.postgres else 32)
    with contextlib.ExitStack() as stack:
        server = fleet.postgres and stack.enter_context(closing(PostgresServer(folder=disk)))
        url = server.new_database() if server else f"sqlite:///{disk}/pagemill.db"
        system = make_system(database_url=url, broker_url=fleet.redis.url, lease_seconds=4).serve()
        for n in range(30):
            write_scan(system.inbox / f"{n}.tif", *(f"File {n}, page {page}" for page in range(5)))
        system.steer("delay", 1)
        job = system.submit()
        wait_for(lambda: system.job(job).pages.done, "the first page")
        ballast = fill(disk)
        system.steer("delay", 0)
        logs = system.worker.log, system.coordinator.log
        wait_for(lambda: any("is not available" in log.read_text() for log in logs), "a complaint")
        if not server:
            reported(system, job, "is full")
        ballast.unlink()
        if server:
            # PostgreSQL shuts down if it cannot write its log, and is started again by its service manager.
            server.stop()
            server.start()
            system.store.close()
        ends_unharmed(system, job)
