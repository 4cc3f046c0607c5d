"""Steps of the database's clock, made by replacing the SQL function that tells the time."""

import sqlite3
import time
from contextlib import closing

import psycopg
import pytest
import sqlalchemy as sa

from pagemill.broker.app import Broker
from pagemill.cli.progress import summarise
from pagemill.coordinator.clock_monitor import ClockMonitor
from pagemill.coordinator.role import Coordinator
from pagemill.dashboard import overview
from pagemill.db import (
    control,
    document_leases,
    documents,
    fleet,
    history,
    jobs,
    outbox,
    pages,
    queue,
    uploads,
    watches,
)
from pagemill.db.database import Store
from pagemill.db.documents import Found
from pagemill.db.pages import AttemptError
from pagemill.db.records import PageMetrics
from pagemill.jobs.status import problems
from pagemill.reports import Event
from pagemill.request import AcceptedRequest
from pagemill.storage.locations import Stamp
from tests.support import backlog
from tests.support.servers import wait_for

HOUR = 3600


@pytest.fixture
def step(database_url):
    """Moves the clock by so many seconds."""
    if database_url.startswith("sqlite"):
        steps = []

        def replace_clock(connection, record):
            if isinstance(connection, sqlite3.Connection):
                connection.create_function(
                    "julianday", 1, lambda _: (time.time() + sum(steps)) / 86400 + 2440587.5
                )

        sa.event.listen(sa.Engine, "connect", replace_clock)
        yield steps.append
        sa.event.remove(sa.Engine, "connect", replace_clock)
        return
    with closing(psycopg.connect(database_url, autocommit=True)) as connection:
        connection.execute(
            f"""ALTER DATABASE {connection.info.dbname} SET search_path = public, pg_catalog;
            CREATE TABLE steps (seconds float);
            CREATE FUNCTION public.statement_timestamp() RETURNS timestamptz STABLE LANGUAGE sql RETURN
                pg_catalog.statement_timestamp()
                + (SELECT coalesce(sum(seconds), 0) FROM steps) * interval '1 s'
            """
        )
        yield lambda seconds: connection.execute("INSERT INTO steps VALUES (%s)", [seconds])


@pytest.fixture
def store(step, settings):
    with Store.open(settings) as opened:
        yield opened


def ahead(store, column):
    """By how many seconds the latest value of a table.column is ahead of the clock."""
    table, _, name = column.partition(".")
    with store.read() as connection:
        return connection.scalar(sa.text(f"SELECT max({name}) FROM {table}")) - store.now()


def set_every_time(store):
    """Returns how far ahead each column then is."""
    backlog.add_job(store, "twin", "twin", "away")
    _, second = (backlog.claim(store, page, 15) for page in backlog.dispatch_all(store))
    pages.give_back(
        store, second, AttemptError("source_unreadable", "away", blocked=True, delay=1), PageMetrics()
    )
    jobs.create(store, AcceptedRequest(sources=("/in",)))
    documents.add(store, jobs.lease(store, 15), [Found("/in/a", "a", "a")])
    document_leases.release(store, document_leases.lease(store, "new", 1, 15)[0], delay=20, blocked_by="away")
    watch = watches.lease(store, "w", watches.state(store, "w", scan_at_once=False), 15)
    watches.sight(store, watch, {"/in/b": Stamp(1, 1)})
    uploads.begin(store, uploads.Upload("u", "/uploads/u"), 900)
    with store.write() as connection:
        outbox.add(connection, Event(type="job.rejected"), "http://127.0.0.1/hook")
    outbox.postpone(store, outbox.lease(store, 9, 15, webhooks=True), 5)
    fleet.heartbeat(store, fleet.Role("worker"))
    fleet.record_events(store, [fleet.DeviceEvent("host/cpu", "lost", "")])
    deadlines = {"pages.due": 15, "documents.due": 20, "jobs.due": 15, "watches.due": 15}
    starts = ["pages.blocked_since", "documents.blocked_since", "watched_files.waiting_since"]
    return deadlines | {"uploads.due": 900, "outbox.due": 5} | dict.fromkeys(starts, 0)


