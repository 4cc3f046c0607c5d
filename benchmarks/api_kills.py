"""Kill each role, and Redis, while producers submit. Every acknowledged job must then finish, once.

python -m benchmarks.api_kills [--rounds 3] [--postgres]
"""

import argparse
import itertools
import json
import queue
import random
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from benchmarks.api_system import KEY, running
from pagemill import Client
from pagemill.db import jobs
from tests.support.servers import wait_for
from tests.support.system import write_scan

ROUTES = ("upload", "upload", "reference", "redis", "redis")
# Submissions per producer and kill, which bounds the run however slowly a role starts.
BURST = 5


def produce(system, number, route, turns, acknowledged, connected):
    with Client(system.redis.url if route == "redis" else system.url, KEY, patience=180) as client:
        if route != "redis":
            # A client is patient only with a server that has answered it before.
            list(client.jobs())
        connected.wait()
        for count in iter(turns.get, None):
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
    acknowledged, roles = {}, ("api", "coordinator", "redis", "worker")
    turns = [queue.SimpleQueue() for _ in ROUTES]
    connected = threading.Barrier(len(ROUTES), timeout=60)
    with (
        running(postgres=options.postgres, lease_seconds=6) as system,
        ThreadPoolExecutor(len(ROUTES)) as pool,
    ):

        def await_acknowledged(count):
            wait_for(lambda: len(acknowledged) >= count or any(p.done() for p in producers), "submissions")
            for producer in filter(Future.done, producers):
                producer.result()

        producers = [
            pool.submit(produce, system, n, ROUTES[n], turns[n], acknowledged, connected)
            for n in range(len(ROUTES))
        ]
        try:
            for number, role in enumerate(roles * options.rounds):
                for turn, count in itertools.product(turns, range(BURST)):
                    turn.put(number * BURST + count)
                # In the middle of the burst.
                await_acknowledged(number * BURST * len(ROUTES) + random.randint(1, BURST))
                kill(system, role)
                await_acknowledged((number + 1) * BURST * len(ROUTES))
                print(f"Killed the {role}; {len(acknowledged)} jobs acknowledged", flush=True)
        finally:
            for turn in turns:
                turn.put(None)
        for producer in producers:
            producer.result()
        # A job that is still open after this counts as lost.
        with suppress(AssertionError):
            wait_for(lambda: not jobs.recent(system.store, 1, open_only=True), "the jobs")
        rows = system.rows("SELECT id, request, state, pages_done FROM jobs")
        finished = {json.loads(r.request)["idempotency_key"]: r.id for r in rows if r[2:] == ("done", 1)}
        lost, extra = len(acknowledged.items() - finished.items()), len(rows) - len(acknowledged)
        print(f"{len(roles) * options.rounds} kills: {', '.join(roles)}, {options.rounds} times each")
        print(f"{len(acknowledged):,} acknowledged jobs: {lost} lost, {extra} made twice")
    sys.exit(bool(lost or extra))


if __name__ == "__main__":
    main()
