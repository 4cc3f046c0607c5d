"""Time the OCR page and /metrics on a large store.

    python -m benchmarks.dashboard_scale [--pages 5000000] [--database sqlite|postgresql]

The rows are made by SQL: 10,000 jobs of ten-page documents, a fifth of them still waiting; 32 devices with
every minute of the last eight days and every tenth day of three years; 50,000 device failures. Finished
pages share one result. The history is then merged as a coordinator would, and a real dashboard is asked.
"""

import argparse
import contextlib
import io
import json
import os
import statistics
import tempfile
import time
from pathlib import Path

import psutil

from pagemill.db import history
from pagemill.db.database import Store
from pagemill.request import AcceptedRequest
from tests.support.dashboard import Dashboard
from tests.support.history import add_worker
from tests.support.servers import PostgresServer
from tests.support.system import System

JOBS, DEVICES, FAILURES, REQUESTS = 10_000, 32, 50_000, 7
PATHS = ("/ocr?period=hour", "/ocr?period=day", "/ocr?period=week", "/metrics")


def fill(store: Store, pages: int) -> None:
    now, per_job, finished = int(store.now()), pages // JOBS, JOBS * 4 // 5
    request = json.dumps(AcceptedRequest(sources=("/scans",), profile="fast").model_dump())

    def series(count: int) -> str:
        numbers = f"SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < {count - 1}"
        return f"(WITH RECURSIVE s(n) AS ({numbers}) SELECT n FROM s)"

    def blob(text: str) -> str:
        return f"CAST(CAST({text} AS TEXT) AS {'BLOB' if store.is_sqlite else 'BYTEA'})"

    def by_job(job: str, done: object, waiting: object) -> str:
        return f"CASE WHEN {job} < {finished} THEN {done} ELSE {waiting} END"

    def work(minute: str, minutes: int) -> str:
        return f"""INSERT INTO throughput SELECT {minute}, 'host-' || d.n || '/gpu', 600, 0, 1, 48.123, 41.5,
            30000, 36000, 20.1, 9.2, 31.3, 18.4, 2.5 FROM {series(minutes)} m, {series(DEVICES)} d"""

    job, done = f"(n / {per_job // 10})", "'done'"
    statements = [
        f"""INSERT INTO jobs (id, state, request, priority, walked, pages_total, pages_done,
            created_at, finished_at)
            SELECT 'job' || n, {by_job("n", done, "'active'")}, '{request}', n - n / 3 * 3, true, {per_job},
            {by_job("n", per_job, 0)}, {now - 2 * JOBS} + n, {by_job("n", now - JOBS, "NULL")}
            FROM {series(JOBS)} s""",
        f"""INSERT INTO documents (id, job_id, state, location, location_hash, path, output_name)
            SELECT n, 'job' || {job}, {by_job(job, done, "'reading'")}, {", ".join([blob("n")] * 4)}
            FROM {series(pages // 10)} s""",
        f"""INSERT INTO results (id, key, status, flags, provider, device, profile, cpu_seconds, body)
            VALUES (1, {blob("1")}, 'read', '', 'cuda', 'Card', 'fast', 0, {blob("1")})""",
        f"""INSERT INTO pages (document_id, job_id, number, profile, state, result_id)
            SELECT d.id, job_id, p.n + 1, 'fast', CASE state WHEN 'done' THEN 'done' ELSE 'waiting' END,
            CASE state WHEN 'done' THEN 1 END FROM documents d CROSS JOIN {series(10)} p""",
        work(f"{now // 60} - m.n", 8 * 1440),
        work(f"{now // 60} - 14400 * (m.n + 1)", 110),
        f"""INSERT INTO device_events (device_id, kind, message, at)
            SELECT 'host-' || (n * {DEVICES} / {FAILURES}) || '/gpu', 'lost',
            'the device was removed', {now} - 14 * n FROM {series(FAILURES)} s""",
    ]
    with store.write() as connection:
        if not store.is_sqlite:
            # Without the checks of foreign keys, which would take most of the time.
            connection.exec_driver_sql("SET LOCAL session_replication_role = replica")
        for statement in statements:
            connection.exec_driver_sql(statement)
    while history.merge_some(store):
        pass
    if not store.is_sqlite:
        with store.read() as connection:
            # As autovacuum would have by now.
            connection.exec_driver_sql("VACUUM ANALYZE throughput, jobs")
            connection.exec_driver_sql("ANALYZE")
    for number in range(DEVICES):
        add_worker(store, f"host-{number}/gpu", pages_per_second=10)


def measure(system: System, pages: int) -> None:
    fill(system.store, pages)
    print(f"{system.rows('SELECT count(*) FROM pages')[0][0]:,} pages in the store")
    dashboard = Dashboard.start(system)
    process = psutil.Process(dashboard.process.pid)
    for path in PATHS:
        times, cpu = [], sum(process.cpu_times()[:2])
        for _ in range(REQUESTS):
            began = time.perf_counter()
            response = dashboard.request(path)
            times.append(time.perf_counter() - began)
            assert response.status == 200 and "host-0/" in response.text, response.text[:2000]
        cpu = (sum(process.cpu_times()[:2]) - cpu) / REQUESTS
        print(
            f"  {path:18} median {statistics.median(times):.3f} s, worst {max(times):.3f} s, "
            f"dashboard's CPU {cpu:.3f} s"
        )
    print(
        f"  {process.memory_info().rss >> 20} MB resident; load average {os.getloadavg()[0]:.1f}", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pages", type=int, default=5_000_000, help="a multiple of 100,000")
    parser.add_argument("--database", choices=("sqlite", "postgresql"))
    options = parser.parse_args()
    for database in [options.database] if options.database else ["sqlite", "postgresql"]:
        print(f"{database}: ", end="", flush=True)
        with contextlib.ExitStack() as stack:
            folder, url = Path(stack.enter_context(tempfile.TemporaryDirectory())), None
            if database == "postgresql":
                url = stack.enter_context(contextlib.closing(PostgresServer())).new_database()
            # The workers are only rows, so their heartbeats have to last.
            system = System(folder, None, database_url=url, lease_seconds=3600)
            try:
                measure(system, options.pages)
            finally:
                with contextlib.redirect_stdout(io.StringIO()):
                    system.close()


if __name__ == "__main__":
    main()
