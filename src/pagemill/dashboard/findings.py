"""A plain sentence for each thing that is wrong."""

from collections.abc import Iterator
from dataclasses import dataclass

from pagemill.dashboard import words
from pagemill.dashboard.overview import RATE_MINUTES, DeviceView, Overview
from pagemill.db import history, queue
from pagemill.db.database import Store
from pagemill.jobs.status import problems

# What can be wrong with a worker that is up. These are the `kind`s of pagemill_worker_trouble.
TROUBLES = ("stalled", "starved", "auto_chose_cpu")

_STARVED_SHARE = 0.3
# Longer than one page may take by default.
_STALL_MINUTES = 5
_FAILURE_NEWS_SECONDS = 900


@dataclass(frozen=True)
class Finding:
    """An `urgent` one means that pages are not being read that could be."""

    kind: str
    sentence: str
    urgent: bool
    device_id: str = ""


def diagnose(store: Store, lease_seconds: float, view: Overview) -> list[Finding]:
    """The urgent ones first."""
    found = [Finding("held_up", sentence, True) for sentence in problems(store, lease_seconds)]
    wanted = set(queue.wanted_profiles(store))
    productive = history.work_by_device(store, int(view.now // 60) - _STALL_MINUTES)
    for device in view.devices:
        # How long it has surely had pages to take.
        fed = min(view.oldest_wait or 0, view.now - device.started_at)
        fed = fed if device.working and wanted & set(device.role.profiles) else 0
        found += _of_device(view, device, fed, device.role.device_id in productive)
    return sorted(found, key=lambda finding: not finding.urgent)


def _of_device(view: Overview, device: DeviceView, fed: float, productive: bool) -> Iterator[Finding]:
    role = device.role
    name = f"{role.device_id} ({role.device})"

    def finding(kind: str, sentence: str, urgent: bool = False) -> Finding:
        return Finding(kind, sentence, urgent, role.device_id)

    if device.state == "lost":
        silence = words.duration(view.now - device.seen_at)
        yield finding("lost", f"The worker on {name} has been silent for {silence}. Start it again.", True)
    if fed > 60 * _STALL_MINUTES and not productive:
        yield finding(
            "stalled",
            f"The worker on {name} is alive and pages are waiting, but it has finished none in "
            f"{_STALL_MINUTES} minutes. Check that it reaches the broker and the source files.",
            True,
        )
    is_measured = fed > 60 * (RATE_MINUTES + 1) and view.span_seconds >= 60 and device.recent.pages_worked
    if is_measured and role.is_gpu and device.busy_share < _STARVED_SHARE:
        slow_files = device.recent.decode_seconds > device.recent.process_seconds
        yield finding(
            "starved",
            f"The GPU {name} is starved: it is busy {device.busy_share:.0%} of the time while pages wait. "
            + ("Its lanes mostly fetch and decode files. " if slow_files else "")
            + f"Give it more cores or more than its {role.lanes} lanes.",
        )
    failure = device.last_failure
    if failure and view.now - failure.at < _FAILURE_NEWS_SECONDS and device.state != "quarantined":
        ago = words.duration(view.now - failure.at)
        yield finding("failed", f"The device {name} failed {ago} ago: {failure.kind}.")
    if device.alive and role.provider == "cpu" and role.passed_over:
        yield finding(
            "auto_chose_cpu",
            f"`auto` chose the CPU on {role.host} ({role.passed_over}). If it has a GPU, run "
            "`pagemill doctor` there; if not, `--provider cpu` ends this notice.",
        )
