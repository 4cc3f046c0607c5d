"""The Redis stream and the Celery task, stepped by hand against a real Redis."""

import json
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
from celery import Celery

from pagemill.broker.app import Broker
from pagemill.broker.streams import EVENT_STREAM, SUBMIT_STREAM, connect
from pagemill.coordinator.context import CoordinatorContext
from pagemill.coordinator.intake import services
from pagemill.coordinator.intake.celery_consumer import CeleryConsumer
from pagemill.coordinator.intake.handler import SubmissionHandler
from pagemill.coordinator.intake.stream_consumer import GROUP, StreamConsumer
from pagemill.db import control, jobs


class Coordinator:
    """The intake's three loops, without their threads."""

    def __init__(self, settings, store, server):
        self.context = CoordinatorContext(
            settings, store, Broker(server.url), threading.Event(), serving=True
        )
        self.client = connect(server.url)
        self.handler = SubmissionHandler(settings, store, lambda: None)
        self.stream = StreamConsumer(self.client, self.handler, reclaim_seconds=0)
        self.celery = CeleryConsumer(self.client, self.handler)

    def drain(self):
        while self.client.xlen(SUBMIT_STREAM):
            self.stream.step()

    def events(self):
        while not services.publish_events(self.context, self.client):
            pass
        entries = self.client.xrange(EVENT_STREAM)
        return [{name.decode(): text.decode() for name, text in fields.items()} for _, fields in entries]


@pytest.fixture
def make_coordinator(settings, store, redis_server, root):
    def make(**values):
        return Coordinator(
            settings.model_copy(update={"allowed_roots": (str(root),)} | values), store, redis_server
        )

    return make


@pytest.fixture
def send(redis_server, root):
    def send(**fields):
        job = json.dumps({"sources": [str(root)]} | fields)
        return redis_server.client.xadd(SUBMIT_STREAM, {"job": job}).decode()

    return send


def test_entries_from_before_the_start_and_after_a_wipe(make_coordinator, send, store, redis_server, caplog):
    caplog.set_level(logging.DEBUG, "pagemill")
    entry = send(idempotency_key="k", password="hunter2", labels={"box": "7"})
    coordinator = make_coordinator()
    coordinator.drain()
    (accepted,) = coordinator.events()
    assert (accepted["type"], accepted["entry"], accepted["idempotency_key"]) == ("job.accepted", entry, "k")
    assert json.loads(accepted["json"])["data"]["labels"] == {"box": "7"}
    assert redis_server.client.xpending(SUBMIT_STREAM, GROUP)["pending"] == 0
    assert "hunter2" not in str(accepted) + caplog.text

    # The ending outlasts the wipe in the outbox, and the resent request finds its job.
    control.cancel(store, accepted["job"])
    control.cancel(store, accepted["job"])
    redis_server.client.flushall()
    send(idempotency_key="k", password="hunter2", labels={"box": "7"})
    coordinator.drain()
    told = [(event["type"], event["job"], event["state"]) for event in coordinator.events()]
    assert told == [(kind, accepted["job"], "cancelled") for kind in ("job.finished", "job.accepted")]


def test_a_bad_entry_is_rejected_and_harms_nothing(make_coordinator, send, store, redis_server, tmp_path):
    raw = [
        {"job": b"\xff\xfe\xfd"},
        {"job": "[]"},
        {"other": "x"},
        {"job": " " * (5 << 20)},
        {"status": "\0"},
    ]
    for fields in raw:
        redis_server.client.xadd(SUBMIT_STREAM, fields)
    send(idempotency_key="outside", sources=[str(tmp_path)])
    send(idempotency_key="\ud800")
    send(idempotency_key="k")
    send(idempotency_key="k", priority="low")
    coordinator = make_coordinator()
    coordinator.drain()
    events = coordinator.events()
    assert [event.get("code") for event in events] == [
        *["invalid_request"] * 3,
        *["too_large", "not_found", "not_allowed", "invalid_request", None, "conflict"],
    ]
    assert (events[5]["type"], events[5]["idempotency_key"]) == ("job.rejected", "outside")
    assert len(jobs.recent(store, 10)) == 1


def test_a_death_before_or_after_the_commit_gives_one_job(make_coordinator, send, store, monkeypatch):
    dying = make_coordinator()
    dying.client.xgroup_create(SUBMIT_STREAM, GROUP, "0", mkstream=True)
    before = send()
    dying.client.xreadgroup(GROUP, "dead", {SUBMIT_STREAM: ">"})
    after = send()

    def lose_connection():
        raise redis.ConnectionError

    monkeypatch.setattr(dying.client, "pipeline", lose_connection)
    with pytest.raises(redis.ConnectionError):
        StreamConsumer(dying.client, dying.handler, reclaim_seconds=60).step()
    assert len(jobs.recent(store, 10)) == 1 and dying.client.xpending(SUBMIT_STREAM, GROUP)["pending"] == 2

    heir = make_coordinator()
    heir.drain()
    assert [event["entry"] for event in heir.events()] == [after, before]
    assert len(jobs.recent(store, 10)) == 2


def test_two_coordinators_take_nothing_twice_and_trim_the_events(make_coordinator, send, store):
    for _ in range(130):
        send()
    pair = [make_coordinator(max_events=100) for _ in range(2)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(Coordinator.drain, pair))
    assert len(jobs.recent(store, 1000)) == 130
    assert 100 <= len(pair[0].events()) < 130


def test_entries_wait_while_the_backlog_is_full(make_coordinator, send, store):
    coordinator = make_coordinator(max_open_jobs=1)
    send()
    coordinator.drain()
    waiting = send()
    coordinator.stream.step()
    (first,) = coordinator.events()
    control.cancel(store, first["job"])
    coordinator.drain()
    assert coordinator.events()[-1]["entry"] == waiting and len(jobs.recent(store, 10)) == 2


def test_a_foreign_celery_app(make_coordinator, store, redis_server, root):
    request = {"sources": [str(root)]}
    with Celery("theirs", broker=redis_server.url, set_as_current=False) as app:
        for _ in range(40):
            app.send_task("theirs.task", ["pagemill.submit"])
        theirs = redis_server.client.lrange("celery", 0, -1)
        good = [
            app.send_task("pagemill.submit", [request]),
            app.send_task("pagemill.submit", kwargs=request, queue="pagemill.submit"),
            app.send_task("pagemill.submit", kwargs={"job": request}, queue="pagemill.submit", priority=5),
            app.send_task("pagemill.submit", [json.dumps(request)], queue="pagemill.submit"),
        ]
        app.send_task("pagemill.submit", [request], queue="pagemill.submit", serializer="pickle")
        app.send_task("pagemill.submit", [request], queue="pagemill.submit", countdown=60)
        app.send_task("pagemill.submit", [request, request], queue="pagemill.submit")
    # One message twice, as after a death between commit and removal, and one that is none.
    redis_server.client.lpush("pagemill.submit", redis_server.client.lindex("pagemill.submit", -1), "junk")
    coordinator = make_coordinator()
    for _ in range(3):
        coordinator.celery.step()
    events = coordinator.events()
    assert sorted(e["entry"] for e in events if e["type"] == "job.accepted") == sorted(
        task.id for task in good
    )
    assert len(events) == 8 and len(jobs.recent(store, 10)) == 4
    assert redis_server.client.lrange("celery", 0, -1) == theirs
    assert redis_server.client.llen("pagemill.submit") == 0
