"""A plain sentence for each thing that is wrong."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pagemill.dashboard import words
from pagemill.dashboard.overview import DeviceView, Overview
from pagemill.db import failed_pages
from pagemill.db.database import Store
from pagemill.errors import BrokerUnavailableError, shorten
from pagemill.jobs.status import problems

if TYPE_CHECKING:
    from pagemill.broker.app import Broker

# What can be wrong with a worker that is up. These are the `kind`s of pagemill_worker_trouble.
TROUBLES = ("stalled", "starved", "restarting", "auto_chose_cpu")

_STARVED_SHARE = 0.3
# A GPU may idle while a job warms up, and through a small one.
_STARVED_AFTER_SECONDS = 180
# Longer than one page may take by default.
_STALL_MINUTES = 5
_NEWS_SECONDS = 900
# As in the alert PagemillPagesFailing.
_FAILED_PAGES, _FAILED_SHARE = 10, 0.05
_LONGEST_ERROR = 300


@dataclass(frozen=True)
class Finding:
    """An `urgent` one means that pages are not being read that could be."""

    kind: str
    sentence: str
    urgent: bool
    device_id: str = ""


def diagnose(
    store: Store, lease_seconds: float, view: Overview, broker: "Broker | None" = None
) -> list[Finding]:
    """The urgent ones first. `broker` is asked only if no coordinator reports on it."""
    found = [Finding("held_up", sentence, True) for sentence in problems(store, lease_seconds)]
    if not view.coordinators:
        found += of_broker(broker)
    found += _of_pages(store, view)
    for device in view.devices:
        found += _of_device(view, device)
    return sorted(found, key=lambda finding: not finding.urgent)


def of_broker(broker: "Broker | None") -> list[Finding]:
    if broker is None:
        return []
    # Celery is slow to import, and `status` seldom needs it.
    from pagemill.broker.publisher import check_broker

    try:
        check_broker(broker)
    except BrokerUnavailableError as error:
        return [Finding("broker_down", f"The broker is down. {error}", True)]
    return []


def _of_pages(store: Store, view: Overview) -> Iterator[Finding]:
    failed, finished = view.recent.pages_failed, view.recent.pages
    if failed > max(_FAILED_PAGES, _FAILED_SHARE * finished):
        sentence = f"Of the {finished:,.0f} pages of the last few minutes, {failed:,.0f} failed."
        if job := failed_pages.worst_job(store, view.now - _NEWS_SECONDS):
            sentence += f" In job {job.id}: {shorten(job.error, _LONGEST_ERROR)}"
        yield Finding("pages_failing", sentence, 2 * failed > finished)


def _is_replaced(view: Overview, lost: DeviceView) -> bool:
    """Whether workers that have started since it went silent take every profile that it took."""
    later = (d.role.profiles for d in view.devices if d.working and d.started_at > lost.seen_at)
    return not set(lost.role.profiles).difference(*later)


def _is_starved(view: Overview, device: DeviceView) -> bool:
    waited = min(view.oldest_wait or 0, device.role.working_seconds)
    is_measured = device.limit is not None and waited > _STARVED_AFTER_SECONDS
    return is_measured and device.busy_share < _STARVED_SHARE


def _times_lately(view: Overview, device: DeviceView, kind: str) -> int:
    return sum(e.times for e in device.history if e.kind == kind and view.now - e.at < _NEWS_SECONDS)


def _of_device(view: Overview, device: DeviceView) -> Iterator[Finding]:
    role = device.role
    name = f"{role.device_id} ({role.device})"

    def finding(kind: str, sentence: str, urgent: bool = False) -> Finding:
        return Finding(kind, sentence, urgent, role.device_id)

    if device.state == "lost" and view.is_writable:
        silence = view.now - device.seen_at
        yield finding(
            "lost",
            f"The worker on {name} has been silent for {words.duration(silence)}. Start it again or, "
            f"if it is gone for good, run `pagemill dismiss {shlex.quote(role.device_id)}`.",
            silence < _NEWS_SECONDS and not _is_replaced(view, device),
        )
    if device.working and role.stalled_seconds > 60 * _STALL_MINUTES and view.is_writable:
        yield finding(
            "stalled",
            f"The worker on {name} is alive and pages are waiting, but it has finished none in "
            f"{words.duration(role.stalled_seconds)}. Check that it reaches the broker and the source files.",
            True,
        )
    if _is_starved(view, device):
        slow_files = device.recent.decode_seconds > device.recent.process_seconds
        yield finding(
            "starved",
            f"The GPU {name} is starved: it is busy {device.busy_share:.0%} of the time while pages wait. "
            + ("Its lanes mostly fetch and decode files. " if slow_files else "")
            + f"Give it more cores or more than its {role.lanes} lanes.",
        )
    failure, recovery = device.last_failure, device.since_failure.get("recovered")
    if recovery and view.now - recovery.at < _NEWS_SECONDS and device.working:
        ago = words.duration(view.now - recovery.at)
        yield finding(
            "recovered", f"The device {name} recovered from quarantine {ago} ago: {recovery.message}."
        )
    elif failure and view.now - failure.at < _NEWS_SECONDS and device.working:
        ago = words.duration(view.now - failure.at)
        sentence = f"The device {name} failed {ago} ago: {failure.kind} ({shorten(failure.message, 100)})."
        if device.is_page_to_blame:
            yield finding("failed", f"{sentence} A page was to blame.")
        elif _times_lately(view, device, "recovered") and not device.recent.pages_read:
            yield finding("failed", f"{sentence} It is back from quarantine, but reads no page.", True)
        else:
            yield finding("failed", sentence)
    if device.alive and (restarts := _times_lately(view, device, "restarted")) > 1:
        yield finding(
            "restarting",
            f"The worker on {name} has died and been restarted {restarts} times. "
            "Read its log, and the kernel's for a lack of memory.",
        )
    if device.alive and role.provider == "cpu" and role.passed_over:
        yield finding(
            "auto_chose_cpu",
            f"`auto` chose the CPU on {role.host} ({role.passed_over}). If it has a GPU, run "
            "`pagemill doctor` there; if not, `--provider cpu` ends this notice.",
        )
