"""A long volume with one damaged scan and one replaced in mid-run, whose coordinator is killed during export.

python -m benchmarks.volume [--sizes 200 2000]. The stand-in engine reads, so this times all but the models.
"""

import json
import time
from collections.abc import Callable
from contextlib import suppress

import pikepdf
import psutil

from benchmarks.rig import Rig, arguments, rig
from pagemill.db import documents
from pagemill.export.manifest import open_manifest
from pagemill.export.verify import Checked, verify
from pagemill.export.writer import export_document
from pagemill.storage import sha256_of
from tests.support.system import write_scan

FORMATS = ["pdf", "txt", "json", "alto"]
DAMAGED, REPLACED = 7, 3


class Meter:
    """The CPU-seconds of the roles and their children, and the most memory that one of them had."""

    def __init__(self, *roles: int) -> None:
        self.roles, self.peak_mb = list(roles), 0.0
        self._seconds: dict[int, float] = {}

    def sample(self) -> float:
        for role in self.roles:
            with suppress(psutil.Error):
                for process in (top := psutil.Process(role), *top.children(recursive=True)):
                    self._seconds[process.pid] = sum(process.cpu_times()[:2])
                    self.peak_mb = max(self.peak_mb, process.memory_info().rss / 2**20)
        return sum(self._seconds.values())

    def until(self, condition: Callable[[], object]) -> None:
        deadline, turn = time.monotonic() + 900, 0
        while not condition():
            assert time.monotonic() < deadline, "no progress"
            if (turn := turn + 1) % 5 == 0:
                self.sample()
            time.sleep(0.05)


def measure(system: Rig, size: int, formats: list[str]) -> dict[str, float]:
    book, drafts = system.inbox / "book", system.out / ".pagemill-drafts"
    for number in range(1, size + 1):
        write_scan(book / f"p{number}.png", f"Page {number} of the book")
    (book / f"p{DAMAGED}.png").write_bytes((book / "p1.png").read_bytes()[:300])
    coordinator, worker = system.start("coordinator"), system.start("worker")
    system.wait_ready(coordinator, worker)
    meter = Meter(coordinator.pid, worker.pid)
    cpu_began, job = meter.sample(), system.submit(volumes=True, formats=formats)
    meter.until(lambda: system.job(job).pages.done > 20)
    replaced = write_scan(book / f"p{REPLACED}.png", "Scanned again")
    meter.until(drafts.exists)
    meter.sample()
    coordinator.kill()
    killed_at = time.monotonic()
    assert not system.job(job).is_final, "the export was over before the kill"
    meter.roles.append(system.start("coordinator").pid)
    meter.until(lambda: system.job(job).is_final)
    export_seconds, cpu_seconds = time.monotonic() - killed_at, meter.sample() - cpu_began

    line = system.manifest()["book"]
    assert [page["number"] for page in line["pages"]] == list(range(1, size + 1))
    assert [page["number"] for page in line["pages"] if page["status"] == "failed"] == [DAMAGED]
    assert line["members"][REPLACED - 1]["sha256"] == sha256_of(str(replaced), system.settings)
    assert system.rows("SELECT sum(pages_read) FROM throughput")[0][0] == size
    with pikepdf.open(system.out / "book.pdf") as pdf:
        assert len(pdf.pages) == size
    assert [found.kind for found in verify(str(system.out), system.settings, Checked(), inputs=True)] == [
        "failed"
    ]
    return {
        "pages": size,
        "seconds_from_kill_to_end": round(export_seconds, 1),
        "largest_process_mb": round(meter.peak_mb),
        "cpu_ms_a_page": round(1000 * cpu_seconds / size, 2),
        "warm_export_cpu_ms_a_page": round(1000 * warm_export(system, job) / size, 2),
    }


def warm_export(system: Rig, job: str) -> float:
    """The second of two, as starting processes and importing would flatter the longer volume."""
    (document,) = documents.listing(system.store, job, limit=1)
    for name in ("first", "second"):
        folder, began = str(system.folder / name), time.process_time()
        request = system.job(job).request.model_copy(update={"output": folder, "output_identity": None})
        with open_manifest(folder, system.settings) as manifest:
            export_document(system.store, system.settings, manifest, document, request)
    return time.process_time() - began


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 2000])
    parser.add_argument("--formats", nargs="+", default=FORMATS)
    options = parser.parse_args()
    for size in options.sizes:
        with rig(options.database, lease_seconds=6) as system:
            print(json.dumps(measure(system, size, options.formats)), flush=True)


if __name__ == "__main__":
    main()
