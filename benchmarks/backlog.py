"""A live system with a long backlog: python -m benchmarks.backlog --pages 1000000

The backlog is a real job: PDFs of 1,000 pages, walked and inspected by the coordinator.
"""

import json
import shutil
import statistics
import time
from collections.abc import Callable

import pikepdf
import psutil

from benchmarks.rig import Rig, arguments, cpu_seconds, resident_mb, rig
from pagemill.jobs.status import job_status
from tests.support.servers import wait_for
from tests.support.system import write_scan

PAGES_PER_FILE = 1000


def timed(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def status_seconds(system: Rig, job: str) -> float:
    return statistics.median(
        timed(lambda: json.loads(system.cli("status", job, "--json").stdout)) for _ in range(5)
    )


def fill(system: Rig, pages: int) -> str:
    seed = system.folder / "seed.pdf"
    with pikepdf.new() as pdf:
        for _ in range(PAGES_PER_FILE):
            pdf.add_blank_page(page_size=(72, 72))
        pdf.save(seed)
    for n in range(pages // PAGES_PER_FILE):
        with shutil.copy(seed, system.inbox / f"{n}.pdf").open("ab") as file:
            file.write(f"%{n}\n".encode())
    job = system.submit(formats=["txt"])
    wait_for(lambda: system.job(job).pages.total == pages, "the inspection", 60 + pages / 1000)
    return job


def urgent_dispatch(system: Rig, n: int) -> float:
    scan = write_scan(system.folder / "urgent" / f"{n}.png", f"Urgent {n}")
    began = time.perf_counter()
    job = system.submit(scan, priority="high")
    query = "SELECT 1 FROM documents JOIN pages ON document_id = documents.id WHERE documents.job_id = :job"
    wait_for(lambda: system.rows(f"{query} AND pages.state <> 'waiting'", job=job), "the dispatch")
    return time.perf_counter() - began


def orphan_delay(system: Rig, worker: psutil.Process) -> float:
    """From killing a worker until its successor has claimed the pages that it held."""
    system.steer("delay", 2)
    write_scan(system.folder / "orphans.tif", *(f"Orphan {n}" for n in range(4)))
    orphans = system.submit(system.folder / "orphans.tif", priority="high")
    wait_for(lambda: system.job(orphans).pages.running == 2, "pages in flight")
    worker.kill()
    system.steer("delay", 0)
    system.start("worker")
    return timed(lambda: wait_for(lambda: system.job(orphans).pages.done == 4, "the orphans"))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--pages", type=int, default=1_000_000)
    parser.add_argument("--orphans", action="store_true", help="also kill the worker")
    args = parser.parse_args()

    with rig(args.database) as system:
        process = system.start("coordinator")
        system.wait_ready(process)
        job = fill(system, args.pages)
        each = system.store_bytes() / args.pages
        print(f"{args.database}: {args.pages:,} pages queued, {each:.0f} bytes each")
        print(f"`status JOB`, the whole command, before a worker starts: {status_seconds(system, job):.2f} s")
        worker = system.start("worker")
        system.wait_ready(worker)
        wait_for(lambda: system.job(job).pages.done > 100, "the worker")

        coordinator = [psutil.Process(process.pid)]
        servers = [
            p for s in psutil.Process().children() if s.name() == "postgres" for p in (s, *s.children())
        ]
        cpu, done = cpu_seconds(coordinator + servers), system.job(job).pages.done
        time.sleep(10)
        cost = (cpu_seconds(coordinator + servers) - cpu) / (system.job(job).pages.done - done)
        print(f"Coordinator{' and PostgreSQL' if servers else ''}: {1000 * cost:.2f} CPU ms a page")
        print(f"Coordinator: {resident_mb(coordinator):.0f} MB resident")

        print(f"`status JOB`, the whole command, under load: {status_seconds(system, job):.2f} s")
        worst = max(timed(lambda: job_status(system.store, 15, system.job(job))) for _ in range(20))
        print(f"Its queries alone, under load: worst of 20, {worst:.3f} s")
        worst = max(urgent_dispatch(system, n) for n in range(5))
        print(f"High-priority page dispatched: worst of 5, {worst:.2f} s")
        print(f"Redis: peak {system.redis.client.info('memory')['used_memory_peak'] / 2**20:.1f} MB")

        if args.orphans:
            delay = orphan_delay(system, psutil.Process(worker.pid))
            print(f"A killed worker's pages read again after {delay:.0f} s")

        cancel = timed(lambda: system.cli("cancel", job))
        stopped = system.job(job).pages
        time.sleep(3)
        assert system.job(job).pages == stopped and stopped.cancelled == args.pages - stopped.done
        print(f"`cancel`, the whole command: {cancel:.2f} s, and no page finished after it")


if __name__ == "__main__":
    main()
