"""Compare the rate that the OCR page and `status` show with the true one, early in a job.

    python -m benchmarks.dashboard_rates [--database sqlite|postgresql]

A stand-in engine sleeps for each page, and for another time in each job, so that an earlier job's rate is
a wrong answer. The true rate is the store's count over 20 s of steady work. The page is open in Chromium
all along. Exits with 1 if a figure is missing or more than 25 % off.
"""

import math
import re
import sys
import time
from collections.abc import Iterator

from playwright.sync_api import Page

from benchmarks.rig import Rig, arguments, rig
from tests.support.dashboard import Dashboard, browser_page
from tests.support.servers import wait_for
from tests.support.system import write_scan

STEADY_SECONDS, IDLE_SECONDS, TOLERANCE = 20, 30, 0.25


def cases(system: Rig) -> Iterator[tuple[str, str]]:
    """Brings each case about, and gives its name and its job."""
    long = write_scan(system.inbox / "long.tif", *(f"Page {n}" for n in range(300)))
    short = write_scan(system.inbox / "short.tif", *(f"Leaf {n}" for n in range(100)))
    system.wait_ready(system.start("coordinator"))

    system.steer("delay", 0.25)
    first = system.submit(long, output=None)
    time.sleep(IDLE_SECONDS)
    system.start("worker")
    yield "it waited for workers", first

    system.cli("pause", first)
    time.sleep(IDLE_SECONDS)
    system.steer("delay", 1)
    second = system.submit(long, output=None, force=True)
    yield "another is paused", second

    for job_id in (first, second):
        system.cli("cancel", job_id)
    system.steer("delay", 0.05)
    system.finish(system.submit(short, output=None))
    system.steer("delay", 0.5)
    yield "another has just ended", system.submit(long, output=None, force=True)


def rate_in(text: str) -> float:
    found = re.search(r"([\d.]+) pages/s", text)
    return float(found[1]) if found else math.nan


def measure(system: Rig, page: Page, job_id: str) -> list[float]:
    """The true rate, then those shown."""
    before = wait_for(lambda: system.job(job_id).pages.done, "the first page")
    began = time.monotonic()
    time.sleep(STEADY_SECONDS)
    true = (system.job(job_id).pages.done - before) / (time.monotonic() - began)
    on_page = rate_in(f"{page.inner_text('#rate')} pages/s")
    return [true, on_page, *(rate_in(system.cli("status", *job).stdout) for job in ([], [job_id]))]


def main() -> int:
    options = arguments(__doc__).parse_args()
    errors = []
    with rig(options.database) as system, browser_page() as page:
        page.goto(Dashboard.start(system).url("/ocr"))
        print(f"{'Pages/s of a job when':24}{'true':>6}{'OCR page':>16}{'status':>16}{'status JOB':>16}")
        for name, job_id in cases(system):
            true, *shown = measure(system, page, job_id)
            errors += [abs(rate / true - 1) for rate in shown]
            cells = (f"{rate:.2f} ({rate / true - 1:+.0%})".rjust(16) for rate in shown)
            print(f"{name:24}{true:6.2f}{''.join(cells)}", flush=True)
    passed = all(error <= TOLERANCE for error in errors)
    print(f"{'Every' if passed else 'Not every'} figure is within {TOLERANCE:.0%}.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
