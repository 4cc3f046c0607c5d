"""Many clients submit and poll at once. Each key is sent by two of them, and nothing is retried.

python -m benchmarks.api_load [--clients 50] [--seconds 60] [--postgres]
"""

import argparse
import itertools
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import httpx2

from benchmarks.api_system import KEY, running
from tests.support.system import write_scan


def produce(url, scan, pair, until):
    """Returns each request's status and seconds, and each submission's key and job."""
    answers, submissions = [], []
    with httpx2.Client(base_url=url, headers={"Authorization": f"Bearer {KEY}"}, timeout=60) as http:

        def ask(method, path, **options):
            response = http.request(method, path, **options)
            answers.append((response.status_code, response.elapsed.total_seconds()))
            return response.json()

        for number in itertools.takewhile(lambda _: time.monotonic() < until, itertools.count()):
            key = f"{pair}-{number}"
            upload, named = (
                {"files": {"files": (scan.name, scan.read_bytes())}},
                {"json": {"sources": [str(scan)]}},
            )
            job = ask(
                "POST", "/v1/jobs", headers={"Idempotency-Key": key}, **(upload if number % 2 else named)
            )
            if "id" in job:
                submissions.append((key, job["id"]))
                for path in ("", "/documents", ""):
                    time.sleep(0.2)
                    ask("GET", f"/v1/jobs/{job['id']}{path}")
    return answers, submissions


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    with running(postgres=options.postgres) as system, ThreadPoolExecutor(options.clients) as pool:
        scan, until = write_scan(system.inbox / "a.png", "Load"), time.monotonic() + options.seconds
        runs = list(pool.map(lambda n: produce(system.url, scan, n // 2, until), range(options.clients)))
        stored = Counter(dict(system.rows("SELECT state, count(*) FROM jobs GROUP BY state")))
    answers = [answer for run, _ in runs for answer in run]
    submissions = [submission for _, run in runs for submission in run]
    jobs = defaultdict(set)
    for key, job in submissions:
        jobs[key].add(job)
    statuses, seconds = Counter(status for status, _ in answers), sorted(took for _, took in answers)
    doubled = sum(len(ids) > 1 for ids in jobs.values())
    print(f"{len(answers):,} requests, by status: {dict(sorted(statuses.items()))}")
    print(f"Median {seconds[len(seconds) // 2]:.2f} s, 99th percentile {seconds[-len(seconds) // 100]:.2f} s")
    print(f"{len(submissions):,} submissions with {len(jobs):,} keys; {doubled} keys had more than one job")
    print(f"{stored.total():,} jobs in the store: {dict(stored)}")
    sys.exit(max(statuses) >= 400 or doubled or stored.total() != len(jobs))


if __name__ == "__main__":
    main()
