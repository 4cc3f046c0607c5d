"""What pagemill assumes of Celery's and Kombu's internals, checked against the installed versions."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from celery import Celery

from pagemill.broker.app import READ_PAGE, Broker, make_app, page_queue
from pagemill.broker.celery_compat import TaskMessage, decode_entry, redis_lists, task_and_id
from pagemill.broker.publisher import Publisher
from pagemill.db.queue import Dispatch
from pagemill.errors import BrokerUnavailableError

# In a process of its own, since a Celery worker takes over much global state.
CONSUMER = """
import sys, threading, time
from pathlib import Path
from pagemill.broker import celery_compat
from pagemill.broker.app import Broker, page_queue
from pagemill.broker.consumer import PageConsumer
from pagemill.broker.task_outcome import EVENT_TYPES, TaskOutcome

url, idle, count, switch_after = sys.argv[1:]
celery_compat._IDLE_SECONDS = float(idle)
broker = Broker(url) if "://" in url else Broker(folder=Path(url))
seen, finished = [], threading.Event()

def wanted():
    return page_queue("test", "fast" if len(seen) < int(switch_after) else "standard")

def process(page_id, free_slot):
    time.sleep(0.002)
    free_slot()
    seen.append(page_id)
    if len(seen) == int(count):
        finished.set()
    # However a task ends, its message is acknowledged and does not come again.
    return TaskOutcome(list(EVENT_TYPES)[page_id % 4], {"page": page_id, "outcome": "any"})

consumer = PageConsumer(broker, "test@host", 2, wanted(), wanted, process)
threading.Thread(target=consumer.run, daemon=True).start()
finished.wait()
print(sorted(seen))
"""


@pytest.fixture(params=["redis", "folder"])
def broker(request, tmp_path):
    return (
        Broker(request.getfixturevalue("redis_server").url)
        if request.param == "redis"
        else Broker(folder=tmp_path)
    )


def publish(broker, ids, profile="fast", priority=1):
    with closing(Publisher(broker, "test")) as publisher:
        publisher.publish(Dispatch(page_id, profile, priority) for page_id in ids)


def consume(broker, count, *, idle=0.05, switch_after=10**6):
    arguments = map(str, (broker.url or broker.folder, idle, count, switch_after))
    done = subprocess.run(
        [sys.executable, "-c", CONSUMER, *arguments], capture_output=True, text=True, timeout=90
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_consumer_never_waits_between_tasks(broker):
    publish(broker, range(1, 101))
    # A loop that waited for its timeout between tasks would never finish.
    assert consume(broker, 100, idle=3600) == list(range(1, 101))


def test_the_consumer_drops_what_is_no_page_and_follows_the_wanted_queue(broker):
    with make_app(broker) as app:
        queue = page_queue("test", "fast")
        app.send_task("another.task", (7,), queue=queue)
        app.send_task(READ_PAGE, ("8",), queue=queue)
        app.send_task(READ_PAGE, (9,), queue=queue, countdown=0.01)
    publish(broker, [1, 2])
    publish(broker, [3], "standard")
    assert consume(broker, 3, switch_after=2) == [1, 2, 3]


def test_junk_among_pages_that_are_taken_together_costs_none_of_them(redis_server):
    broker = Broker(redis_server.url)
    for page_id in range(1, 121, 2):
        publish(broker, [page_id, page_id + 1])
        redis_server.client.lpush(redis_lists(page_queue("test", "fast"))[1], b"junk", b"{}")
    assert consume(broker, 120) == list(range(1, 121))


def test_a_page_is_published_as_celery_would_send_it(redis_server):
    queue = page_queue("test", "fast")
    with make_app(Broker(redis_server.url)) as app:
        app.send_task(READ_PAGE, (7,), queue=queue, priority=3, ignore_result=True)
    publish(Broker(redis_server.url), [7, 8])
    theirs, ours, other = (json.loads(redis_server.client.rpop(redis_lists(queue)[1])) for _ in range(3))
    assert ours["headers"]["id"] != other["headers"]["id"]
    ours = json.loads(json.dumps(ours).replace(ours["headers"]["id"], theirs["headers"]["id"]))
    del ours["properties"]["delivery_tag"]
    for part in ("headers", "properties"):
        assert ours.pop(part).items() <= theirs.pop(part).items()
    assert ours == theirs


def test_a_queue_lies_in_four_redis_lists(redis_server):
    with Celery(broker=redis_server.url, set_as_current=False) as app:
        for priority in range(10):
            app.send_task("a.task", queue="q", priority=priority)
    assert sorted(key.decode() for key in redis_server.client.scan_iter(_type="list")) == redis_lists("q")


def test_an_entry_of_such_a_list_decodes(redis_server):
    def entry(**options):
        with Celery(broker=redis_server.url, set_as_current=False) as app:
            app.send_task("a.task", ["é"], {"n": 1}, task_id="id-1", queue="q", **options)
        return redis_server.client.lpop("q")

    assert decode_entry(entry()) == TaskMessage("a.task", "id-1", ["é"], {"n": 1}, has_extras=False)
    assert all(decode_entry(entry(**extra)).has_extras for extra in ({"countdown": 9}, {"expires": 9}))
    pickled = entry(serializer="pickle")
    assert (task_and_id(pickled), decode_entry(pickled)) == (("a.task", "id-1"), None)
    assert (task_and_id(b"junk"), decode_entry(entry(compression="zlib"))) == (None, None)


def test_a_dead_connection_is_noticed_and_replaced(redis_server):
    with closing(Publisher(Broker(redis_server.url), "test")) as publisher:
        publisher.check()
        redis_server.stop()
        with pytest.raises(BrokerUnavailableError):
            publisher.check()
        redis_server.start()
        publisher.check()


def test_the_folder_gives_each_message_once_and_the_urgent_first(tmp_path):
    broker = Broker(folder=tmp_path)
    publish(broker, range(2, 60), priority=2)
    publish(broker, [1], priority=0)

    def take(limit):
        with make_app(broker).connection_for_read() as connection:
            messages = (
                connection.default_channel.basic_get(page_queue("test", "fast"), no_ack=True)
                for _ in range(limit)
            )
            return [message.decode()[0][0] for message in messages if message]

    assert take(1) == [1]
    with ThreadPoolExecutor() as pool:
        assert sorted(page for taken in pool.map(take, [60] * 3) for page in taken) == list(range(2, 60))
