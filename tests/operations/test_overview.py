import io
import re

import pytest
from prometheus_client import generate_latest
from rich.console import Console
from sqlalchemy import URL, Engine, event

from pagemill.broker.app import Broker
from pagemill.cli.monitor import frame
from pagemill.dashboard import charts, overview, words
from pagemill.dashboard.findings import diagnose
from pagemill.dashboard.metrics import StoreCollector
from pagemill.db import control, fleet, jobs, page_totals, pages, schema
from pagemill.db.database import Store
from pagemill.db.records import PackedPage, PageMetrics
from pagemill.errors import ConflictError, NotFoundError
from pagemill.jobs.status import job_status
from pagemill.request import AcceptedRequest
from pagemill.results import EngineInfo, Page
from tests.support import backlog
from tests.support.history import add_events, add_job, add_work, add_worker
from tests.support.servers import free_port

LEASE = 600


@pytest.fixture(autouse=True)
def _coordinator(store):
    fleet.heartbeat(store, fleet.Role("coordinator", "c"))


def add_working(store, device_id, rate=1, busy=0.9, **values):
    add_worker(
        store, device_id, **{"pages_per_second": rate, "busy_share": busy, "working_seconds": 600} | values
    )
    sums = {"pages_read": 60 * rate, "busy_seconds": 60 * busy, "lines": 30, "batch_rows": 40}
    add_work(store, [{"minute": store.now() // 60, "device_id": device_id} | sums])


def findings(store, broker=None):
    return diagnose(store, LEASE, overview.take(store, LEASE), broker)


def sentences(store, broker=None):
    return [finding.sentence for finding in findings(store, broker)]


def scrape(store, broker=None):
    return generate_latest(StoreCollector(store, LEASE, broker)).decode()


def silence_all(store):
    with store.write() as connection:
        connection.execute(schema.roles.update().values(seen_at=schema.roles.c.seen_at - LEASE - 1))


def test_a_working_fleet_has_figures_and_no_findings(store):
    add_job(store, 360)
    for name, rate in (("a", 1), ("b", 2)):
        add_working(store, name, rate)
    view = overview.take(store, LEASE)
    assert (view.rate, view.forecast.seconds_left, view.oldest_wait) == pytest.approx(
        (3, 120, 3600), rel=0.01
    )
    device = view.devices[1]
    assert (device.rate, device.busy_share, device.batch_fill) == pytest.approx((2, 0.9, 0.75))
    assert findings(store) == []
    assert {"pagemill_pages_per_second 3.0", "pagemill_backlog_seconds 120.0"} <= set(
        scrape(store).split("\n")
    )


@pytest.mark.parametrize(("busy", "limit"), [(0.95, "card"), (0.5, "host")])
def test_a_gpu_says_whether_it_or_its_host_is_the_limit(store, busy, limit):
    add_job(store, 360)
    for name in "gpu", "host/cpu":
        add_working(store, name, busy=busy, provider="torch")
    limits = {device.role.device_id: device.limit for device in overview.take(store, LEASE).devices}
    assert limits == {"gpu": limit, "host/cpu": None}


def test_there_is_no_finish_time_while_nothing_moves(store):
    job_id = add_job(store, 100)
    add_working(store, "idle", pages_per_second=0)
    add_working(store, "killed", silent=20)
    add_working(store, "quarantined", state="quarantined")
    view = overview.take(store, LEASE)
    assert (view.rate, words.backlog_end(view), words.job_end(view.jobs[0])) == (0, "unknown", "unknown")
    assert job_status(store, LEASE, jobs.get(store, job_id)).seconds_left is None
    assert "backlog_seconds" not in scrape(store)


def test_a_jobs_status_has_its_share_of_the_rate(store):
    add_working(store, "a", 4)
    ids = add_job(store, 100), add_job(store, 20), add_job(store, 80, priority="low")
    add_job(store, 50, state="paused")
    found = [job_status(store, LEASE, jobs.get(store, job_id)) for job_id in ids]
    assert [(job.pages_per_second, job.seconds_left) for job in found] == [(2, 30), (2, 10), (0, 50)]


def test_finish_times_follow_priorities_and_sharing(store):
    add_working(store, "a")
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
    assert (view.backlog.pages, view.backlog.paused_pages, view.forecast.seconds_left) == (661, 500, None)


def test_each_trouble_gets_its_sentence(store):
    add_job(store, 5)
    add_job(store, 5, profile="accurate")
    add_working(store, "auto", provider="cpu", passed_over="cuda (Card): driver_version_unsupported")
    add_working(store, "chosen", busy=0.1, provider="cpu", trace="cpu (Core): selected: fine")
    add_worker(store, "lost", silent=LEASE + 60)
    add_worker(store, "stopped", silent=2 * LEASE, state="stopped")
    add_worker(store, "quarantined", state="quarantined", detail="repeated failures")
    add_worker(store, "not yet stalled", stalled_seconds=200)
    add_worker(store, "stalled", stalled_seconds=400)
    add_working(store, "starved", busy=0.1)
    add_working(store, "warming up", busy=0.1, working_seconds=20)
    add_working(store, "failed")
    add_events(store, [("failed", "hang", store.now() - 120), ("chosen", "lost", store.now() - 7200)])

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
    phrases = ["is quarantined", "no worker for the profile accurate", "silent for 11 min", "none in 7 min"]
    phrases += ["cuda (Card): driver_version_unsupported", "failed 2 min ago: hang", "busy 10%"]
    assert [phrase in f.sentence for phrase, f in zip(phrases, found, strict=True)] == [True] * 7
    text = scrape(store)
    assert 'pagemill_worker_trouble{device="starved",kind="starved"} 1.0' in text
    assert 'pagemill_worker_state{device="lost",state="lost"} 1.0' in text


def test_an_old_job_that_is_resumed_raises_no_alarm(store):
    job_id = add_job(store, 5, state="paused")
    add_worker(store, "a")
    assert findings(store) == []
    control.resume(store, job_id)
    assert findings(store) == []


def test_a_replaced_worker_is_a_warning_until_it_is_dismissed(store):
    add_worker(store, "old/gpu", silent=LEASE + 60)
    add_worker(store, "new/gpu", age=30)
    assert [(f.kind, f.urgent) for f in findings(store)] == [("lost", False)]
    for name, error in (("new/gpu", ConflictError), ("none", NotFoundError), ("", NotFoundError)):
        with pytest.raises(error):
            fleet.dismiss(store, name, LEASE)
    for _ in range(2):
        fleet.dismiss(store, "old/gpu", LEASE)
    assert findings(store) == []
    assert 'pagemill_worker_state{device="old/gpu",state="lost"} 0.0' in scrape(store)
    kinds = [(event.kind, event.times) for event in overview.take(store, LEASE).devices[1].timeline]
    assert kinds == [("dismissed", 1), ("last heartbeat", 1), ("started", 1)]


def test_blame_and_recovery_are_stated_of_the_last_failure_only(store):
    add_worker(store, "a")
    at = store.now() - 180

    def after(*kinds):
        add_events(store, [("a", kind, at) for kind in kinds])
        return " ".join(sentences(store))

    assert "A page was to blame" in after("lost", "lost", "cleared")
    assert "blame" not in after("lost")
    assert "recovered from quarantine 3 min ago" in after("quarantined", "hang", "hang", "recovered")
    kinds = [(event.kind, event.times) for event in overview.take(store, LEASE).devices[0].timeline]
    assert kinds[:4] == [("recovered", 1), ("hang", 2), ("quarantined", 1), ("lost", 1)]


def test_a_device_that_reads_nothing_between_quarantines_is_urgent(store):
    add_worker(store, "a")
    add_events(store, [("a", kind, store.now() - 60) for kind in ("quarantined", "recovered", "lost")])
    (found,) = findings(store)
    assert found.urgent and "reads no page" in found.sentence
    add_work(store, [{"minute": store.now() // 60, "device_id": "a", "pages_read": 1}])
    assert [finding.urgent for finding in findings(store)] == [False]


def test_a_worker_that_dies_again_and_again_is_named(store):
    add_worker(store, "a")
    add_events(store, [("a", "restarted", store.now() - 60)])
    assert findings(store) == []
    add_events(store, [("a", "restarted", store.now() - 30)])
    assert "restarted 2 times" in sentences(store)[0]
    assert 'pagemill_worker_trouble{device="a",kind="restarting"} 1.0' in scrape(store)


@pytest.mark.parametrize(("read", "urgent"), [(0, [True]), (100, [False]), (1000, [])])
def test_failing_pages_are_stated_with_their_job_and_cause(store, read, urgent):
    add_worker(store, "a")
    add_job(store, 5)
    job_id = add_job(store, 20)
    with store.write() as connection:
        its_pages = schema.pages.update().where(schema.pages.c.job_id == job_id)
        connection.execute(its_pages.values(state="failed", error="models_unavailable: no such file"))
        ended = {"state": "failed", "pages_failed": 20, "finished_at": store.now()}
        connection.execute(schema.jobs.update().where(schema.jobs.c.id == job_id).values(ended))
    add_work(store, [{"minute": store.now() // 60, "device_id": "a", "pages_read": read, "pages_failed": 20}])
    assert [finding.urgent for finding in findings(store)] == urgent
    assert all(f"20 failed. In job {job_id}: models_unavailable" in found for found in sentences(store))


def test_a_missing_worker_is_explained(store):
    assert sentences(store)[0].startswith("No worker is running")
    fleet.record_failed_start(store, {"accurate": "no models"})
    assert re.fullmatch("A worker on .* could not start: no models", *sentences(store))
    add_job(store, 5, profile="accurate")
    assert re.fullmatch("A worker on .* could not start: no models", *sentences(store))
    fleet.retire_predecessors(store, fleet.Role("worker", device_id="a"))
    assert sentences(store)[0].startswith("There is no worker for the profile accurate")
    add_worker(store, "a", refused_profiles={"accurate": "no models"})
    assert re.fullmatch("The worker on a cannot load the profile accurate.*: no models", *sentences(store))


def test_everything_that_is_down_is_named(store):
    jobs.create(store, AcceptedRequest(sources=("/in",), profile="fast"))
    silence_all(store)
    broker = Broker(f"redis://127.0.0.1:{free_port()}")
    causes = [sentence.partition(".")[0] for sentence in sentences(store, broker)]
    assert causes == [
        "There is no coordinator",
        "There is no worker for the profile fast",
        "The broker is down",
    ]
    assert "pagemill_broker_up 0.0" in scrape(store, broker)


def test_a_store_that_takes_no_writes_is_the_only_cause_named(store):
    add_job(store, 5)
    add_worker(store, "a")
    silence_all(store)
    read_only = "PRAGMA query_only = ON" if store.is_sqlite else "SET default_transaction_read_only = on"
    event.listen(store._engine, "checkout", lambda connection, *_: connection.execute(read_only))
    assert re.fullmatch("The store .* cannot be written: .*read-?only.*", *sentences(store))
    assert "pagemill_store_writable 0.0" in scrape(store)


def test_pages_are_counted_by_recogniser_and_flag_with_their_structure_time(store):
    backlog.add_job(store, count=4)
    kinds = [
        Page(1, "read", flags=("mirrored", "low_confidence"), recogniser="letters@2"),
        Page(2, "read", flags=("mirrored",)),
        Page(3, "read"),
        Page(4, "native"),
    ]
    metrics = PageMetrics("a", stage_seconds={"detect": 1, "detect_tables": 2, "recognise_tesseract": 4})
    alone, *group = (
        pages.reading_of(
            store,
            backlog.claim(store, sent),
            PackedPage.of(page),
            EngineInfo("cpu", "", sent.profile),
            metrics,
        )
        for sent, page in zip(backlog.dispatch_all(store), kinds, strict=True)
    )
    # The second time, the leases are over.
    for _ in range(2):
        pages.commit_group(store, [alone])
        pages.commit_group(store, group)
    assert page_totals.read(store) == {
        "recogniser": {"letters@2": 1, "general": 2, "none": 1},
        "flag": {"mirrored": 2, "low_confidence": 1},
    }
    assert {
        'pagemill_recogniser_pages_total{recogniser="letters@2"} 1.0',
        'pagemill_flagged_pages_total{flag="mirrored"} 2.0',
        'pagemill_flagged_pages_total{flag="uncertain_table"} 0.0',
        "pagemill_structure_seconds_total 8.0",
    } <= set(scrape(store).splitlines())


def test_a_small_jobs_bar_does_not_read_zero(store):
    now = store.now()
    add_work(store, [{"minute": now // 60 - 240, "device_id": "a", "pages_read": 3}])
    labels = [charts.period(store, name, now).charts[0].bars[0].label for name in ("day", "week")]
    assert labels == ["3 pages in 15 min, 0.0033 pages/s", "3 pages in 2 h 0 min, 0.00042 pages/s"]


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
    add_working(store, "a")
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
