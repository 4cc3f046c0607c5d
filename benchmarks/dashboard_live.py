"""Check that Flower, the OCR page, /metrics and the store agree during a real job with faults.

    python -m benchmarks.dashboard_live SCANS [--profile fast] [--screenshot FILE.png]

The real models read the folder SCANS and a file with one damaged page. On the way the engine is made to fail
once, the job is paused, and the worker is killed and replaced. The figures are compared during the pause,
while the worker is dead, and at the end. The exit code is 1 if any differ, or a fault did not show.

What the operating system charged is the CPU time of the workers and all their children, dead ones too,
while the job ran.
"""

import argparse
import contextlib
import io
import json
import os
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
from PIL import Image
from playwright.sync_api import Page

from pagemill.nouns import plural
from tests.support import weights
from tests.support.dashboard import Dashboard, browser_page
from tests.support.servers import wait_for
from tests.support.system import System, draw_page

SOURCES = ("Flower", "OCR page", "/metrics", "store")
# Events, heartbeats and a dead worker's lease take this long at most to show everywhere.
SETTLE_SECONDS = 40

Figures = dict[str, float]


def charged(pid: int) -> float:
    worker = psutil.Process(pid)
    return sum(sum(process.cpu_times()[:4]) for process in (worker, *worker.children(recursive=True)))


def write_damaged_scan(path: Path) -> Path:
    """Two pages that can be counted. The second cannot be decoded."""
    draw_page("Sound").save(
        path, save_all=True, append_images=[draw_page("Torn")], compression="tiff_deflate"
    )
    with Image.open(path) as image:
        image.seek(1)
        first_strip = image.tag_v2[273][0]
    with path.open("r+b") as file:
        file.seek(first_strip)
        file.write(b"\xff" * 64)
    return path


def number_in(text: str, pattern: str = r"([\d,.]+)") -> float:
    """0 if the page leaves the figure out."""
    return float(found[1].replace(",", "")) if (found := re.search(pattern, text)) else 0


def task_states(dashboard: Dashboard) -> Counter[str]:
    return Counter(task["state"] for task in json.loads(dashboard.request("/api/tasks").text).values())


def from_flower(page: Page, dashboard: Dashboard) -> Figures:
    page.goto(dashboard.url("/broker"))
    backlog = page.inner_text("#store-backlog")
    page.goto(dashboard.url("/workers"))
    page.wait_for_selector("#workers-refresh-status:has-text('Updated')")
    tiles = {"pages read": "succeeded", "pages failed": "failed", "workers": "online", "pages held": "active"}
    return {name: number_in(page.inner_text(f"#workers-{tile}")) for name, tile in tiles.items()} | {
        "pages waiting": number_in(backlog, r"is ([\d,]+) page"),
        "pages paused": number_in(backlog, r"([\d,]+) more paused"),
    }


def from_ocr_page(page: Page, dashboard: Dashboard) -> Figures:
    page.goto(dashboard.url("/ocr"))
    tiles = page.inner_text(".tiles")
    failed = number_in(tiles, r"in all, ([\d,]+) failed")
    return {
        "pages read": number_in(page.inner_text("#total-pages")) - failed,
        "pages failed": failed,
        "pages waiting": number_in(page.inner_text("#backlog")),
        "pages paused": number_in(tiles, r"([\d,]+) more paused"),
        "workers": number_in(page.inner_text("#verdict h1"), r"(\d+) of \d+ device"),
        "device failures": number_in(page.inner_text("#total-failures")),
        "CPU-seconds": number_in(page.inner_text("#total-cpu")),
    }


def from_metrics(dashboard: Dashboard) -> Figures:
    samples = dashboard.metrics()
    return {
        "pages read": samples.total("pages_total", outcome="read"),
        "pages failed": samples.total("pages_total", outcome="failed"),
        "pages waiting": samples.total("backlog_pages", state="active"),
        "pages paused": samples.total("backlog_pages", state="paused"),
        "workers": samples.total("worker_state", state="ready"),
        "device failures": samples.total("device_failures_total"),
        "CPU-seconds": samples.total("cpu_seconds_total"),
    }


def from_store(system: System, job_id: str) -> Figures:
    """Pages are counted row by row. The others read the store's counters."""
    states = Counter(state for (state,) in system.rows("SELECT state FROM pages"))
    unread = states.total() - states["done"] - states["failed"]
    job = system.job(job_id)
    return {
        "pages read": states["done"],
        "pages failed": states["failed"],
        "pages waiting": 0 if job.state == "paused" else unread,
        "pages paused": unread if job.state == "paused" else 0,
        "pages held": states["running"],
        "workers": len(system.roles("worker")),
        "device failures": system.rows("SELECT count(*) FROM device_events WHERE kind = 'lost'")[0][0],
        "CPU-seconds": job.cpu_seconds,
    }


