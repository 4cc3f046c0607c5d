"""Figures as people read them, alike on the page and in the terminal."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from pagemill.nouns import plural

if TYPE_CHECKING:
    from pagemill.dashboard.overview import DeviceView, JobView, Overview
    from pagemill.db.backlog import OpenJob
    from pagemill.jobs.forecast import FinishEstimate

NONE = "–"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NONE
    minutes, hours = round(seconds / 60), round(seconds / 3600)
    if seconds < 90:
        return f"{max(seconds, 0):.0f} s"
    if minutes < 60:
        return f"{minutes} min"
    return f"{minutes // 60} h {minutes % 60} min" if hours < 48 else f"{hours // 24:,} d {hours % 24} h"


def number(value: float | None) -> str:
    """Three digits, or two below 1, so that only zero reads as zero."""
    if not value:
        return NONE if value is None else "0"
    magnitude = math.floor(math.log10(abs(value)))
    return f"{value:,.{max((2 if magnitude >= 0 else 1) - magnitude, 0)}f}"


count = plural


def share(value: float | None) -> str:
    return NONE if value is None else f"{value:.0%}"


def failures(device: DeviceView) -> str:
    return ", ".join(f"{count:,} {kind}" for kind, count in device.failures.items()) or NONE


def sources(job: OpenJob) -> str:
    return job.sources[0] + (f" and {len(job.sources) - 1:,} more" if len(job.sources) > 1 else "")


def progress(job: OpenJob) -> str:
    return f"{job.total - job.left:,} of {job.total:,}{'' if job.counted else '+'}"


def job_end(view: JobView) -> str:
    if view.job.paused:
        return "paused"
    if not view.job.left:
        return "writing outputs" if view.job.counted else "finding pages"
    return _time_left(view.forecast)


def backlog_end(view: Overview) -> str:
    return _time_left(view.forecast) if view.backlog.pages else NONE


def rate_and_end(pages_per_second: float | None, seconds_left: float | None, certain: bool) -> str:
    if seconds_left is None:
        return "0 pages/s, no finish time"
    return f"{number(pages_per_second)} pages/s, done in {'' if certain else 'over '}{duration(seconds_left)}"


def fleet_figures(view: Overview) -> str:
    figures = f"{number(view.rate)} pages/s, {number(view.recent.cpu_per_page)} CPU-s a page"
    figures += f", {count(view.backlog.pages, 'page')} waiting"
    if view.backlog.pages:
        figures += (
            ", no finish time" if view.forecast.seconds_left is None else f", done in {backlog_end(view)}"
        )
    return figures


def _time_left(forecast: FinishEstimate) -> str:
    seconds = forecast.seconds_left
    return "unknown" if seconds is None else f"{'' if forecast.certain else 'over '}{duration(seconds)}"
