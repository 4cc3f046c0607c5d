"""Compare the OCR page and /metrics with the store and with the operating system, over a real job.

    python -m benchmarks.dashboard_live SCANS [--profile fast] [--screenshot FILE.png]

The real models read the folder SCANS, and the engine is made to fail once on the way. What the operating
system charged is the CPU time of the worker and all its children, dead ones too, while the job ran.
"""

import argparse
import contextlib
import io
import os
import tempfile
from pathlib import Path

import psutil

from tests.support import weights
from tests.support.dashboard import Dashboard, browser_page
from tests.support.servers import wait_for
from tests.support.system import System


def charged(pid: int) -> float:
    worker = psutil.Process(pid)
    return sum(sum(process.cpu_times()[:4]) for process in (worker, *worker.children(recursive=True)))


def measure(system: System, scans: Path, screenshot: Path | None) -> list[str]:
    dashboard = Dashboard.start(system)
    system.serve()
    with browser_page() as page:
        page.goto(dashboard.url("/ocr"))
        before = charged(system.worker.pid)
        job_id = system.submit(scans, force=True)

        def reach(share: float) -> None:
            def reached() -> bool:
                job = system.job(job_id)
                return job.is_final or job.pages.done > share * job.pages.total

            wait_for(reached, "the job", 1800)

        reach(0.3)
        system.steer("page_fault", "lost 1")
        page.wait_for_selector("#devices td.bad")
        reach(0.7)
        during = [page.inner_text(part) for part in ("#rate", "#cpu-per-page", "#time-left", "#verdict p")]
        samples = dashboard.metrics()
        if screenshot:
            page.screenshot(path=screenshot, full_page=True)
        job = system.finish(job_id, 1800)
        since_start = charged(system.worker.pid)
        page.reload()
        shown = [page.inner_text(f"#total-{name}") for name in ("pages", "cpu", "failures")]

    final = dashboard.metrics()
    scraped = [final.total(f"{name}_total") for name in ("pages", "cpu_seconds", "device_failures")]
    failures = system.rows("SELECT count(*) FROM device_events WHERE kind = 'lost'")[0][0]
    stored = [job.pages.done + job.pages.failed, job.cpu_seconds, failures]
    rows = zip(("pages", "CPU-seconds", "device failures"), shown, scraped, stored, strict=True)
    by_system = since_start - before
    return [
        "During the job, the page: {} pages/s, {} CPU-s a page, done in {}. {}".format(*during),
        f"During the job, /metrics: {samples.total('pages_total'):g} pages, "
        f"{samples.total('cpu_seconds_total'):.1f} CPU-s, {samples.total('device_failures_total'):g} failure",
        f"{'At its end':16}{'page':>10}{'/metrics':>10}{'store':>10}",
        *(f"{name:16}{a:>10}{b:>10.5g}{c:>10.5g}" for name, a, b, c in rows),
        f"Charged by the system: {by_system:.1f} CPU-s; the store has {stored[1] / by_system - 1:+.1%}.",
        f"With the worker's start: {since_start:.1f} CPU-s, {stored[1] / since_start - 1:+.1%}.",
        f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scans", type=Path)
    parser.add_argument("--profile", default="fast")
    parser.add_argument("--screenshot", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        system = System(Path(folder), weights.supply(), provider="faulty", profile=options.profile)
        try:
            print(*measure(system, options.scans.absolute(), options.screenshot), sep="\n")
        finally:
            with contextlib.redirect_stdout(io.StringIO()):
                system.close()


if __name__ == "__main__":
    main()
