"""Figures as people read them, alike on the page and in the terminal."""

from pagemill.dashboard.overview import DeviceView, JobView, Overview
from pagemill.db.backlog import OpenJob
from pagemill.nouns import plural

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
    if value is None:
        return NONE
    return f"{value:,.{0 if value >= 100 or not value else 1 if value >= 10 else 2}f}"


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
    return _time_left(view.seconds_left, view.certain)


def backlog_end(view: Overview) -> str:
    return _time_left(view.seconds_left, view.certain) if view.backlog.pages else NONE


def _time_left(seconds: float | None, certain: bool) -> str:
    return "unknown" if seconds is None else f"{'' if certain else 'over '}{duration(seconds)}"