@pytest.mark.parametrize(("seconds", "is_restarted"), [(HOUR, False), (400 * 24 * HOUR, True)])
def test_after_a_step_back_no_wait_is_longer_than_a_lease(
    store, settings, step, caplog, seconds, is_restarted
):
    monitors = [ClockMonitor(settings, store) for _ in range(2)]
    expected = set_every_time(store)
    past = ["jobs.served_at", "jobs.created_at", "watches.scanned_at", "roles.seen_at", "roles.started_at"]
    expected |= dict.fromkeys([*past, "device_events.at"], 0)
    if not is_restarted:
        assert not any(monitor.check() for monitor in monitors)
    step(-seconds)
    assert monitors[0].check()
    monitors[1].check()
    assert not monitors[0].check()
    for column, before in expected.items():
        assert before - 60 < ahead(store, column) <= before + 15, column
    assert "clock went back" in caplog.text


def test_a_steady_clock_changes_nothing_though_a_role_has_longer_leases(store, settings):
    backlog.add_job(store)
    backlog.claim(store, backlog.dispatch_all(store)[0], 600)
    monitor = ClockMonitor(settings, store)
    assert not monitor.check() and not monitor.check()
    assert ahead(store, "pages.due") > 500


def test_a_step_forward_ends_no_lease_upload_or_wait(store, settings, step, caplog):
    monitors = [ClockMonitor(settings, store) for _ in range(2)]
    expected = set_every_time(store)
    assert not any(monitor.check() for monitor in monitors)
    step(HOUR)
    uploads.renew(store, uploads.Upload("u", "/uploads/u"), 900)
    assert all(monitor.check() for monitor in monitors)
    assert (queue.reclaim_orphans(store, 15), uploads.abandoned(store)) == ([], [])
    for column, before in expected.items():
        assert before - 60 < ahead(store, column) <= before + 15, column
    assert "clock went forward" in caplog.text


def test_a_coordinator_frees_held_pages_after_a_step_back(store, settings, step, tmp_path):
    job_id = backlog.add_job(store, "twin", "twin")
    assert backlog.read_all(store) == 1
    step(-HOUR)
    (tmp_path / "broker").mkdir()
    with Coordinator(settings, store, Broker(folder=tmp_path / "broker"), serving=False):
        wait_for(lambda: jobs.get(store, job_id).is_final, "the held page", timeout=20)
    job = jobs.get(store, job_id)
    assert job.pages.done == 2 and job.created_at <= job.finished_at


def test_rates_leave_out_the_hour_that_comes_again(store, settings, step):
    monitor = ClockMonitor(settings, store)
    for _ in range(6):
        step(HOUR / 6)
        backlog.add_job(store, count=2)
        backlog.read_all(store)
    monitor.check()
    step(-HOUR + 1)
    monitor.check()
    assert overview.take(store, 15).recent.pages_read <= 4
    assert sum(work.pages_read for work in history.work_by_device(store).values()) == 12


def test_without_a_coordinator_no_duration_is_negative_and_no_dead_role_alive(store, step):
    job_id = backlog.add_job(store, count=2)
    backlog.commit(store, backlog.claim(store, backlog.dispatch_all(store)[0]))
    fleet.heartbeat(store, fleet.Role("coordinator"))
    step(-HOUR)
    told = " ".join(problems(store, 15))
    assert "no coordinator" in told and "clock went back" in told
    view = overview.take(store, 15)
    assert (view.oldest_wait, view.coordinators) == (0, [])
    control.cancel(store, job_id)
    lines = []
    summarise(store, jobs.get(store, job_id), lines.append)
    assert lines[0] == f"Job {job_id}: cancelled" and "pages/s" not in "".join(lines)
