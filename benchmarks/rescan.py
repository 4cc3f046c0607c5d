"""How long a watch takes to scan files that it has already taken, and whether it opens any."""

import argparse
import os
import sys
import tempfile
import threading
import time
from pathlib import Path

from pagemill.coordinator.watcher import Watcher
from pagemill.db import jobs
from pagemill.db.database import Store
from pagemill.settings import Settings
from pagemill.settings.ingest import IngestEntry


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    count = parser.parse_args().files
    with tempfile.TemporaryDirectory() as folder:
        inbox = Path(folder, "in")
        for number in range(count):
            box = inbox / f"box {number // 200}"
            if number % 200 == 0:
                box.mkdir(parents=True)
                first = box / "0.pdf"
                first.write_bytes(b"%PDF-1.4\n%%EOF\n")
            else:
                # Links, so that the benchmark needs little disk.
                os.link(first, box / f"{number}.pdf")
        opened = []
        sys.addaudithook(
            lambda event, args: event == "open" and str(inbox) in str(args[0]) and opened.append(1)
        )
        settings = Settings(home=Path(folder, "home"), database_url=None, lease_seconds=3600)
        entry = IngestEntry(source=str(inbox), poll_seconds=0.001, settle_seconds=0)
        with Store.open(settings) as store:
            for name in ("first scan", "rescan"):
                opened.clear()
                time.sleep(0.01)
                began, cpu_began = time.perf_counter(), time.process_time()
                Watcher(settings, store, entry, threading.Event()).step()
                seconds, cpu = time.perf_counter() - began, time.process_time() - cpu_began
                taken = sum(job.documents.total for job in jobs.recent(store, count))
                print(
                    f"{name}: {seconds:.1f} s, {cpu:.1f} CPU-s, {len(opened)} openings, {taken} taken in all"
                )


if __name__ == "__main__":
    main()
