"""`pagemill bench`, `qualify` and `sbom`."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pagemill.cli import options as opt
from pagemill.cli.printing import failed_files_clause, say, show
from pagemill.errors import UsageError
from pagemill.nouns import plural
from pagemill.request import JobRequest
from pagemill.settings import load_settings

if TYPE_CHECKING:
    from pagemill.diagnostics.bench import BenchResult, Forecast

_STEADY_SECONDS = 10
_REMEDIES = {"card": "a faster or second one would help", "host": "more or faster cores would help"}


def bench(
    sources: opt.Sources,
    sample: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Read so many random pages, and forecast the whole archive."),
    ] = None,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FOLDER", help="Keep the outputs here.")
    ] = None,
    formats: opt.Formats = None,
    profile: opt.Profile = None,
    password: opt.Password = None,
    existing_text: opt.Existing = "keep",
    provider: opt.Provider = None,
    device: opt.Device = None,
    lanes: opt.Lanes = None,
    low_impact: opt.LowImpact = None,
    models: opt.Models = None,
    offline: opt.Offline = None,
    as_json: opt.Json = False,
) -> None:
    """Measure this machine on your own pages, end to end, with no result reused and none stored."""
    from pagemill.diagnostics.bench import bench as measure
    from pagemill.jobs.submit import checked

    if output and "://" in output:
        raise UsageError("bench keeps its outputs only in a local folder. Name one, or leave out --output.")
    settings = load_settings(
        model_dir=models,
        offline=offline,
        provider=provider,
        device=device,
        profile=profile,
        lanes=lanes,
        low_impact=low_impact,
    )
    fields = {"sources": sources, "output": output, "formats": opt.split(formats), "password": password}
    request = checked(
        JobRequest.parse(fields | {"profile": settings.profile, "existing_text": existing_text}), settings
    )
    board = measure(settings, request, sample, _count_on_terminal)
    for line in [json.dumps(asdict(board))] if as_json else _result_lines(board):
        show(line)
    raise typer.Exit(1 if board.failed_files else 0)


def _count_on_terminal(pages: int) -> None:
    if sys.stderr.isatty():
        print(plural(pages, "page"), end="\r", file=sys.stderr, flush=True)


def _result_lines(board: "BenchResult") -> Iterator[str]:
    def listed(parts: Mapping[str, float], form: str) -> str:
        return ", ".join(
            f"{name} {value:{form}}" for name, value in sorted(parts.items(), key=lambda p: -p[1])
        )

    failures = failed_files_clause(board.failed_files)
    rows = {
        "Device": f"{'; '.join(board.devices)}; {board.profile}, {plural(board.lanes, 'lane')}",
        "Pages": f"{board.pages:,} in {board.seconds:.1f} s{failures}",
        "Pages/s": f"{board.pages_per_second:.2f}",
        "Start": f"ready in {board.ready_seconds:.1f} s, first page in {board.first_result_seconds:.1f} s",
        "Seconds a page": f"P50 {board.page_p50_seconds:.3f}, P95 {board.page_p95_seconds:.3f}",
        "  mean by stage": listed(board.stage_seconds, ".3f"),
        "Device busy": f"{board.device_busy_share:.0%}"
        + ("" if board.gpu_utilisation is None else f"; {board.gpu_utilisation:.0%} by its driver"),
        "Padding": f"{board.padding_share:.0%} of the recogniser's batches",
        "Limit": f"the {board.limit}; {_REMEDIES[board.limit]}",
        "CPU-seconds": f"{board.cpu_seconds:.1f}, or {board.cpu_seconds_per_page:.3f} a page",
        "  by process": listed(board.cpu_seconds_by_process, ".1f"),
        "Average cores": f"{board.average_cores:.1f}",
        "Peak RSS": f"{board.peak_rss_mb:,} MiB: {listed(board.peak_rss_mb_by_process, ',')}",
        "VRAM": "none reported" if board.vram_mb is None else f"{board.vram_mb:,} MiB",
    }
    for name, value in (rows | (_forecast(board.forecast) if board.forecast else {})).items():
        yield f"{name:<16}{value}"
    if board.seconds < _STEADY_SECONDS:
        yield f"A run of under {_STEADY_SECONDS} s understates the speed. Give it more pages."


def _forecast(forecast: "Forecast") -> dict[str, str]:
    from rich.filesize import decimal

    about = "" if forecast.files_counted == forecast.files else "about "
    return {
        "Whole archive": f"{about}{plural(forecast.pages, 'page')} in {plural(forecast.files, 'file')}",
        "  hours": f"{forecast.hours:,.2f}" if forecast.hours >= 0.01 else "under 0.01",
        "  CPU-seconds": f"{forecast.cpu_seconds:,.0f}",
        "  storage": f"{decimal(forecast.output_bytes)} of outputs, "
        f"{decimal(forecast.result_bytes)} of results in the store",
    }


def qualify(
    provider: opt.Provider = None,
    device: opt.Device = None,
    profile: opt.Profile = None,
    report: Annotated[Path, typer.Option(metavar="FILE", help="Where the JSON report goes.")] = Path(
        "qualify.json"
    ),
    strict: Annotated[bool, typer.Option("--strict", help="Allow no operator on the processor.")] = False,
    starts: Annotated[int, typer.Option(metavar="N", min=1, help="Cold starts.")] = 3,
    runs: Annotated[
        int, typer.Option(metavar="N", min=1, help="Timed runs of each page after each start.")
    ] = 10,
    cycles: Annotated[
        int, typer.Option(metavar="N", min=1, help="Times that an engine is created and closed.")
    ] = 20,
    models: opt.Models = None,
    offline: opt.Offline = None,
) -> None:
    """Decide whether a device may be trusted: its text, speed, operator placement, start and memory."""
    from pagemill.diagnostics.qualify import Plan
    from pagemill.diagnostics.qualify import qualify as decide

    settings = load_settings(
        model_dir=models, offline=offline, provider=provider, device=device, profile=profile
    )
    if report.is_dir() or not (report.parent.is_dir() and os.access(report.parent, os.W_OK)):
        raise UsageError(f"Cannot write the report {report}. Name a file in a folder that you may write to.")
    found = decide(settings, Plan(starts, runs, cycles, strict), report, say)
    for check in found.checks:
        show(f"{'pass' if check.passed else 'FAIL'}  {check.name:<14}{check.detail}")
    verdict = "qualified" if found.passed else "not qualified"
    show(f"{found.device.provider} on {found.device.name} is {verdict}. Report: {report}")
    for name in found.overlays:
        show(f"Differences: {report.with_name(name)}")
    raise typer.Exit(0 if found.passed else 1)


def sbom(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="Folder for the two files.")
    ],
) -> None:
    """Write this install's licence list, and its bill of materials in CycloneDX."""
    from pagemill.diagnostics.sbom import write

    for path in write(output):
        show(str(path))
