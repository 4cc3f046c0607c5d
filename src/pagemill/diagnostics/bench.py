"""Read an archive through the whole system, on a store of its own, and measure what that takes."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pagemill.db import fleet, jobs, totals
from pagemill.db.jobs import Job
from pagemill.diagnostics.meter import TreeMeter, UtilisationMeter, percentile, vram_in_use_mb
from pagemill.diagnostics.sample import Sample, draw
from pagemill.errors import PagemillError, UsageError
from pagemill.jobs.status import poll_seconds
from pagemill.launcher.local import LocalSystem, local_system
from pagemill.request import AcceptedRequest
from pagemill.settings import Settings

_METER_SECONDS = 1


@dataclass(frozen=True)
class Forecast:
    files: int
    files_counted: int
    pages: int
    hours: float
    cpu_seconds: float
    output_bytes: int
    result_bytes: int


@dataclass(frozen=True)
class BenchResult:
    """Rates and CPU time run from the job's submission, with the workers ready, to its last output."""

    devices: list[str]
    profile: str
    lanes: int
    pages: int
    failed_pages: int
    failed_files: int
    seconds: float
    pages_per_second: float
    ready_seconds: float
    first_result_seconds: float
    stage_seconds: dict[str, float]
    page_p50_seconds: float
    page_p95_seconds: float
    device_busy_share: float
    padding_share: float
    cpu_seconds: float
    cpu_seconds_per_page: float
    cpu_seconds_by_process: dict[str, float]
    average_cores: float
    peak_rss_mb: int
    peak_rss_mb_by_process: dict[str, int]
    vram_mb: int | None
    forecast: Forecast | None = None
    gpu_utilisation: float | None = None
    limit: str = "host"


def bench(
    settings: Settings, request: AcceptedRequest, sample_size: int | None, report: Callable[[int], None]
) -> BenchResult:
    """`report` is told the number of finished pages now and then."""
    sample = draw(settings, request, sample_size) if sample_size else None
    with TemporaryDirectory(prefix="pagemill-bench-", ignore_cleanup_errors=True) as scratch:
        own = {"home": Path(scratch, "home"), "database_url": None, "broker_url": None, "storage_url": None}
        output = Path(request.output or Path(scratch, "out"))
        requests = _requests(request, sample, output)
        vram_before, began = vram_in_use_mb(), time.monotonic()
        with local_system(settings.model_copy(update=own), threading.Event()) as system:
            with UtilisationMeter() as cards:
                board = _measure(system, settings, requests, began, report, cards)
            if vram_before is not None and (vram := vram_in_use_mb()) and vram > vram_before:
                board = replace(board, vram_mb=vram - vram_before)
            if sample:
                written = sum(path.stat().st_size for path in output.rglob("*") if path.is_file())
                forecast = _forecast(board, sample, written, totals.result_bytes(system.store))
                board = replace(board, forecast=forecast)
    return board


def _requests(request: AcceptedRequest, sample: Sample | None, output: Path) -> list[AcceptedRequest]:
    whole = request.model_copy(update={"force": True, "output": str(output)})
    if sample is None:
        return [whole]
    return [
        whole.model_copy(
            update={"sources": tuple(files), "pages": pages, "output": str(output / str(number))}
        )
        for number, (pages, files) in enumerate(sample.chosen.items(), 1)
    ]


def _measure(
    system: LocalSystem,
    settings: Settings,
    requests: list[AcceptedRequest],
    began: float,
    report: Callable[[int], None],
    cards: UtilisationMeter,
) -> BenchResult:
    store, meter, ready = system.store, TreeMeter(), time.monotonic()
    for request in requests:
        jobs.create(store, request)
    first: float | None = None
    metered = ready
    now: list[Job] = []
    while not (now and all(job.is_final for job in now)):
        time.sleep(poll_seconds(ready))
        system.supervisor.poll()
        now = jobs.recent(store, len(requests))
        pages, ended = sum(job.pages.done for job in now), time.monotonic()
        first = first or (ended if pages else None)
        if ended - metered > _METER_SECONDS:
            metered = ended
            meter.sample()
            report(pages)
            _require_working_devices(system, settings)
    meter.sample()
    if first is None:
        raise UsageError("No page could be read, so there is nothing to measure. `pagemill run` says why.")

    workers = [role for role in fleet.alive(store, settings.lease_seconds) if role.kind == "worker"]
    stages: dict[str, float] = defaultdict(float)
    page_seconds = []
    for page in totals.stage_seconds(store):
        page_seconds.append(sum(seconds for _, seconds in page))
        for name, seconds in page:
            stages[name] += seconds / pages
    work, seconds, spent = totals.device_work(store), ended - ready, meter.cpu_seconds()
    busy_share = work.busy_seconds / seconds / max(1, len(workers))
    fill, gpus = work.lines / work.batch_rows if work.batch_rows else 1, sum(role.is_gpu for role in workers)
    return BenchResult(
        devices=[f"{role.provider} on {role.device}" for role in workers],
        profile=requests[0].profile,
        lanes=sum(role.lanes for role in workers),
        pages=pages,
        failed_pages=sum(job.pages.failed for job in now),
        failed_files=sum(job.documents.failed for job in now),
        seconds=seconds,
        pages_per_second=pages / seconds,
        ready_seconds=ready - began,
        first_result_seconds=first - began,
        stage_seconds=dict(stages),
        page_p50_seconds=percentile(page_seconds, 50),
        page_p95_seconds=percentile(page_seconds, 95),
        device_busy_share=busy_share,
        padding_share=1 - fill,
        cpu_seconds=sum(spent.values()),
        cpu_seconds_per_page=sum(spent.values()) / pages,
        cpu_seconds_by_process=dict(spent),
        average_cores=sum(spent.values()) / seconds,
        peak_rss_mb=meter.peak_total_rss >> 20,
        peak_rss_mb_by_process={kind: size >> 20 for kind, size in meter.peak_rss.items()},
        vram_mb=None,
        gpu_utilisation=cards.mean(gpus),
        limit=fleet.limit_of(busy_share, fill) if gpus else "host",
    )


def _require_working_devices(system: LocalSystem, settings: Settings) -> None:
    for role in fleet.alive(system.store, settings.lease_seconds):
        if role.state == "quarantined":
            raise PagemillError(f"{role.device} failed: {role.detail}. Try `pagemill qualify`.")


def _forecast(board: BenchResult, sample: Sample, output_bytes: int, result_bytes: int) -> Forecast:
    scale = sample.pages / (board.pages + board.failed_pages)
    return Forecast(
        files=sample.files,
        files_counted=sample.counted,
        pages=sample.pages,
        hours=board.seconds * scale / 3600,
        cpu_seconds=board.cpu_seconds * scale,
        output_bytes=round(output_bytes * scale),
        result_bytes=round(result_bytes * scale),
    )