class Comparison:
    def __init__(self, system: System, dashboard: Dashboard, page: Page, job_id: str) -> None:
        self._system, self._dashboard, self._page, self._job_id = system, dashboard, page, job_id
        self.problems: list[str] = []

    def check(self, moment: str, expected: Figures) -> None:
        """Print the figures once they agree with each other and with `expected`, or when time is up."""
        began = time.monotonic()
        while True:
            columns = (
                from_flower(self._page, self._dashboard),
                from_ocr_page(self._page, self._dashboard),
                from_metrics(self._dashboard),
                from_store(self._system, self._job_id),
            )
            # The OCR page rounds CPU-seconds to a tenth.
            differing = [
                name
                for name, stored in columns[-1].items()
                if any(abs(column.get(name, stored) - stored) > 0.06 for column in (*columns, expected))
            ]
            if not differing or time.monotonic() - began > SETTLE_SECONDS:
                break
            time.sleep(0.5)
        print(f"\n{f'{moment}, after {time.monotonic() - began:.0f} s':32}", *(f"{s:>9}" for s in SOURCES))
        for name in columns[-1]:
            cells = (f"{column[name]:9.5g}" if name in column else " " * 9 for column in columns)
            print(f"{name:32}", *cells, *["DIFFERS"] * (name in differing))
        self.problems += [f"{moment}: {name}" for name in differing]
        self._check_tasks(moment, columns[-1])

    def _check_tasks(self, moment: str, stored: Figures) -> None:
        states = task_states(self._dashboard)
        print("Flower's tasks:", ", ".join(f"{count} {state}" for state, count in sorted(states.items())))
        listed = states["SUCCESS"], states["FAILURE"], states["STARTED"] + states["RECEIVED"]
        if listed != (stored["pages read"], stored["pages failed"], stored["pages held"]):
            self.problems.append(f"{moment}: Flower's tasks")


def measure(system: System, scans: Path, screenshot: Path | None) -> list[str]:
    """Returns what went wrong."""
    dashboard = Dashboard.start(system)
    system.serve()
    with browser_page() as page:
        by_system = -charged(system.worker.pid)
        job_id = system.submit(write_damaged_scan(system.inbox / "damaged.tif"), scans, force=True)
        comparison = Comparison(system, dashboard, page, job_id)

        def reach(share: float) -> None:
            def reached() -> bool:
                job = system.job(job_id)
                return job.is_final or job.pages.done > max(share * job.pages.total, 2)

            wait_for(reached, "the job", 1800)

        reach(0.2)
        system.steer("page_fault", "lost 1")
        reach(0.4)
        system.cli("pause", job_id)
        comparison.check("Paused", {"device failures": 1, "pages waiting": 0, "pages held": 0, "workers": 1})
        system.cli("resume", job_id)

        reach(0.7)
        if screenshot:
            page.goto(dashboard.url("/ocr"))
            page.screenshot(path=screenshot, full_page=True)

        def holds_known_pages() -> bool:
            """Flower hears of a task a quarter of a second late, and never if its worker dies sooner."""
            held = {page_id for (page_id,) in system.rows("SELECT id FROM pages WHERE state = 'running'")}
            tasks = json.loads(dashboard.request("/api/tasks?state=STARTED").text).values()
            return bool(held) and {f"({page_id},)" for page_id in held} == {task["args"] for task in tasks}

        wait_for(holds_known_pages, "pages to kill the worker under; give more scans")
        by_system += charged(system.worker.pid)
        system.worker.kill()
        comparison.check("Worker killed", {"workers": 0, "pages held": 0})
        lost = len(system.rows("SELECT 1 FROM attempts WHERE kind = 'lease_lost'"))
        print(f"The store took back {plural(lost, 'page')}.")
        if not (lost and task_states(dashboard)["RETRY"]):
            comparison.problems.append("Worker killed: no page shows as given back")

        system.worker = system.start("worker")
        system.wait_ready(system.worker)
        by_system -= charged(system.worker.pid)
        job = system.finish(job_id, 1800)
        by_system += charged(system.worker.pid)
        comparison.check("Finished", {"pages failed": 1, "pages read": job.pages.total - 1, "workers": 1})

    excess = job.cpu_seconds / by_system - 1
    print(f"\nCharged by the system: {by_system:.1f} CPU-s; the store has {excess:+.1%}.")
    print(f"Load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores.")
    return comparison.problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scans", type=Path)
    parser.add_argument("--profile", default="fast")
    parser.add_argument("--screenshot", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        system = System(Path(folder), weights.supply(), provider="faulty", profile=options.profile)
        try:
            problems = measure(system, options.scans.absolute(), options.screenshot)
        finally:
            with contextlib.redirect_stdout(io.StringIO()):
                system.close()
    if problems:
        sys.exit(f"Not as it should be: {'; '.join(problems)}.")
    print("All agree.")


if __name__ == "__main__":
    main()
