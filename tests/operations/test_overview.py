import io
import re

import pytest
from prometheus_client import generate_latest
from rich.console import Console
from sqlalchemy import URL, Engine, event

from pagemill.cli.monitor import frame
from pagemill.dashboard import overview, words
from pagemill.dashboard.findings import diagnose
from pagemill.dashboard.metrics import StoreCollector
from pagemill.db import control, fleet
from pagemill.db.database import Store
from tests.support import backlog
from tests.support.history import add_events, add_job, add_work, add_worker

LEASE = 600


@pytest.fixture(autouse=True)
def _at_the_end_of_a_minute(store, monkeypatch):
    """So that the three minutes that `work` writes are the rate's whole window."""
    now = store.now() // 60 * 60 + 59.999
    monkeypatch.setattr(store, "now", lambda: now)
    fleet.heartbeat(store, fleet.Role("coordinator"))


def work(store, device_id, rate=1, busy=0.9):
    sums = {"pages_read": 60 * rate, "busy_seconds": 60 * busy, "lines": 30, "batch_rows": 40}
    add_work(store, [{"minute": store.now() // 60 - n, "device_id": device_id} | sums for n in range(3)])


def findings(store):
    return diagnose(store, LEASE, overview.take(store, LEASE))


def test_a_working_fleet_has_figures_and_no_findings(store):
    add_job(store, 360)
    for name, rate in (("a", 1), ("b", 2)):
        add_worker(store, name)
        work(store, name, rate)
    view = overview.take(store, LEASE)
    assert (view.rate, view.seconds_left, view.oldest_wait) == pytest.approx((3, 120, 3600), rel=1e-3)
    device = view.devices[1]
    assert (device.rate, device.busy_share, device.batch_fill) == pytest.approx((2, 0.9, 0.75), rel=1e-3)
    assert findings(store) == []


@pytest.mark.parametrize(("busy", "limit"), [(0.95, "card"), (0.5, "host")])
def test_a_gpu_says_whether_it_or_its_host_is_the_limit(store, busy, limit):
    add_job(store, 360)
    for name, provider in ("gpu", "torch"), ("host/cpu", "torch"):
        add_worker(store, name, provider=provider)
        work(store, name, busy=busy)
    limits = {device.role.device_id: device.limit for device in overview.take(store, LEASE).devices}
    assert limits == {"gpu": limit, "host/cpu": None}


def test_a_job_just_begun_has_its_true_rate(store):
    add_job(store, 100, age=10)
    add_worker(store, "a")
    add_work(store, [{"minute": store.now() // 60, "device_id": "a", "pages_read": 50, "pages_reused": 900}])
    assert overview.take(store, LEASE).rate == pytest.approx(5)


def test_finish_times_follow_priorities_and_sharing(store):
    add_worker(store, "a")
    work(store, "a")
    expected = {
        add_job(store, 10, priority="low"): "3 min",
        add_job(store, 100): "2 min",
        add_job(store, 60, done=40): "70 s",
        add_job(store, 30, priority="high"): "30 s",
        add_job(store, 500, priority="high", state="paused"): "paused",
        add_job(store, 500, priority="high", profile="accurate"): "unknown",
        add_job(store, 2, done=1, priority="low", profile="medium"): "unknown",
    }
    view = overview.take(store, LEASE)
    assert {row.job.id: words.job_end(row) for row in view.jobs} == expected
    assert (view.backlog.pages, view.backlog.paused_pages, view.seconds_left) == (661, 500, None)


def test_each_trouble_gets_its_sentence(store):
    add_job(store, 5)
    add_job(store, 5, profile="accurate")
    add_worker(store, "auto", provider="cpu", passed_over="cuda (Card): driver_version_unsupported")
    add_worker(store, "chosen", provider="cpu", trace="cpu (Core): selected: fine")
    add_worker(store, "lost", silent=2 * LEASE)
    add_worker(store, "stopped", silent=2 * LEASE, state="stopped")
    add_worker(store, "quarantined", state="quarantined", detail="repeated failures")
    add_worker(store, "other profile", profiles=("standard",))
    add_worker(store, "just started", age=30)
    for name in ("starved", "stalled", "failed"):
        add_worker(store, name)
    for name, busy in (("auto", 0.9), ("chosen", 0.1), ("starved", 0.1), ("failed", 0.9)):
        work(store, name, busy=busy)
    add_events(store, [("failed", "hang", store.now() - 20), ("chosen", "lost", store.now() - 7200)])

    found = findings(store)
    assert [(f.kind, f.device_id, f.urgent) for f in found] == [
        ("held_up", "", True),
        ("held_up", "", True),
        ("lost", "lost", True),
        ("stalled", "stalled", True),
        ("auto_chose_cpu", "auto", False),
        ("failed", "failed", False),
        ("starved", "starved", False),
    ]
    phrases = ["is quarantined", "no worker for the profile accurate", "silent for 20 min", "finished none"]
    phrases += ["cuda (Card): driver_version_unsupported", "failed 20 s ago: hang", "busy 10%"]
    assert [phrase in f.sentence for phrase, f in zip(phrases, found, strict=True)] == [True] * 7
    text = generate_latest(StoreCollector(store, LEASE)).decode()
    assert 'pagemill_worker_trouble{device="starved",kind="starved"} 1.0' in text
    assert 'pagemill_worker_state{device="lost",state="lost"} 1.0' in text


def test_an_idle_worker_is_not_in_trouble(store):
    add_job(store, 5, state="paused")
    add_worker(store, "a")
    assert findings(store) == []


def test_counters_outlast_deleted_jobs_and_retired_devices(store):
    def counters():
        lines = generate_latest(StoreCollector(store, LEASE)).decode().splitlines()
        return [line for line in lines if "_total" in line and not line.startswith("#")]

    job_id = backlog.add_job(store, count=4)
    backlog.read_all(store)
    add_worker(store, "host/cpu", silent=2 * 86400)
    before = counters()
    assert {'pagemill_pages_total{outcome="read"} 4.0', "pagemill_cpu_seconds_total 2.0"} <= set(before)
    assert not any("host/cpu" in line for line in before)
    control.mark_deleted(store, job_id)
    while control.purge_some(store, job_id):
        pass
    assert counters() == before


def test_a_scrape_says_when_the_store_is_away(store, tmp_path):
    with Store(URL.create("sqlite", database=str(tmp_path / "gone" / "store.db"))) as away:
        assert generate_latest(StoreCollector(away, LEASE)).endswith(b"\npagemill_store_up 0.0\n")


def test_the_terminal_shows_names_as_text(store):
    job_id = add_job(store, 90, done=30, source="/[red]a\x1b[2J\udcff")
    add_worker(store, "a")
    work(store, "a")
    console = Console(file=io.StringIO(), width=120)
    console.print(frame(store, LEASE))
    lines = [" ".join(line.split()) for line in console.file.getvalue().splitlines()]
    assert lines[:2] == ["Healthy", "1.00 pages/s, 0 CPU-s a page, 60 pages waiting, done in 60 s"]
    assert "a cuda ready 1.00 90% –" in lines
    assert rf"{job_id} 30 of 90 0 60 s /[red]a\x1b[2J\udcff" in lines


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_pages_and_documents_are_reached_only_through_partial_indexes(store):
    """Those hold no finished rows. SQLite plans alike at any size, as it is given no statistics."""
    asked = []

    def note(connection, cursor, statement, parameters, context, many):
        asked.append((statement, parameters))

    event.listen(Engine, "before_cursor_execute", note)
    try:
        StoreCollector(store, LEASE).collect()
    finally:
        event.remove(Engine, "before_cursor_execute", note)
    with store.read() as connection:
        plans = [
            connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}", values).all() for sql, values in asked
        ]
    steps = {
        step.detail for plan in plans for step in plan if re.search(r" (pages|documents)\b", step.detail)
    }
    partial = "INDEX (pages_(due|waiting)|documents_(new|blocked))"
    assert steps and [step for step in steps if not re.search(partial, step)] == []
