import subprocess
import sys

import pytest

# In a process of its own, since a Celery worker takes over much global state.
SCRIPT = """
import sys, threading, time
from pathlib import Path
from pagemill.broker import consumer
from pagemill.broker.app import Broker, page_queue
from pagemill.broker.publisher import Publisher
from pagemill.db.queue import Dispatch

# A loop that waited for its timeout between tasks would now never finish.
consumer._IDLE_SECONDS = 3600
broker = Broker(sys.argv[1]) if "://" in sys.argv[1] else Broker(folder=Path(sys.argv[1]))
Publisher(broker, "test").publish(Dispatch(n, "fast", 1) for n in range(1, 101))
queue, seen, finished = page_queue("test", "fast"), [], threading.Event()

def process(page_id):
    time.sleep(0.002)
    seen.append(page_id)
    if len(seen) == 100:
        finished.set()

worker = consumer.PageConsumer(broker, "test@host", 2, queue, lambda: queue, process)
threading.Thread(target=worker.run, daemon=True).start()
finished.wait()
print(sorted(seen) == list(range(1, 101)))
"""


@pytest.mark.parametrize("kind", ["redis", "folder"])
def test_the_loop_never_waits_between_tasks(kind, request, tmp_path):
    broker = request.getfixturevalue("redis_server").url if kind == "redis" else tmp_path
    done = subprocess.run([sys.executable, "-c", SCRIPT, broker], capture_output=True, text=True, timeout=90)
    assert done.stdout == "True\n", done.stderr
