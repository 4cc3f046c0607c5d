"""Kill each role, and Redis, while producers submit. Every acknowledged job must then finish, once.

python -m benchmarks.api_kills [--rounds 3] [--postgres]
"""

import argparse
import itertools
import json
import random
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from benchmarks.api_system import KEY, running
from pagemill import Client
from pagemill.store import jobs
from tests.support.servers import wait_for
from tests.support.system import write_scan

ROUTES = ("upload", "upload", "reference", "redis", "redis")


def produce(system, number, route, stop, acknowledged):
    with Client(system.redis.url if route == "redis" else system.url, KEY, patience=180) as client:
        for count in itertools.takewhile(lambda _: not stop.wait(0.1), itertools.count()):
            key = f"{route}-{number}-{count}"
            # A page of its own, so that no job can do with another's result.
            scan = write_scan(system.inbox / f"{key}.png", key)
            acknowledged[key] = client.submit(scan, upload=route == "upload", idempotency_key=key).id


def kill(system, role):
    if role == "redis":
        system.redis.stop()
        system.redis.start()
        return
    getattr(system, role).kill()
    getattr(system, role).wait()
    setattr(system, role, system.start(role))
    if role == "worker":
        system.wait_ready(system.worker)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    stop, acknowledged, roles = threading.Event(), {}, ("api", "coordinator", "redis", "worker")
    with (
        running(postgres=options.postgres, lease_seconds=6) as system,
        ThreadPoolExecutor(len(ROUTES)) as pool,
    ):

        def by_route():
            return Counter(key.partition("-")[0] for key in list(acknowledged))

        producers = [pool.submit(produce, system, *route, stop, acknowledged) for route in enumerate(ROUTES)]
        try:
            for role in roles * options.rounds:
                # Every route is in full flow again before the next kill.
                before = by_route()
                wait_for(lambda seen=before: len(by_route() - seen) == len(set(ROUTES)), "submissions")
                time.sleep(random.uniform(0, 0.5))
                kill(system, role)
        finally:
            stop.set()
        for producer in producers:
            producer.result()
        wait_for(lambda: not jobs.recent(system.store, 1, open_only=True), "the jobs", timeout=300)
        rows = system.rows("SELECT id, request, state, pages_done FROM jobs")
        finished = {json.loads(r.request)["idempotency_key"]: r.id for r in rows if r[2:] == ("done", 1)}
        lost, extra = len(acknowledged.items() - finished.items()), len(rows) - len(acknowledged)
        print(f"{len(roles) * options.rounds} kills: {', '.join(roles)}, {options.rounds} times each")
        print(f"{len(acknowledged):,} acknowledged jobs {dict(by_route())}: {lost} lost, {extra} made twice")
    sys.exit(bool(lost or extra))


if __name__ == "__main__":
    main()
