from collections import Counter
from contextlib import closing
from types import SimpleNamespace

import pytest

from pagemill.broker.app import Broker, make_app, page_queue
from pagemill.broker.publisher import Publisher
from pagemill.coordinator import dispatcher
from pagemill.coordinator.dispatcher import Dispatcher
from pagemill.db import control, fleet, jobs, pages
from pagemill.jobs.status import problems
from tests.support.backlog import add_job, commit


class Rig:
    def __init__(self, store, broker, publisher):
        self.store = store
        self.publisher = publisher
        self.dispatcher = Dispatcher(store, publisher, 60)
        self.impatient = Dispatcher(store, publisher, -1)
        self.channel = make_app(broker).connection().default_channel
        self.queue = page_queue(store.id, "standard")

    @property
    def length(self):
        return self.channel._size(self.queue)

    def take_next(self):
        (page_id,), _, _ = self.channel.basic_get(self.queue, no_ack=True).decode()
        return page_id

    def read_next(self):
        """Take a message as a worker would, and return its page's job."""
        held = pages.claim(self.store, self.take_next(), "standard", "worker", 60)
        commit(self.store, held)
        return held.job_id


@pytest.fixture(params=["redis", "folder"])
def rig(request, store, tmp_path):
    is_redis = request.param == "redis"
    broker = Broker(request.getfixturevalue("redis_server").url) if is_redis else Broker(folder=tmp_path)
    with closing(Publisher(broker, store.id)) as publisher:
        yield Rig(store, broker, publisher)


def test_the_broker_holds_a_window_however_long_nobody_reads(rig):
    add_job(rig.store, count=2000)
    for _ in range(5):
        rig.impatient.feed()
        rig.impatient.sweep(reclaim=True)
    assert rig.length == 8


def test_the_window_settles_on_the_speed_at_which_pages_are_taken(rig, monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(dispatcher, "time", clock)
    feeding = Dispatcher(rig.store, rig.publisher, 60)
    fleet.heartbeat(rig.store, fleet.Role("worker", profile="standard", lanes=1))
    add_job(rig.store, count=1500)
    waiting = []
    for step in range(60):
        clock.now += 0.125
        if step % 4 == 0:
            feeding.sweep(reclaim=False)
        feeding.feed()
        waiting.append(rig.length)
        ids = [rig.take_next() for _ in range(min(20, rig.length))]
        pages.claim_group(rig.store, ids, "standard", "worker", 60)
    # Half a second's pages, and two for the lane.
    assert set(waiting[20:]) == {82}


def test_what_the_broker_lost_is_published_again(rig):
    job = add_job(rig.store, count=3)
    rig.impatient.feed()
    rig.channel._purge(rig.queue)
    rig.dispatcher.sweep(reclaim=True)
    assert [rig.read_next() for _ in range(rig.length)] == [job] * 3


def test_an_urgent_job_passes_a_full_window(rig):
    add_job(rig.store, count=100, priority="low")
    rig.dispatcher.feed()
    normal = add_job(rig.store, count=100)
    rig.dispatcher.feed()
    urgent = add_job(rig.store, priority="high")
    rig.dispatcher.feed()
    assert [rig.read_next(), rig.read_next()] == [urgent, normal]


def test_jobs_of_one_priority_share_and_a_lower_one_waits(rig):
    equals = [add_job(rig.store, count=count) for count in (500, 30, 30)]
    add_job(rig.store, count=50, priority="low")
    served = Counter()
    for _ in range(45):
        rig.dispatcher.feed()
        served[rig.read_next()] += 1
    assert set(served) == set(equals)
    assert max(served.values()) - min(served.values()) <= 3


def test_status_says_why_nothing_is_moving(store):
    job = add_job(store, profile="accurate")

    def reasons():
        return " ".join(problems(store, 60, jobs.get(store, job)))

    assert "no coordinator" in reasons()
    fleet.heartbeat(store, fleet.Role("coordinator", "c", state="broker_down", detail="refused"))
    assert "The broker is down. refused" in reasons()
    fleet.heartbeat(store, fleet.Role("coordinator", "c"))
    fleet.heartbeat(store, fleet.Role("worker", profiles=("fast",)))
    assert reasons().startswith("There is no worker for the profile accurate.")
    worker = {"id": "w", "profiles": ("accurate",), "device_id": "host/gpu"}
    fleet.heartbeat(store, fleet.Role("worker", state="quarantined", **worker))
    assert reasons().startswith("The device host/gpu () is quarantined")
    fleet.heartbeat(store, fleet.Role("worker", **worker))
    assert reasons() == ""
    control.pause(store, job)
    assert "paused" in reasons()
